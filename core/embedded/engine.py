"""Requests decoded together by OpenVINO GenAI, which keeps the prefixes that it has read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
import openvino_genai as genai
from numpy.typing import NDArray

from induct_learn.core.embedded.architecture import Architecture
from induct_learn.core.embedded.grammar import cannot_compile
from induct_learn.core.embedded.weights import ON_ARM

# A cache fills up with old prompts, and then drops the one that was used longest ago. So it starts
# small, and takes its full size only for a long prompt, which is dear to read again.
FIRST_CACHE_TOKENS = 8192
LONG_PROMPT_TOKENS = 2048
MAX_CACHE_BYTES = 3 * 2**30
MAX_CACHE_TOKENS = 40_960
BLOCK_TOKENS = 32  # the engine's unit of caching, on a CPU
SPARE_BLOCKS = 2
STEP_TOKENS = 256
KEPT_KERNELS = 128  # each size of batch has its own, and memory would grow with every new size
ACTIVATION_GROUP = 128  # inputs that share a scale; the default of 32 is a quarter slower
WHOLE_ROW = str(2**64 - 1)  # the only group with which ARM multiplies bytes


@dataclass(eq=False)
class Generation:
    number: int
    prompt: NDArray[np.int64]
    max_tokens: int
    regex: str | None = None
    stop: list[str] = field(default_factory=list)
    wants_logprobs: bool = False
    outcome: Callable[["Generation"], Any] = lambda _: None  # of a reply that has ended
    reply: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    error: Exception | None = None
    finished: bool = False
    dropped: bool = False
    handle: Any = None


class Engine:
    def __init__(self, folder: Path, config: Architecture, ends: list[int]) -> None:
        self._folder, self._ends, self._vocabulary_size = folder, ends, config.vocab_size
        token_bytes = 4 * config.num_hidden_layers * config.kv_heads * config.head_size
        self._max_cache = min(MAX_CACHE_TOKENS, MAX_CACHE_BYTES // token_bytes)
        self._cache = min(FIRST_CACHE_TOKENS, self._max_cache)
        self.context_size = min(config.max_position_embeddings, self._max_cache)
        self.requests: dict[int, Generation] = {}
        self._just_read: list[Generation] = []
        self._compiled: set[int] = {hash(None)}
        self._open()

    def add(self, request: Generation) -> None:
        length = len(request.prompt)
        long = length > LONG_PROMPT_TOKENS or length + request.max_tokens > self._cache
        if long and self._cache < self._max_cache:
            self._cache = self._max_cache
            self._open()
        self.requests[request.number] = request

    def drop(self, number: int) -> None:
        request = self.requests.get(number)
        if request is None:
            return
        if request.handle and not request.finished:
            if not request.reply:
                # Stopped now, it would leave a block in the cache that is only half computed.
                request.dropped = True
                return
            request.handle.stop()
        del self.requests[number]

    def step(self) -> list[Generation]:
        """Read more prompt and write a token of each reply. Gives the requests that moved on."""
        for request in self.requests.values():
            if not request.handle and self._may_start(request):
                self._start(request)
        try:
            self._pipeline.step()
        except RuntimeError as error:
            return self._recover(error)
        moved = [request for request in self._running() if self._collect(request)]
        self._just_read = [request for request in moved if request.reply]
        self._compiled |= {hash(request.regex) for request in self._just_read}
        for request in moved:
            if request.dropped:
                self.drop(request.number)
        return [request for request in moved if not request.dropped]

    def _open(self) -> None:
        """Requests that were running start again."""
        for request in self._running():
            request.handle, request.reply, request.logprobs = None, [], []
        self._just_read = []
        self._pipeline: Any = None  # two would not fit in memory
        scheduler = genai.SchedulerConfig()
        scheduler.num_kv_blocks = self._cache // BLOCK_TOKENS + SPARE_BLOCKS
        scheduler.max_num_batched_tokens = STEP_TOKENS
        scheduler.enable_prefix_caching = True
        self._pipeline = genai.ContinuousBatchingPipeline(
            self._folder, scheduler, "CPU", self._properties()
        )

    def _properties(self) -> dict[str, Any]:
        # ARM's default of f16 would expand the weights to twice their size.
        has_bf16 = ov.Core().get_property("CPU", "INFERENCE_PRECISION_HINT") == ov.Type.bf16
        return {
            "INFERENCE_PRECISION_HINT": "bf16" if has_bf16 else "f32",
            # A cache of 16 bits is read faster than the default one of 8, and loses nothing.
            "KV_CACHE_PRECISION": "bf16" if has_bf16 else "f16",
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": WHOLE_ROW if ON_ARM else ACTIVATION_GROUP,
            "CPU_RUNTIME_CACHE_CAPACITY": KEPT_KERNELS,
        }

    def _running(self) -> list[Generation]:
        return [request for request in self.requests.values() if request.handle]

    def _may_start(self, request: Generation) -> bool:
        """The engine looks a prefix up only when a request starts, so a request waits for any
        that is reading its prefix now. New schemas go one by one, to tell which one fails."""
        reading = [other for other in self._running() if not other.reply]
        new_schemas = {hash(other.regex) for other in [request, *reading]} - self._compiled
        if len(new_schemas) > 1:
            return False
        coming = _longest_shared(request, reading)
        return coming == 0 or coming <= _longest_shared(request, self._just_read)

    def _settings(self, request: Generation) -> Any:
        settings = genai.GenerationConfig()
        settings.max_new_tokens = request.max_tokens
        settings.logprobs = int(request.wants_logprobs)
        settings.stop_token_ids = set(self._ends)
        settings.set_eos_token_id(self._ends[0])
        if request.regex:
            settings.structured_output_config = genai.StructuredOutputConfig(regex=request.regex)
        return settings

    def _start(self, request: Generation) -> None:
        # The engine caches a prompt's last, half-filled block too. Two prompts that go on from it
        # would both write into it, and one would get the other's answer. So the last token is
        # named by its index from the vocabulary's end, which no longer prompt has in that place.
        prompt = request.prompt[np.newaxis].copy()
        prompt[0, -1] -= self._vocabulary_size
        request.handle = self._pipeline.add_request(
            request.number, ov.Tensor(prompt), self._settings(request)
        )

    def _collect(self, request: Generation) -> bool:
        before = len(request.reply)
        while request.handle.can_read():
            for output in request.handle.read().values():
                request.reply += output.generated_ids
                request.logprobs += output.generated_log_probs if request.wants_logprobs else []
        status = request.handle.get_status()
        request.finished = status != genai.GenerationStatus.RUNNING
        if status == genai.GenerationStatus.IGNORED:
            request.error = RuntimeError("The local model had no room for this request.")
        return request.finished or len(request.reply) > before

    def _recover(self, error: RuntimeError) -> list[Generation]:
        """A schema is compiled in the middle of a step, and a failure spoils the whole batch."""
        failed = [each for each in self._running() if hash(each.regex) not in self._compiled]
        if not failed:
            raise error
        for request in failed:
            request.finished = True
            request.error = cannot_compile(last_words(error))
        self._open()
        return failed


def _longest_shared(request: Generation, others: list[Generation]) -> int:
    """The most whole blocks that the request's prompt opens with in common with another's."""
    lengths = (shared_tokens(request.prompt, other.prompt) for other in others)
    return max(lengths, default=0) // BLOCK_TOKENS


def shared_tokens(first: NDArray[np.int64], second: Any) -> int:
    length = min(len(first), len(second))
    return int(np.cumprod(first[:length] == second[:length]).sum())


def last_words(error: Exception) -> str:
    """The engine's messages open with the places in its source that they passed through."""
    return str(error).strip().rpartition("\n")[2].rpartition(": ")[2]
