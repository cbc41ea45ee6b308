"""The process that holds a model. It takes requests on stdin and replies on stdout, as JSON lines.

The engine keeps Python's interpreter lock while it computes. In the caller's process it would
stall every other thread, and Ctrl-C.
"""

import _thread
import gc
import json
import os
import queue
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from induct_learn.core.embedded.architecture import Architecture
from induct_learn.core.embedded.convert import converted
from induct_learn.core.embedded.engine import Engine, Generation
from induct_learn.core.embedded.grammar import regex_for
from induct_learn.core.embedded.probe import working_engine
from induct_learn.core.embedded.tokens import Tokens

LOOP_CHARACTERS = 80
LOOP_REPEATS = 4
ARRIVAL_SECONDS = 0.002  # also lets the thread that reads stdin run between steps


class Worker:
    def __init__(self, source: Path, engine: type[Engine]) -> None:
        config = Architecture.of(source)
        self._tokens = Tokens(source, config.eos_token_id)
        folder = converted(source, config, self._tokens, lambda news: _send(progress=news))
        _send(progress="Opening the model.")
        self._engine = engine(folder, config, self._tokens.ends)

    def serve(self, inbox: "queue.Queue[dict[str, Any]]") -> None:
        while True:
            with suppress(queue.Empty):
                while True:
                    busy = bool(self._engine.requests)
                    self._receive(**inbox.get(timeout=ARRIVAL_SECONDS if busy else 1))
            if self._engine.requests:
                for request in self._engine.step():
                    if outcome := self._outcome(request):
                        self._engine.drop(request.number)
                        _send(number=request.number, **outcome)

    def _receive(self, number: int, cancel: bool = False, **request: Any) -> None:
        if cancel:
            self._engine.drop(number)
            return
        try:
            self._add(number, **request)
        except (ValueError, OverflowError) as error:
            _send(number=number, **_failure(error))

    def _add(
        self,
        number: int,
        messages: list[dict[str, Any]],
        max_tokens: int,
        schema: dict[str, Any] | None,
        stop: list[str],
        logprobs: bool,
    ) -> None:
        prompt, room = self._tokens.encode(messages), self._engine.context_size
        if len(prompt) + max_tokens > room:
            raise OverflowError(f"{len(prompt):,} in and {max_tokens:,} out, of {room:,}")
        regex = None if schema is None else regex_for(schema)
        ids = np.array(prompt, np.int64)
        self._engine.add(Generation(number, ids, max_tokens, regex, stop, logprobs, self._outcome))

    def _outcome(self, request: Generation) -> dict[str, Any] | None:
        if request.error:
            return _failure(request.error)
        text = self._tokens.decode(request.reply)
        stops = [text.index(stop) for stop in request.stop if stop in text]
        if stops or request.reply[-1] in self._tokens.ends or (request.regex and _closed(text)):
            text, reason = text[: min(stops, default=None)], "stop"
        elif request.finished or _loops(text):
            reason = "length"
        else:
            return None
        tokens = {"input_tokens": len(request.prompt), "output_tokens": len(request.reply)}
        return {"text": text, "finish_reason": reason, "logprobs": request.logprobs} | tokens


def _closed(text: str) -> bool:
    """Only the end token can follow a whole object or array, so it need not be computed."""
    try:
        return text.endswith(("}", "]")) and json.loads(text) is not None
    except ValueError:
        return False


def _loops(text: str) -> bool:
    """Greedy decoding seldom leaves a loop, so the rest of the cap would be wasted."""
    return len(text) > LOOP_CHARACTERS and text.count(text[-LOOP_CHARACTERS:]) >= LOOP_REPEATS


def _failure(error: Exception) -> dict[str, Any]:
    return {"error": str(error), "kind": type(error).__name__}


def _send(**message: Any) -> None:
    print(json.dumps(message), flush=True)


def _listen(inbox: "queue.Queue[dict[str, Any]]") -> None:
    for line in sys.stdin:
        inbox.put(json.loads(line))
    _thread.interrupt_main()  # the caller has gone; unwinding removes a half-written conversion


def main(source: str = "") -> None:
    """With no model to hold, it only says whether the engine runs on this machine."""
    # Libraries print too, so the replies get a stream of their own.
    sys.stdout = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    os.environ["ONEDNN_PRIMITIVE_CACHE_CAPACITY"] = "0"  # the engine has a smaller one
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
    inbox: queue.Queue[dict[str, Any]] = queue.Queue()
    threading.Thread(target=_listen, args=[inbox], daemon=True).start()
    gc.disable()  # it would slow the reading of the vocabulary by half
    try:
        engine = working_engine()
        worker = source and Worker(Path(source), engine)
    except Exception as error:  # each library has its own kinds, and all mean the same here
        _send(unusable=str(error).strip().rpartition("\n")[2] or repr(error))
        os._exit(1)
    gc.enable()
    _send(ready=True)
    if worker:
        worker.serve(inbox)
    os._exit(0)  # Python would wait for the thread that reads stdin


if __name__ == "__main__":
    main(*sys.argv[1:])
