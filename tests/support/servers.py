"""Real servers for tests: `langgraph dev`, and Aegra through its script. All on loopback."""

import asyncio
import base64
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph_sdk import get_sync_client
from manual import ROOT
from scripted import Scripted

from induct_learn.core.files.examples import read_examples
from induct_learn.graphs.server.builder import (
    answer_graph,
    publish_graph,
    served_graph,
    served_improve,
)

AEGRA = ROOT / "deploy/aegra.sh"
EXAMPLE = ROOT / "examples/server/learn_then_answer.py"
CLIP = base64.b64encode((ROOT / "examples/voice/clips/2.mp3").read_bytes()).decode()
# One name begins the other, which a careless prefix match would confuse.
KEYS = {"ann": "ann-key-0123456789", "anna": "anna-key-0123456789"}
STARTUP_SECONDS = 120


class InProcess:
    """Runs the served graphs with what a server gives them: a store, a checkpointer, a caller."""

    caller = None

    def __init__(self):
        self.store, self.checkpointer = InMemoryStore(), InMemorySaver()
        self._graphs = {
            "answer": answer_graph,
            "publish": publish_graph,
            "improve": served_improve(),
        }

    def run(self, name, given, context=None, thread=None):
        graph = self._graphs.get(name) or served_graph(name)
        graph = graph.copy({"store": self.store, "checkpointer": self.checkpointer})
        run_id, user = str(uuid.uuid4()), self.caller and SimpleNamespace(identity=self.caller)
        own = {"run_id": run_id, "thread_id": thread or run_id, "langgraph_auth_user": user}
        return asyncio.run(graph.ainvoke(given, {"configurable": own}, context=context))


class Server:
    def __init__(self, command, folder, port, environment):
        self.url = f"http://127.0.0.1:{port}"
        self.log = folder / "server.log"
        # Compiling the server and the providers' clients at every start takes ten seconds.
        environment = os.environ | environment | {"PYTHONDONTWRITEBYTECODE": ""}
        self._launch = {"args": command, "cwd": folder, "env": environment}

    def client(self, caller=None):
        return get_sync_client(url=self.url, api_key=KEYS.get(caller))

    @property
    def pid(self):
        return self._process.pid

    def another(self, config=None, **variables):
        """A second Aegra process over the same database, perhaps with its own configuration."""
        port, command = _free_port(), self._launch["args"]
        environment = self._launch["env"] | {"AEGRA_PORT": str(port)} | variables
        if config:  # which the script does not take
            uvicorn = Path(environment.get("AEGRA_ENV", ROOT / ".aegra"), "bin/uvicorn")
            command = [uvicorn, "aegra_api.main:app", "--port", str(port)]
            environment |= {"AEGRA_CONFIG": config, "CRON_ENABLED": "false"}
            environment |= {"PGHOST": environment["AEGRA_DATA"], "PGPORT": "5432"}
            environment["DATABASE_URL"] = "postgresql://aegra@/postgres"
        return Server(command, self._launch["cwd"], port, environment)

    def start(self):
        with self.log.open("a") as log:
            self._process = subprocess.Popen(
                **self._launch, stdout=log, stderr=log, start_new_session=True
            )
        deadline = time.monotonic() + STARTUP_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                httpx.get(f"{self.url}/info")
                return
            time.sleep(0.2)
        pytest.fail(f"The server did not start:\n{self.log.read_text()[-3000:]}")

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *error):
        self.kill()


def dev_server(folder, environment, *options):
    # The server keeps its data in the folder where it starts.
    for name in ("graphs", "langgraph.json", "langgraph.deploy.json"):
        (folder / name).symlink_to(ROOT / name)
    port = _free_port()
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--port", str(port)]
    command += ["--no-browser", "--no-reload", "--n-jobs-per-worker", "10", *options]
    offline = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    offline["LANGSMITH_CONTROL_PLANE_API_KEY"] = ""  # or a tracing key starts usage reports
    return Server(command, folder, port, environment | offline)


@contextmanager
def aegra_server(folder, environment):
    # Not under pytest's folder, which PostgreSQL's own account could not enter.
    data, port = tempfile.mkdtemp(prefix="aegra-"), _free_port()
    own = {"AEGRA_DATA": data, "AEGRA_PORT": str(port), "DATABASE_URL": ""}
    try:
        with Server([AEGRA, "start"], folder, port, environment | own) as server:
            yield server
    finally:
        subprocess.run([AEGRA, "stop"], env=os.environ | own, check=False)
        shutil.rmtree(data)


def run_example(server, provider, key=""):
    """What the manual's example prints."""
    known = {one.input: one.output for one in read_examples(ROOT / "examples/tickets.csv")}
    provider.respond = Scripted(known | {"The tracking number shows nothing.": "shipping"})
    environment = os.environ | {"SERVER_URL": server.url, "SERVER_KEY": key}
    command = [sys.executable, EXAMPLE]
    return subprocess.check_output(command, cwd=ROOT, env=environment, text=True, timeout=120)


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
