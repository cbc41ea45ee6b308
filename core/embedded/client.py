"""One worker process for each model, and the requests that wait for its replies."""

import itertools
import json
import logging
import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import IO, Any, cast

from langchain_core.exceptions import ContextOverflowError

from induct_learn.core.embedded.hub import is_downloaded, model_folder
from induct_learn.core.errors import ModelUnusable

logger = logging.getLogger(__name__)

WAYS_TO_RUN = (
    "local: runs SmolLM, Granite 4.0 and chat models built like them, from safetensors files. "
    "You can also serve any model with Ollama and name it ollama:NAME, or with llama-server or "
    "vLLM, set OPENAI_BASE_URL to that server, and name it openai:NAME."
)
ERRORS = {"OverflowError": ContextOverflowError, "RuntimeError": RuntimeError}


class Client:
    def __init__(self, name: str) -> None:
        self._name, self.alive = name, True
        self._numbers = itertools.count()
        self._waiting: dict[int, Future[dict[str, Any]]] = {}
        self._sending = threading.RLock()
        try:
            folder = model_folder(name, before_download=self._start)
        except (ValueError, OSError) as error:
            raise self._unusable(str(error)) from None
        self._start(str(folder))
        threading.Thread(target=self._deliver, daemon=True).start()

    def _start(self, *folder: str) -> None:
        """Without a folder, the worker only tries the engine on a tiny model, and ends."""
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  (open as long as the worker runs)
        # The worker ends when its stdin closes, however this process ends. It has a group of its
        # own so that it outlives a Ctrl-C that the caller catches, as a notebook does.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "induct_learn.core.embedded.worker", *folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._messages = map(json.loads, cast(IO[bytes], self._process.stdout))
        try:
            self._await_loading()
        except BaseException:
            self._requests.close()
            raise
        if not folder:
            self._process.communicate()

    def submit(self, **request: Any) -> Future[dict[str, Any]]:
        """Cancelling the future takes the request out of the batch."""
        number, reply = next(self._numbers), Future[dict[str, Any]]()
        with self._sending:
            if not self.alive:
                raise self._ended()
            self._waiting[number] = reply
            self._send(number=number, **request)
        reply.add_done_callback(lambda _: self._forget(number, reply.cancelled()))
        return reply

    def _forget(self, number: int, cancelled: bool) -> None:
        self._waiting.pop(number)
        if cancelled:
            self._send(number=number, cancel=True)

    def _send(self, **message: Any) -> None:
        with self._sending, suppress(OSError):  # if the worker has ended, _deliver says so
            self._requests.write(json.dumps(message).encode() + b"\n")
            self._requests.flush()

    def _await_loading(self) -> None:
        for message in self._messages:
            if "ready" in message:
                return
            if "unusable" in message:
                raise self._unusable(message["unusable"])
            logger.info(message["progress"])
        raise self._ended()

    def _deliver(self) -> None:
        for message in self._messages:
            with suppress(KeyError, InvalidStateError):  # cancelled meanwhile
                reply = self._waiting[message["number"]]
                if "error" in message:
                    reply.set_exception(ERRORS.get(message["kind"], ValueError)(message["error"]))
                else:
                    reply.set_result(message)
        with self._sending:
            self.alive = False
            for reply in list(self._waiting.values()):
                with suppress(InvalidStateError):
                    reply.set_exception(self._ended())

    def _unusable(self, reason: str) -> ModelUnusable:
        return ModelUnusable(f"Cannot load local:{self._name}: {reason.rstrip('.')}. {WAYS_TO_RUN}")

    def _ended(self) -> ModelUnusable:
        status = self._process.wait()
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        reason = lines[-1] if status > 0 and lines else "the machine may be short of memory"
        return ModelUnusable(
            f"The process that runs local:{self._name} ended with status {status}: {reason}. "
            "Try again, or name a smaller model, or one that Ollama serves."
        )


_clients: dict[tuple[int, str], Client] = {}
_loading = threading.Lock()


def client_for(name: str) -> Client:
    key = os.getpid(), name  # a forked process cannot share its parent's worker
    with _loading:
        if key not in _clients or not _clients[key].alive:
            _clients[key] = Client(name)
        return _clients[key]


def open_early(name: str) -> None:
    """Lets a model that is here already load while the caller imports the rest."""

    def open_it() -> None:
        with suppress(ModelUnusable):  # the first call will say why
            client_for(name)

    if is_downloaded(name):
        threading.Thread(target=open_it, daemon=True).start()
