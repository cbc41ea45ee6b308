"""Decoding with OpenVINO GenAI, which keeps the prefixes that it has read.

`Engine` decodes requests together. `StatefulEngine` takes them one by one, on a processor where
that is not possible.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
import openvino_genai as genai

from induct_learn.core.embedded.grammar import cannot_compile
from induct_learn.core.embedded.hub import Architecture
from induct_learn.core.embedded.networks import ON_ARM

# A cache fills up with old prompts, and then drops the one that was used longest ago. So it starts
# small, and takes its full size only for a long prompt, which is dear to read again.
FIRST_CACHE_TOKENS = 8192
LONG_PROMPT_TOKENS = 2048
MAX_CACHE_BYTES = 3 * 2**30
MAX_CACHE_TOKENS = 40_960
BLOCK_TOKENS = 32  # the engine's unit of caching, on a CPU
STATEFUL_STEP_TOKENS = 512  # attention's memory is this many times the prompt's length
WHOLE_ROW = str(2**64 - 1)


@dataclass(eq=False)
class Generation:
    """A request, and its reply so far."""

    number: int
    prompt: np.ndarray
    max_tokens: int
    regex: str | None = None
    wants_logprobs: bool = False
    outcome: Callable[[], Any] = lambda: None  # gives nothing until the reply has ended
    reply: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    error: Exception | None = None
    finished: bool = False
    dropped: bool = False
    handle: Any = None


class Engine:
    """Decodes its requests in one batch. The caller adds them, steps, and drops those that end."""

    def __init__(self, folder: Path, config: Architecture, ends: list[int]) -> None:
        self._folder = folder
        self._ends = ends
        self._vocabulary_size = config.vocab_size
        token_bytes = 4 * config.num_hidden_layers * config.kv_heads * config.head_size
        self._max_cache = min(MAX_CACHE_TOKENS, MAX_CACHE_BYTES // token_bytes)
        self._cache = min(FIRST_CACHE_TOKENS, self._max_cache)
        self.context_size = min(config.max_position_embeddings, self._max_cache)
        self.requests: dict[int, Generation] = {}
        self._compiled = {hash(None)}  # the schemas that are known to work
        self._open()

    def add(self, request: Generation) -> None:
        length = len(request.prompt)
        long = length > LONG_PROMPT_TOKENS or length + request.max_tokens > self._cache
        if long and self._cache < self._max_cache:
            self._cache = self._max_cache
            self._open()
        self.requests[request.number] = request

    def drop(self, number: int) -> None:
        request = self.requests.pop(number, None)
        if request and request.handle and not request.finished:
            if request.reply:
                request.handle.stop()
            else:
                # Stopped now, it would leave a block in the cache that is only half computed.
                request.dropped, self.requests[number] = True, request

    def step(self) -> list[Generation]:
        """Read more prompt and write a token of each reply. Give the requests that moved on."""
        for request in self.requests.values():
            if not request.handle and self._may_start(request):
                # The engine caches a prompt's last, half-filled block too. Two prompts that go on
                # from it would both write into it, and one would get the other's answer.
                ids = self._with_last_renamed(request.prompt)
                request.handle = self._pipeline.add_request(
                    request.number, ov.Tensor(ids[np.newaxis]), self._settings(request)
                )
        try:
            self._pipeline.step()
        except RuntimeError as error:
            return self._recover(error)
        moved = list(filter(_collect, self._running()))
        self._just_read = [request for request in moved if request.reply]
        self._compiled |= {hash(request.regex) for request in self._just_read}
        for request in moved:
            if request.dropped:
                self.drop(request.number)
        return [request for request in moved if not request.dropped]

    def _open(self) -> None:
        """Open a new pipeline. Requests that were running start again."""
        for request in self._running():
            request.handle = None
            request.reply = []
            request.logprobs = []
        self._just_read = []
        self._pipeline: Any = None  # two would not fit in memory
        scheduler = genai.SchedulerConfig()
        scheduler.num_kv_blocks = self._cache // BLOCK_TOKENS + 2  # two to spare
        scheduler.max_num_batched_tokens = 256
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
            # The activations that share a scale. The default of 32 is a quarter slower, and ARM
            # multiplies bytes only with one scale for the whole row.
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": WHOLE_ROW if ON_ARM else 128,
            # Each size of batch has its own kernels, so memory would grow with every new size.
            "CPU_RUNTIME_CACHE_CAPACITY": 128,
        }

    def _settings(self, request: Generation) -> Any:
        settings = genai.GenerationConfig(
            max_new_tokens=request.max_tokens,
            stop_token_ids=set(self._ends),
            eos_token_id=self._ends[0],
            logprobs=int(request.wants_logprobs),
        )
        if request.regex:
            settings.structured_output_config = genai.StructuredOutputConfig(regex=request.regex)
        return settings

    def _with_last_renamed(self, ids: np.ndarray) -> np.ndarray:
        """Name the last token by its negative index, so that no cached prefix matches it."""
        return np.append(ids[:-1], ids[-1] - self._vocabulary_size)

    def _running(self) -> list[Generation]:
        return [request for request in self.requests.values() if request.handle]

    def _may_start(self, request: Generation) -> bool:
        """Hold a request back while another reads its prefix, which is looked up only at the start.

        New schemas go one by one, to tell which of them fails.
        """

        def shared_blocks(others: list[Generation]) -> int:
            lengths = (_shared_tokens(request.prompt, other.prompt) for other in others)
            return max(lengths, default=0) // BLOCK_TOKENS

        reading = [other for other in self._running() if not other.reply]
        if len({hash(other.regex) for other in [request, *reading]} - self._compiled) > 1:
            return False
        coming = shared_blocks(reading)
        return not coming or coming <= shared_blocks(self._just_read)

    def _recover(self, error: RuntimeError) -> list[Generation]:
        """Fail the requests whose schema is new. It is compiled in a step, and spoils the batch."""
        failed = [other for other in self._running() if hash(other.regex) not in self._compiled]
        if not failed:
            raise error
        for request in failed:
            request.error = cannot_compile(last_words(error))
        self._open()
        return failed


class StatefulEngine(Engine):
    """Decodes its requests one by one.

    The pipeline keeps a prefix only within a chat. So each request is a turn that is taken back at
    its end, and the next turn reuses whatever it opens with.
    """

    _cached: list[int]

    def add(self, request: Generation) -> None:
        self.requests[request.number] = request

    def step(self) -> list[Generation]:
        """Read more of the oldest request's prompt, and after the last of it, write the reply."""
        request = next(iter(self.requests.values()))
        shared = _shared_tokens(request.prompt, self._cached)
        ids = request.prompt[: shared + STATEFUL_STEP_TOKENS]
        if shared <= 1:
            self._pipeline.start_chat()  # afresh, as trimming the whole cache would crash it
        if shared == len(ids):
            ids = self._with_last_renamed(ids)  # there must be a token to read
        is_whole = len(ids) == len(request.prompt)
        turn = request if is_whole else Generation(0, ids, 1)
        try:
            result = self._pipeline.generate(
                ov.Tensor(ids[np.newaxis]), self._settings(turn), _Streamer(turn)
            )
        except RuntimeError as error:
            if turn.reply or not turn.regex:
                raise
            turn.error, self._cached = cannot_compile(last_words(error)), []
            return [turn]
        self._cached = [*ids, *turn.reply]
        turn.logprobs = result.scores  # their sum is all that it gives
        return [turn] if is_whole else []

    def _open(self) -> None:
        self._cached = []
        self._pipeline = genai.LLMPipeline(
            self._folder, "CPU", ATTENTION_BACKEND="SDPA", **self._properties()
        )


