"""Running a Hugging Face model in this process with mistral.rs, at 4 bits."""

import ctypes
import hashlib
import logging
import math
import os
import platform
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

from huggingface_hub import cached_assets_path

from induct_learn.core.errors import ModelUnusable
from induct_learn.core.models.hub import model_folder

os.environ.setdefault("RUST_LOG", "off")  # read once, at import
from mistralrs import ChatCompletionRequest, Runner, Which

logger = logging.getLogger(__name__)

QUANTISATION = "Q4K"
# The prefix cache makes answers several times faster, but on a CPU it never evicts: each request
# leaves its blocks behind. Reopening the engine after this many blocks keeps memory level.
BLOCK_TOKENS = 512
MAX_CACHED_BLOCKS = 16
TOKENS_AROUND_A_MESSAGE = 5

_one_request_at_a_time = threading.Lock()  # the engine fails on batches


class Engine:
    def __init__(self, name: str) -> None:
        self._folder = _quantised(model_folder(name))
        self._open()
        self.context_size = self._runner.max_sequence_length() or math.inf

    def count_tokens(self, messages: list[dict[str, Any]]) -> int:
        text = "\n".join(message["content"] for message in messages)
        tokens = self._runner.tokenize_text(text, False, None)
        return len(tokens) + TOKENS_AROUND_A_MESSAGE * len(messages)

    def stream(
        self,
        messages: list[dict[str, Any]],
        prompt_tokens: int,
        max_tokens: int,
        stop: list[str] | None,
    ) -> Iterable[Any]:
        if self._cached_blocks >= MAX_CACHED_BLOCKS:
            del self._runner
            self._open()
        _return_freed_memory()
        self._cached_blocks += math.ceil((prompt_tokens + max_tokens / 4) / BLOCK_TOKENS)
        request = ChatCompletionRequest(
            messages=messages,
            model="default",
            max_tokens=max_tokens,
            temperature=0,
            stop_seqs=stop,
            stream=True,
        )
        return cast(Iterable[Any], self._runner.send_chat_completion_request(request))

    def _open(self) -> None:
        weights = sorted(map(str, self._folder.glob("*.uqff")))
        self._runner = _runner(Which.Plain(model_id=str(self._folder), from_uqff=weights))
        self._cached_blocks = 0


@contextmanager
def engine_for(name: str) -> Iterator[Engine]:
    with _one_request_at_a_time:
        yield _engine(name)


_engine = cache(Engine)


def _return_freed_memory() -> None:
    """glibc would otherwise keep what each closed engine freed, a gigabyte at a time."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _runner(which: Any, **options: Any) -> Runner:
    try:
        return Runner(which=which, **options)
    except ValueError as error:
        reason = str(error).splitlines()[0]
        raise ModelUnusable(f"The local model could not be loaded: {reason}") from None


def _quantised(source: Path) -> Path:
    """Quantising takes a minute and loading the result seconds, so the result is kept."""
    weights = [(file, file.stat().st_mtime_ns) for file in sorted(source.glob("*.safetensors"))]
    if not weights:
        raise ModelUnusable(f"{source} holds no .safetensors file. Name a model's own folder.")
    key = hashlib.sha256(repr((weights, QUANTISATION, version("mistralrs"))).encode()).hexdigest()
    target = cached_assets_path("induct-learn", "quantised") / key[:16]
    if not target.exists():
        logger.info("Quantising the model for this machine. This happens once.")
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            draft = Path(scratch) / "model"
            draft.mkdir()
            which = Which.Plain(model_id=str(source), write_uqff=str(draft / "weights.uqff"))
            _runner(which, in_situ_quant=QUANTISATION)
            with suppress(OSError):  # another process finished first
                draft.rename(target)
    return target
