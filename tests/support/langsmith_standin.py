"""A loopback stand-in for LangSmith: traces, datasets and the prompt store, for the real client.

Import the `langsmith` fixture into a test module to point the standard variables at one.
"""

import hashlib
import json
import os
import re
import threading
import uuid
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

KEY = "lsv2-test-0123456789"
TENANT = str(uuid.UUID(int=1))
WHEN = "2026-01-01T00:00:00Z"
WORKSPACE = {"id": TENANT, "display_name": "Test", "created_at": WHEN, "tenant_handle": "test"}
NOT_FOUND = 404, {"detail": "Not found"}


class LangSmith(ThreadingHTTPServer):
    """To answer more, add to `routes`: (method, path pattern) to fn(query, body, *groups)."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []  # (method, path, body as bytes)
        self.received = {}  # runs by id, with their updates applied
        self.datasets, self.examples, self.prompts, self.commits = {}, {}, {}, {}
        self.routes = {
            ("GET", "/info"): lambda *_: {},
            ("GET", "/settings"): lambda *_: WORKSPACE,
            ("GET", "/sessions"): lambda *_: [],
            ("POST", "/runs/multipart"): self._ingest,
            ("GET", "/datasets"): self._find_dataset,
            ("GET", "/examples"): self._list_examples,
            ("POST", "/repos"): self._create_prompt,
            ("GET", "/repos/-/([^/]+)"): self._get_prompt,
            ("PATCH", "/repos/-/([^/]+)"): self._update_prompt,
            ("GET", "/commits/-/([^/]+)"): lambda _, __, name: {"commits": self.commits[name]},
            ("POST", "/commits/-/([^/]+)"): self._commit,
            ("GET", "/commits/-/([^/]+)/latest"): lambda _, __, name: self.commits[name][0],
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

    def _find_dataset(self, query, body):
        return [one for name, one in self.datasets.items() if name == query.get("name")]

    def _list_examples(self, query, body):
        return self.examples[query["dataset"]][int(query["offset"]) :][: int(query["limit"])]

    def _create_prompt(self, query, body):
        name = body["repo_handle"]
        counts = dict.fromkeys(("num_likes", "num_downloads", "num_views", "num_commits"), 0)
        fixed = {"id": name, "tenant_id": TENANT, "created_at": WHEN, "updated_at": WHEN}
        self.prompts[name] = body | counts | fixed
        self.prompts[name] |= {"is_archived": False, "owner": None, "full_name": name}
        self.commits[name] = []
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
        digest = hashlib.sha256(json.dumps(manifest).encode()).hexdigest()
        commits.insert(
            0, {"id": digest, "commit_hash": digest, "manifest": manifest, "examples": []}
        )
        return {"commit": commits[0]}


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
                    result = route(dict(parse_qsl(url.query)), self.parse(raw), *found.groups())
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
