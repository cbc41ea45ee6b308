"""OpenAI's and Gemini's batch services behind one interface, each through its vendor's SDK.

`create` tries once, since a second request would be a second paid job.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from induct_learn.core.errors import InductLearnError, describe_error
from induct_learn.core.models.failures import Failure
from induct_learn.core.models.model import Model
from induct_learn.core.models.providers import traits

Json = dict[str, Any]


class Status(NamedTuple):
    state: str  # in the provider's word
    done: int = 0  # rows, where the provider says
    files: tuple[str, ...] = ()  # of results
    reason: str = ""
    queue_was_full: bool = False  # so nothing ran, and nothing is billed


class Result(NamedTuple):
    key: str
    status: int
    body: Json  # as a live call's would be


class ServiceError(InductLearnError):
    def __init__(self, model: Model, doing: str, error: Exception) -> None:
        failure = Failure(error)
        lasting = failure.lasting_cause(traits(model.provider))
        said = describe_error(error)
        if lasting and failure.fault:  # such as a spent account, which looks like a passing limit
            said = f"{lasting}. ({said})"
        super().__init__(f"{model.name}: the batch service could not {doing}: {said}")
        self.fault, self.asked_wait = None if lasting else failure.fault, failure.asked_wait


class _Service:
    def __init__(self, model: Model) -> None:
        self._model = model

    @property
    def _client(self) -> Any:
        return self._model.sdk_client()

    @contextmanager
    def trying(self, doing: str) -> Iterator[None]:
        try:
            yield
        except InductLearnError:
            raise
        except Exception as error:
            raise ServiceError(self._model, doing, error) from None


class OpenAIService(_Service):
    most_rows, most_bytes = 50_000, 200_000_000  # in one job
    _endpoint = "/v1/chat/completions"

    def line(self, key: str, body: Json) -> Json:
        return {"custom_id": key, "method": "POST", "url": self._endpoint, "body": body}

    def upload(self, path: Path) -> str:
        with path.open("rb") as file:  # given a path, the SDK reads it all into memory
            return str(self._client.files.create(file=file, purpose="batch").id)

    def create(self, file: str, marker: str) -> str:
        job = self._client.with_options(max_retries=0).batches.create(
            input_file_id=file,
            endpoint=self._endpoint,
            completion_window="24h",
            metadata={"marker": marker},
        )
        return str(job.id)

    def find(self, marker: str) -> str | None:
        jobs = self._client.batches.list(limit=100)
        return next((job.id for job in jobs if (job.metadata or {}).get("marker") == marker), None)

    def status(self, job: str) -> Status:
        found = self._client.batches.retrieve(job)
        counts, errors = found.request_counts, (found.errors and found.errors.data) or []
        return Status(
            found.status,
            counts.completed + counts.failed if counts else 0,
            tuple(filter(None, (found.output_file_id, found.error_file_id))),
            (errors[0].message or "") if errors else "",
            any(error.code == "token_limit_exceeded" for error in errors),
        )

    def download(self, file: str, path: Path) -> None:
        with self._client.files.with_streaming_response.content(file) as response:
            response.stream_to_file(path)

    def delete(self, file: str) -> None:
        self._client.files.delete(file)

    def result(self, line: Json) -> Result:
        if response := line.get("response"):
            return Result(line["custom_id"], response["status_code"], response["body"])
        return Result(line["custom_id"], 500, {"error": line["error"]})


class GeminiService(_Service):
    # There is no limit on rows, but a job that expires gives back none of them.
    most_rows, most_bytes = 10_000, 2_000_000_000

    def line(self, key: str, body: Json) -> Json:
        return {"key": key, "request": body}

    def upload(self, path: Path) -> str:
        return str(self._client.files.upload(file=path, config={"mime_type": "jsonl"}).name)

    def create(self, file: str, marker: str) -> str:
        job = self._client.batches.create(
            model=self._model.name.partition(":")[2],
            src=file,
            config={"display_name": marker, "http_options": {"retry_options": {"attempts": 1}}},
        )
        return str(job.name)

    def find(self, marker: str) -> str | None:
        jobs = self._client.batches.list(config={"page_size": 100})
        return next((job.name for job in jobs if job.display_name == marker), None)

    def status(self, job: str) -> Status:
        # The SDK's own `get` leaves out the operation's error.
        operation = json.loads(self._client._api_client.request("get", job, {}).body)
        batch = operation["metadata"]
        file = batch.get("output", {}).get("responsesFile")
        return Status(
            batch.get("state", "").split("_STATE_")[-1].lower(),
            files=(file,) if file else (),
            reason=operation.get("error", {}).get("message", ""),
        )

    def download(self, file: str, path: Path) -> None:
        self._client.files.download(file=file, destination=path)

    def delete(self, file: str) -> None:
        self._client.files.delete(name=file)

    def result(self, line: Json) -> Result:
        if "response" in line:
            return Result(line["key"], 200, line["response"])
        error = line.get("error") or line.get("status") or {}
        code = error.get("code", 0)  # gRPC's, where 3 is an invalid argument, or else HTTP's
        return Result(
            line["key"], code if code >= 400 else 400 if code == 3 else 500, {"error": error}
        )


Service = OpenAIService | GeminiService
SERVICES: dict[str, type[Service]] = {"openai": OpenAIService, "google_genai": GeminiService}


def service_for(model: Model) -> Service:
    if model.provider not in SERVICES:
        raise InductLearnError(
            f"`batch_api=True` works with {' and '.join(f'{name}:' for name in SERVICES)} models, "
            f"and not with {model.name}. Leave it out, or change `model=`."
        )
    return SERVICES[model.provider](model)
