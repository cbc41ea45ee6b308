"""A loopback stand-in for LangSmith: traces, feedback, datasets and prompts, for the real client.

Import the `langsmith` fixture into a test module to point the standard variables at one.
"""

import hashlib
import json
import os
import re
import threading
import uuid
from datetime import UTC, datetime, timedelta
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

KEY = "lsv2-test-0123456789"
TENANT = str(uuid.UUID(int=1))
WHEN = "2026-01-01T00:00:00Z"
WORKSPACE = {"id": TENANT, "display_name": "Test", "created_at": WHEN, "tenant_handle": "test"}
NOT_FOUND = 404, {"detail": "Not found"}
PAGE = 40  # fewer than a client asks for, where the API allows that
FEEDBACK_FILTERS = {"run": "run_id", "key": "key", "session": "session_id"}
RUN_FILTERS = {"project_ids", "ids", "trace_id", "is_root", "min_start_time"}
RUN_FIELDS = {"ID", "NAME", "INPUTS", "OUTPUTS", "METADATA", "ERROR", "TRACE_ID", "START_TIME"}


def refused(problem):
    return 422, {"detail": problem}


def now():
    return datetime.now(UTC).isoformat()


def project_id(run):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, run.get("session_name") or "default"))


def page_of(items, query):
    return items[int(query.get("offset", 0)) :][: int(query.get("limit", 100))]


class Query(dict):
    """A URL's parameters. `every` has all the values of one that is repeated."""

    def __init__(self, text):
        self.every = parse_qs(text)
        super().__init__((name, values[-1]) for name, values in self.every.items())


