"""OpenAI's and Gemini's batch services, added to a loopback provider, as their documents tell.

A job's rows are answered by the provider's `respond`, when the job ends.
"""

import json
import re
from dataclasses import dataclass, field
from email.parser import BytesHeaderParser
from itertools import count
from urllib.parse import parse_qs, urlsplit

from loopback import Request, Response

PAGE = 2  # jobs in a page of the list, so that paging is tried


class Refusal(Exception):
    pass


def require(condition, message, status=400):
    if not condition:
        raise Refusal(status, message)


@dataclass
class Job:
    id: str
    label: object  # OpenAI's metadata, or Gemini's display name
    lines: list
    model: str | None = None  # Gemini's only
    fate: str = "completed"  # or expired, cancelled or failed
    polls: int = 1  # that find it still running
    error: dict | None = None
    files: dict = field(default_factory=dict)
    ended: bool = False

    @property
    def requests(self):
        path = f"/v1beta/models/{self.model}:generateContent" if self.model else None
        for line in map(json.loads, self.lines):
            body = line["request" if self.model else "body"]
            yield line.get("key") or line["custom_id"], Request(path or line["url"], body, {}, 0)


class BatchServices:
    def __init__(self, provider):
        self.provider, self.files, self.jobs, self._ids = provider, {}, {}, count(1)
        self.queue = float("inf")  # rows that may wait at once
        self.on_create = lambda job: None  # may set its fate, or raise a Refusal as it stands
        self.on_request = lambda method, path: None  # may raise a Refusal

        services, live = self, provider.RequestHandlerClass

        class Handler(live):
            def do_POST(self):
                if re.search(r"/files|/batches|:batchGenerate", self.path):
                    return services.serve(self)
                return super().do_POST()

            do_GET = do_DELETE = do_POST

        provider.RequestHandlerClass = Handler

    @property
    def submitted(self):
        """Every row of every job that was accepted."""
        jobs = [job for job in self.jobs.values() if not job.error]
        return [request for job in jobs for _, request in job.requests]

    def serve(self, http):
        data = http.rfile.read(int(http.headers.get("Content-Length", 0)))
        url, keys, status = urlsplit(http.path), self.provider.environment, 200
        try:
            self.on_request(http.command, url.path)
            if url.path.startswith("/v1/"):
                key = http.headers.get("Authorization")
                require(key == f"Bearer {keys['OPENAI_API_KEY']}", "Incorrect API key", 401)
                body, headers = self._openai(http, url, data), {}
            else:
                key = http.headers.get("x-goog-api-key")
                require(url.query == "chunk" or key == keys["GOOGLE_API_KEY"], "API key not valid")
                body, headers = self._gemini(http, url, data)
        except Refusal as refusal:
            status, message = refusal.args
            body, headers = {"error": {"code": status, "message": message}}, {}
            headers["x-goog-upload-status"] = "final"
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        http.send_response(status)
        headers |= {"Content-Type": "application/json", "Content-Length": len(content)}
        for name, value in headers.items():
            http.send_header(name, str(value))
        http.end_headers()
        http.wfile.write(content)

    def _openai(self, http, url, data):
        match http.command, *url.path.split("/")[2:]:
            case "POST", "files":
                form = _form(http.headers, data)
                require(form["purpose"][1] == b"batch", "Invalid purpose")
                require(form["file"][0].endswith(".jsonl"), "Must be .jsonl")
                require(len(form["file"][1]) <= 200_000_000, "File is too large", 413)
                return {"id": self._store(form["file"][1]), "object": "file"}
            case "GET", "files", name, "content":
                return self._get(self.files, name)
            case "DELETE", "files", name:
                return {"id": name, "deleted": bool(self.files.pop(name))}
            case "POST", "batches":
                return self._as_openai(self._create_openai(json.loads(data)))
            case "GET", "batches", name:
                return self._as_openai(self._poll(name))
            case "GET", "batches":
                jobs, more = self._page(parse_qs(url.query).get("after"))
                return {"data": list(map(self._as_openai, jobs)), "has_more": more}
        raise Refusal(404, "Invalid URL")

    def _gemini(self, http, url, data):
        match http.command, *re.split("[/:]", url.path.removeprefix("/upload"))[2:]:
            case "POST", "files":
                address = f"{self.provider.url}/upload/v1beta/files/{self._store(b'')}?chunk"
                return {}, {"x-goog-upload-url": address}
            case "POST", "files", name:
                offset = int(http.headers["X-Goog-Upload-Offset"])
                require(offset == len(self.files[name]), "Wrong offset")
                self.files[name] += data
                state = "final" if "finalize" in http.headers["X-Goog-Upload-Command"] else "active"
                return {"file": {"name": f"files/{name}"}}, {"x-goog-upload-status": state}
            case "GET", "files", name, "download":
                return self._get(self.files, name), {}
            case "DELETE", "files", name:
                del self.files[name]
                return {}, {}
            case "POST", "models", model, "batchGenerateContent":
                return self._as_gemini(self._create_gemini(model, json.loads(data)["batch"])), {}
            case "GET", "batches", name:
                return self._as_gemini(self._poll(name)), {}
            case "GET", "batches":
                jobs, more = self._page(parse_qs(url.query).get("pageToken"))
                token = {"nextPageToken": jobs[-1].id} if more else {}
                return {"operations": list(map(self._as_gemini, jobs)), **token}, {}
        raise Refusal(404, "Not found")

    def _create_openai(self, asked):
        require(asked["completion_window"] == "24h", "Invalid completion_window")
        lines = self._get(self.files, asked["input_file_id"]).splitlines()
        job = Job(f"batch_{next(self._ids)}", asked.get("metadata"), lines)
        ids, kinds = set(), set()
        for line in map(json.loads, lines):
            ids.add(line["custom_id"])
            kinds.add((line["method"], line["url"], line["body"]["model"]))
        faults = {
            "duplicate_custom_id": len(ids) < len(lines),
            "mismatched_model": len(kinds) != 1,
            "invalid_url": {kind[:2] for kind in kinds} != {("POST", asked["endpoint"])},
            "too_many_tasks": len(lines) > 50_000,
            "token_limit_exceeded": not self._has_room(job),
        }
        if code := next((code for code, found in faults.items() if found), None):
            job.fate, job.error, job.ended = "failed", {"code": code, "message": f"{code}."}, True
        return self._accept(job)

    def _create_gemini(self, model, asked):
        name = asked["inputConfig"]["fileName"].removeprefix("files/")
        lines = self._get(self.files, name).splitlines()
        job = Job(f"job{next(self._ids)}", asked["displayName"], lines, model)
        known = {"contents", "systemInstruction", "generationConfig", "safetySettings"}
        for line in map(json.loads, lines):
            require(line.keys() == {"key", "request"}, "Invalid JSON payload")
            require({"contents"} <= line["request"].keys() <= known, "Invalid JSON payload")
        require(self._has_room(job), "You exceeded your current quota.", 429)
        return self._accept(job)

    def _has_room(self, job):
        waiting = sum(len(other.lines) for other in self.jobs.values() if not other.ended)
        return waiting + len(job.lines) <= self.queue

    def _accept(self, job):
        self.jobs[job.id] = job
        self.on_create(job)
        return job

    def _poll(self, name):
        job = self._get(self.jobs, name)
        job.polls -= 1
        if job.polls < 0 and not job.ended:
            self._end(job)
        return job

    def _end(self, job):
        """A job that is cut short has done half its rows at OpenAI, and gives none at Gemini."""
        job.ended, files = True, {}
        if job.fate == "failed" or (job.model and job.fate != "completed"):
            return
        for place, (key, request) in enumerate(job.requests):
            if job.fate != "completed" and place % 2:
                error = {"code": f"batch_{job.fate}", "message": f"The batch has {job.fate}."}
                kind, line = "error", {"custom_id": key, "response": None, "error": error}
            else:
                kind, line = self._answer(job, key, request)
            files.setdefault(kind, []).append(json.dumps(line).encode() + b"\n")
        job.files = {kind: self._store(b"".join(reversed(own))) for kind, own in files.items()}

    def _answer(self, job, key, request):
        response = self.provider.respond(request)
        response = Response(response) if isinstance(response, str) else response
        body, is_good = response.render(request), response.status == 200
        if job.model:
            error = {"code": 3 if response.status == 400 else 13, "message": response.text}
            return "output", {"key": key, **({"response": body} if is_good else {"error": error})}
        reply = {"status_code": response.status, "body": body}
        return "output" if is_good else "error", {
            "custom_id": key,
            "response": reply,
            "error": None,
        }

    def _as_openai(self, job):
        done = len(job.lines) // (1 if job.ended else 2)
        return {
            "id": job.id,
            "status": job.fate if job.ended else "in_progress",
            "metadata": job.label,
            "errors": job.error and {"data": [job.error]},
            "request_counts": {"total": len(job.lines), "completed": done, "failed": 0},
            **{f"{kind}_file_id": name for kind, name in job.files.items()},
        }

    def _as_gemini(self, job):
        state = job.fate.replace("completed", "succeeded") if job.ended else "running"
        facts = {"displayName": job.label, "state": f"BATCH_STATE_{state.upper()}"}
        if job.files:
            facts["output"] = {"responsesFile": f"files/{job.files['output']}"}
        error = {"error": job.error} if job.ended and job.error else {}
        return {"name": f"batches/{job.id}", "metadata": facts, "done": job.ended, **error}

    def _page(self, after):
        names = list(reversed(self.jobs))
        start = names.index(after[0]) + 1 if after else 0
        return [self.jobs[name] for name in names[start : start + PAGE]], start + PAGE < len(names)

    def _store(self, content):
        self.files[name := f"file{next(self._ids)}"] = content
        return name

    def _get(self, things, name):
        require(name in things, f"No such object: {name}", 404)
        return things[name]


def _form(headers, data):
    """Each field's file name and content."""
    fields = {}
    for part in data.split(b"--" + headers.get_boundary().encode())[1:-1]:
        head, content = part[2:-2].split(b"\r\n\r\n", 1)
        head = BytesHeaderParser().parsebytes(head)
        fields[head.get_param("name", header="content-disposition")] = head.get_filename(), content
    return fields
