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
from typing import Any

from langchain_core.exceptions import ContextOverflowError

from induct_learn.core.embedded.hub import NOT_FETCHED, chat_model_folder, fetch, from_hub
from induct_learn.core.errors import ModelUnusable

logger = logging.getLogger(__name__)

ERRORS = {"OverflowError": ContextOverflowError, "RuntimeError": RuntimeError}

PendingReply = Future[dict[str, Any]]  # of the fields of an AIMessage


class Client:
    """Starts a model's worker, sends it requests, and hands each reply to the call that waits."""

    _process: Any  # a Popen, whose pipes are never None

    def __init__(self, name: str) -> None:
        self._name, self.alive = name, True
        self._numbers = itertools.count()
        self._waiting: dict[int, PendingReply] = {}
        self._sending = threading.RLock()
        try:
            self._start(str(fetch(name, chat_model_folder, before_download=self._start)))
        except (ValueError, OSError) as error:
            raise ModelUnusable(
                f"Cannot load local:{name}: {str(error).rstrip('.')}. local: runs SmolLM, "
                "Granite 4.0 and chat models built like them, from safetensors files. You can also "
                "serve any model with Ollama and name it ollama:NAME, or with llama-server or "
                "vLLM, set OPENAI_BASE_URL to that server, and name it openai:NAME."
            ) from None
        threading.Thread(target=self._deliver, daemon=True).start()

    def submit(self, **request: Any) -> PendingReply:
        """Send a request. Cancelling its reply takes it out of the batch."""
        number, reply = next(self._numbers), PendingReply()

        def forget(reply: PendingReply) -> None:
            del self._waiting[number]
            if reply.cancelled():
                self._send(number=number, cancel=True)

        with self._sending:
            if not self.alive:
                raise self._ended()
            self._waiting[number] = reply
            self._send(number=number, **request)
        reply.add_done_callback(forget)
        return reply

    def _start(self, folder: str = "") -> None:
        """Start the worker and wait until it is ready. With no folder, it only tries the engine."""
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  (open as long as the worker runs)
        # The worker ends when its stdin closes, however this process ends. It has a group of its
        # own so that it outlives a Ctrl-C that the caller catches, as a notebook does.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "induct_learn.core.embedded.worker", folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        try:
            for message in map(json.loads, self._process.stdout):
                if "ready" in message:
                    break
                if "error" in message:
                    raise ValueError(message["error"])
                logger.info(message["progress"])
            else:
                raise self._ended()
        except BaseException:
            self._process.stdin.close()
            raise
        if not folder:
            self._process.communicate()

    def _send(self, **message: Any) -> None:
        with self._sending, suppress(OSError):  # if the worker has ended, _deliver says so
            print(json.dumps(message), file=self._process.stdin, flush=True)

    def _deliver(self) -> None:
        for message in map(json.loads, self._process.stdout):
            with suppress(KeyError, InvalidStateError):  # cancelled meanwhile
                reply = self._waiting[message.pop("number")]
                if "error" in message:
                    reply.set_exception(ERRORS.get(message["kind"], ValueError)(message["error"]))
                else:
                    reply.set_result(message)
        with self._sending:
            self.alive = False
            for reply in list(self._waiting.values()):
                with suppress(InvalidStateError):
                    reply.set_exception(self._ended())

    def _ended(self) -> ModelUnusable:
        status = self._process.wait()
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        reason = lines[-1] if status > 0 and lines else "the machine may be short of memory"
        return ModelUnusable(
            f"The process that runs local:{self._name} ended with status {status}: {reason}. "
            "Try again, or name a smaller model, or one that Ollama serves."
        )


_clients: dict[object, Client] = {}
_loading = threading.Lock()


def client_for(name: str) -> Client:
    """Give the model's client, and start one if it has none that is alive."""
    key = os.getpid(), name  # a forked process cannot share its parent's worker
    with _loading:
        if key not in _clients or not _clients[key].alive:
            _clients[key] = Client(name)
        return _clients[key]


def open_early(name: str) -> None:
    """Load a model that is downloaded already, while the caller imports the rest."""

    def open_quietly() -> None:
        with suppress(ModelUnusable):  # the first call will say why
            client_for(name)

    with suppress(*NOT_FETCHED, ValueError, OSError):
        chat_model_folder(from_hub(name, cached=True))
        threading.Thread(target=open_quietly, daemon=True).start()