class LangSmith(ThreadingHTTPServer):
    """To answer more, add to `routes`: (method, path pattern) to fn(query, body, *groups)."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []  # (method, path, body as bytes)
        self.received = {}  # runs by id, with their updates applied
        self.datasets, self.examples, self.prompts, self.commits = {}, {}, {}, {}
        self.tags = {}  # for each prompt, a commit's id by tag
        self.feedback = {}  # by id
        self.routes = {
            ("GET", "/info"): lambda *_: {},
            ("GET", "/settings"): lambda *_: WORKSPACE,
            ("GET", "/sessions"): self._find_project,
            ("POST", "/runs/multipart"): self._ingest,
            ("POST", "/api/v2/runs/query"): self._query_runs,
            ("POST", "/feedback"): self._create_feedback,
            ("PATCH", "/feedback/([^/]+)"): self._update_feedback,
            ("GET", "/feedback"): self._list_feedback,
            ("GET", "/datasets"): self._find_dataset,
            ("GET", "/examples"): self._list_examples,
            ("POST", "/repos"): self._create_prompt,
            ("GET", "/repos/-/([^/]+)"): self._get_prompt,
            ("PATCH", "/repos/-/([^/]+)"): self._update_prompt,
            ("GET", "/commits/-/([^/]+)"): self._list_commits,
            ("POST", "/commits/-/([^/]+)"): self._commit,
            ("GET", "/commits/-/([^/]+)/([^/]+)"): self._get_commit,
            ("POST", "/repos/-/([^/]+)/tags"): self._create_tag,
            ("PATCH", "/repos/-/([^/]+)/tags/([^/]+)"): self._move_tag,
        }
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def environment(self):
        return {
            "LANGSMITH_ENDPOINT": self.url,
            "LANGSMITH_API_KEY": KEY,
            "LANGSMITH_TRACING": "true",
            "LANGSMITH_CONFIG_FILE": os.devnull,  # not the developer's own login
        }

    @property
    def runs(self):
        """Every run so far, parents before their children."""
        from langchain_core.tracers.langchain import wait_for_all_tracers

        wait_for_all_tracers()
        return sorted(self.received.values(), key=lambda run: run["dotted_order"])

    @property
    def roots(self):
        return [run for run in self.runs if not run.get("parent_run_id")]

    @property
    def answers(self):
        """The runs that are a prompt's answers."""
        return [run for run in self.runs if _metadata(run).get("answer_run_id") == run["id"]]

    @property
    def text(self):
        """Every byte of every body, to search for what must not be sent."""
        assert self.runs is not None
        return b"".join(body for *_, body in self.requests).decode(errors="replace")

    def children(self, parent):
        return [run for run in self.runs if run.get("parent_run_id") == parent["id"]]

    def add_dataset(self, name, rows):
        """Rows are (inputs, outputs). They are listed newest first."""
        id = str(uuid.uuid4())
        self.datasets[name] = {"id": id, "name": name, "created_at": WHEN}
        self.examples[id] = [
            {
                "id": str(uuid.uuid4()),
                "dataset_id": id,
                "inputs": inputs,
                "outputs": outputs,
                "created_at": f"2026-01-01T00:00:00.{number:06}Z",
            }
            for number, (inputs, outputs) in enumerate(rows)
        ][::-1]

    def close(self):
        self.shutdown()
        self.server_close()

    def _ingest(self, query, parts):
        for name, value in parts.items():
            operation, id, *field = name.split(".")
            if operation in ("post", "patch"):
                update = {field[0]: value} if field else value
                run = self.received.setdefault(id, {})
                run.update({key: value for key, value in update.items() if value is not None})
        return {}

    def _find_project(self, query, body):
        """A project is there once it has a run."""
        project = {"id": project_id({"session_name": query.get("name")}), "name": query.get("name")}
        if project["id"] not in map(project_id, list(self.received.values())):
            return []
        return [project | {"tenant_id": TENANT, "start_time": WHEN, "reference_dataset_id": None}]

    def _query_runs(self, query, body):
        selects = body.get("selects", ["ID"])
        unknown = body.keys() - RUN_FILTERS - {"selects", "cursor", "page_size"}
        if unknown := unknown | set(selects) - RUN_FIELDS:
            return refused(f"The stand-in does not know {unknown}")
        since = datetime.now(UTC) - timedelta(days=1)
        since = datetime.fromisoformat(body.get("min_start_time", since.isoformat()))
        if not body.get("project_ids") or datetime.now(UTC) - since > timedelta(days=401):
            return refused("project_ids is required, and the window is at most 401 days")
        runs = [
            run | {"metadata": _metadata(run)}
            for run in list(self.received.values())[::-1]
            if run["id"] in body.get("ids", [run["id"]])
            if project_id(run) in body["project_ids"]
            if datetime.fromisoformat(run["start_time"]) >= since
            if body.get("trace_id") in (None, run["trace_id"])
            if body.get("is_root") in (None, not run.get("parent_run_id"))
        ]
        start = int(body.get("cursor", 0))
        end = start + min(body.get("page_size", 100), PAGE)
        items = [
            {key: run[key] for key in run if key.upper() in selects} for run in runs[start:end]
        ]
        return {"items": items, "next_cursor": str(end) if end < len(runs) else None}

    def _create_feedback(self, query, body):
        if not (run := self.received.get(body.get("run_id"))):
            return refused("No such run")  # the client would retry a 404 for minutes
        if body.get("session_id") not in (None, project_id(run)):
            return refused("The run is in another project")
        where = {"session_id": project_id(run), "trace_id": run["trace_id"]}
        self.feedback[body["id"]] = body | where
        return self.feedback[body["id"]]

    def _update_feedback(self, query, body, id):
        self.feedback[id] |= body | {"modified_at": now()}
        return self.feedback[id]

    def _list_feedback(self, query, body):
        unknown = query.keys() - FEEDBACK_FILTERS.keys() - {"source", "limit", "offset"}
        sources = set(query.every.get("source", ()))
        if unknown or int(query["limit"]) > 100 or sources - {"api", "app", "model", "auto_eval"}:
            return refused(f"The stand-in does not take {query}")
        items = [
            item
            for item in reversed(self.feedback.values())
            if not sources or item["feedback_source"]["type"] in sources
            if all(
                item[field] in query.every[name]
                for name, field in FEEDBACK_FILTERS.items()
                if name in query
            )
        ]
        return page_of(items, query)

    def _find_dataset(self, query, body):
        return [one for name, one in self.datasets.items() if name == query.get("name")]

    def _list_examples(self, query, body):
        return page_of(self.examples[query["dataset"]], query)

    def _create_prompt(self, query, body):
        name = body["repo_handle"]
        counts = dict.fromkeys(("num_likes", "num_downloads", "num_views", "num_commits"), 0)
        fixed = {"id": name, "tenant_id": TENANT, "created_at": WHEN, "updated_at": WHEN}
        self.prompts[name] = body | counts | fixed
        self.prompts[name] |= {"is_archived": False, "owner": None, "full_name": name}
        self.commits[name], self.tags[name] = [], {}
        return {"repo": self.prompts[name]}

    def _get_prompt(self, query, body, name):
        return {"repo": self.prompts[name]} if name in self.prompts else NOT_FOUND

    def _update_prompt(self, query, body, name):
        self.prompts[name] |= body
        return {"repo": self.prompts[name]}

    def _commit(self, query, body, name):
        commits, manifest = self.commits[name], body["manifest"]
        if commits and commits[0]["manifest"] == manifest:
            return 409, {"detail": "Nothing to commit: prompt has not changed since latest commit"}
        if body["parent_commit"] != (commits[0]["commit_hash"] if commits else None):
            return 409, {"detail": "Parent commit validation failed"}
        # A database of JSON keeps no order among an object's keys.
        text = json.dumps(body, sort_keys=True)
        ids = {"id": str(uuid.uuid4()), "commit_hash": hashlib.sha256(text.encode()).hexdigest()}
        commits.insert(0, json.loads(text) | ids | {"examples": []})
        return {"commit": commits[0]}

    def _list_commits(self, query, body, name):
        if name not in self.commits:
            return NOT_FOUND
        shown = ("id", "commit_hash", "description")
        commits = [{key: commit.get(key) for key in shown} for commit in self.commits[name]]
        return {"commits": page_of(commits, query)[:PAGE], "total": len(commits)}

    def _get_commit(self, query, body, name, version):
        for commit in self.commits.get(name, ()):
            is_hash = len(version) >= 8 and commit["commit_hash"].startswith(version)
            if version == "latest" or is_hash or self.tags[name].get(version) == commit["id"]:
                return {key: commit[key] for key in ("commit_hash", "manifest", "examples")}
        return NOT_FOUND

    def _create_tag(self, query, body, name):
        if body["tag_name"] in self.tags[name]:
            return 409, {"detail": "Tag already exists"}
        return self._point_tag(name, body["tag_name"], body["commit_id"])

    def _move_tag(self, query, body, name, tag):
        return (
            self._point_tag(name, tag, body["commit_id"]) if tag in self.tags[name] else NOT_FOUND
        )

    def _point_tag(self, name, tag, commit_id):
        if commit_id not in [commit["id"] for commit in self.commits[name]]:
            return NOT_FOUND
        self.tags[name][tag] = commit_id
        return {"tag_name": tag, "commit_id": commit_id}


