"""Requests decoded one after another, for a processor on which the engine cannot batch them."""

from typing import Any

import numpy as np
import openvino as ov
import openvino_genai as genai

from induct_learn.core.embedded.engine import Engine, Generation, last_words, shared_tokens
from induct_learn.core.embedded.grammar import cannot_compile

STEP_TOKENS = 512  # of a prompt; attention's memory is this many times the prompt's length


class StatefulEngine(Engine):
    """The pipeline keeps a prefix only within a chat. So each request is a turn that is taken
    back at its end, and the next turn reuses whatever it opens with."""

    _cached: list[int]

    def add(self, request: Generation) -> None:
        self.requests[request.number] = request

    def step(self) -> list[Generation]:
        """Read more of the oldest request's prompt, and after the last of it, write the reply."""
        request = next(iter(self.requests.values()))
        shared = shared_tokens(request.prompt, self._cached)
        ids = request.prompt[: shared + STEP_TOKENS].copy()
        if shared <= 1:
            self._pipeline.start_chat()  # afresh, as trimming the whole cache would crash it
        if shared == len(ids):
            ids[-1] -= self._vocabulary_size  # the same token, as there must be one to read
        is_whole = len(ids) == len(request.prompt)
        turn = request if is_whole else Generation(request.number, ids, 1)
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
        turn.logprobs = result.scores if turn.wants_logprobs else []  # their sum is all it gives
        return [turn] if is_whole else []

    def _open(self) -> None:
        self._cached = []
        self._pipeline = genai.LLMPipeline(
            self._folder, "CPU", ATTENTION_BACKEND="SDPA", **self._properties()
        )


class _Streamer(genai.StreamerBase):  # type: ignore[misc]
    def __init__(self, request: Generation) -> None:
        super().__init__()
        self._request = request

    def write(self, tokens: list[int]) -> Any:
        request = self._request
        request.reply += tokens
        request.finished = len(request.reply) == request.max_tokens
        ended = request.finished or request.outcome(request)
        return genai.StreamingStatus.CANCEL if ended else genai.StreamingStatus.RUNNING

    def end(self) -> None:
        pass
