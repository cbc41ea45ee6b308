"""OpenAI's and Gemini's batch services behind one interface, each through its vendor's SDK.

`create` tries once, since a second request would be a second paid job. `result` reads a line of
results as the row's key, with the HTTP status and the body that a live call would have had.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

from induct_learn.core.models.model import Model

OPENAI_ENDPOINT = "/v1/chat/completions"

Json = dict[str, Any]


class JobStatus(NamedTuple):
    state: str  # in the provider's word
    result_files: list[str | None]
    reason: str
    rows_done: int = 0  # where the provider says
    queue_was_full: bool = False  # so nothing ran, and nothing is billed


class OpenAIService:
    most_rows = 50_000  # in one job
    most_bytes = 200_000_000

    def __init__(self, model: Model) -> None:
        self._client = model.sdk_client()

    def line(self, key: str, body: Json) -> Json:
        return {"custom_id": key, "method": "POST", "url": OPENAI_ENDPOINT, "body": body}

    def upload(self, path: Path) -> Any:
        with path.open("rb") as file:  # given a path, the SDK reads it all into memory
            return self._client.files.create(file=file, purpose="batch").id

    def create(self, file: str, marker: str) -> Any:
        batches = self._client.with_options(max_retries=0).batches
        return batches.create(
            input_file_id=file,
            endpoint=OPENAI_ENDPOINT,
            completion_window="24h",
            metadata={"marker": marker},
        ).id

    def find(self, marker: str) -> str | None:
        jobs = self._client.batches.list(limit=100)
        return next((job.id for job in jobs if (job.metadata or {}).get("marker") == marker), None)

    def status(self, job_id: str) -> JobStatus:
        job = self._client.batches.retrieve(job_id)
        counts = job.request_counts
        errors = (job.errors and job.errors.data) or []
        return JobStatus(
            job.status,
            [job.output_file_id, job.error_file_id],
            (errors[0].message or "") if errors else "",
            counts.completed + counts.failed if counts else 0,
            any(error.code == "token_limit_exceeded" for error in errors),
        )

    def download(self, file: str, path: Path) -> None:
        with self._client.files.with_streaming_response.content(file) as response:
            response.stream_to_file(path)

    def delete(self, file: str) -> None:
        self._client.files.delete(file)

    def result(self, line: Json) -> tuple[str, int, Json]:
        if response := line.get("response"):
            return line["custom_id"], response["status_code"], response["body"]
        return line["custom_id"], 500, {"error": line["error"]}


class GeminiService:
    # There is no limit on rows, but a job that expires gives back none of them.
    most_rows = 10_000
    most_bytes = 2_000_000_000

    def __init__(self, model: Model) -> None:
        self._client = model.sdk_client()
        self._model_id = model.name.partition(":")[2]

    def line(self, key: str, body: Json) -> Json:
        return {"key": key, "request": body}

    def upload(self, path: Path) -> Any:
        return self._client.files.upload(file=path, config={"mime_type": "jsonl"}).name

    def create(self, file: str, marker: str) -> Any:
        config = {"display_name": marker, "http_options": {"retry_options": {"attempts": 1}}}
        return self._client.batches.create(model=self._model_id, src=file, config=config).name

    def find(self, marker: str) -> str | None:
        jobs = self._client.batches.list(config={"page_size": 100})
        return next((job.name for job in jobs if job.display_name == marker), None)

    def status(self, job_id: str) -> JobStatus:
        # The SDK's own `get` leaves out the operation's error.
        operation = json.loads(self._client._api_client.request("get", job_id, {}).body)
        job = operation["metadata"]
        return JobStatus(
            job.get("state", "").split("_STATE_")[-1].lower(),
            [job.get("output", {}).get("responsesFile")],
            operation.get("error", {}).get("message", ""),
        )

    def download(self, file: str, path: Path) -> None:
        self._client.files.download(file=file, destination=path)

    def delete(self, file: str) -> None:
        self._client.files.delete(name=file)

    def result(self, line: Json) -> tuple[str, int, Json]:
        if "response" in line:
            return line["key"], 200, line["response"]
        error = line.get("error") or line.get("status") or {}
        code = error.get("code", 0)  # gRPC's, where 3 is an invalid argument, or else HTTP's
        return line["key"], code if code >= 400 else 400 if code == 3 else 500, {"error": error}


Service = OpenAIService | GeminiService
SERVICES: dict[str, type[Service]] = {"openai": OpenAIService, "google_genai": GeminiService}