def _metadata(run):
    return run.get("extra", {}).get("metadata", {})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        url = urlsplit(self.path)
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, url.path, raw))
        result = NOT_FOUND
        if url.path != "/info" and self.headers.get("x-api-key") != KEY:
            result = 401, {"detail": "Invalid token"}
        else:
            for (method, pattern), route in self.server.routes.items():
                if method == self.command and (found := re.fullmatch(f"{pattern}/?", url.path)):
                    result = route(Query(url.query), self.parse(raw), *found.groups())
        status, body = result if isinstance(result, tuple) else (200, result)
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = respond

    def parse(self, raw):
        """JSON, or for a multipart body its JSON parts by name."""
        kind = self.headers.get("Content-Type", "")
        if not kind.startswith("multipart/"):
            return json.loads(raw) if raw else None
        message = BytesParser().parsebytes(f"Content-Type: {kind}\r\n\r\n".encode() + raw)
        return {
            part.get_param("name", header="Content-Disposition"): json.loads(
                part.get_payload(decode=True)
            )
            for part in message.get_payload()
            if part.get_content_type() == "application/json"
        }

    def log_message(self, *args):
        pass


def forget_settings():
    """The client reads each variable once, and keeps one default client."""
    import langsmith
    from langsmith import utils

    utils.get_env_var.cache_clear()
    utils.get_tracer_project.cache_clear()
    langsmith.configure(client=None)


@pytest.fixture
def langsmith(monkeypatch):
    """A stand-in with tracing turned on."""
    from langchain_core.tracers.langchain import wait_for_all_tracers

    server = LangSmith()
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    forget_settings()
    yield server
    wait_for_all_tracers()
    for name in server.environment:
        monkeypatch.delenv(name, raising=False)
    forget_settings()
    server.close()