class _Streamer(genai.StreamerBase):  # type: ignore[misc]
    """Takes each token from the stateful pipeline, and stops it when the reply has ended."""

    def __init__(self, request: Generation) -> None:
        super().__init__()
        self._request = request

    def write(self, tokens: list[int]) -> Any:
        request = self._request
        request.reply += tokens
        request.finished = len(request.reply) == request.max_tokens
        ended = request.finished or request.outcome()
        return genai.StreamingStatus.CANCEL if ended else genai.StreamingStatus.RUNNING

    def end(self) -> None:
        pass


def _collect(request: Generation) -> bool:
    """Take a batched request's new tokens, and say whether it moved on."""
    before = len(request.reply)
    while request.handle.can_read():
        for output in request.handle.read().values():
            request.reply += output.generated_ids
            request.logprobs += output.generated_log_probs
    status = request.handle.get_status()
    request.finished = status != genai.GenerationStatus.RUNNING
    if status == genai.GenerationStatus.IGNORED:
        request.error = RuntimeError("The local model had no room for this request.")
    return request.finished or len(request.reply) > before


def _shared_tokens(first: np.ndarray, second: Any) -> int:
    """Count the tokens that two prompts open with in common."""
    return int(np.cumprod(first[: len(second)] == second[: len(first)]).sum())


def last_words(error: Exception) -> str:
    """Give an engine's message without the places in its source that it passed through."""
    return str(error).strip().rpartition("\n")[2].rpartition(": ")[2]
