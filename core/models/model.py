"""The one place where a model is called: limits, retries, and what the reply used."""

import asyncio
import logging
import threading
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from induct_learn.core.errors import InductLearnError, ModelUnusable
from induct_learn.core.message import AUDIO_TOKENS_PER_SECOND, Message, clips_in, estimate_tokens
from induct_learn.core.models import failures, providers, wire
from induct_learn.core.models.prices import price
from induct_learn.core.models.transcriber import transcribed
from induct_learn.core.settings import DEFAULT_MODEL, Settings
from induct_learn.core.tracing import redacted
from induct_learn.core.usage import NO_USAGE, Budget, Usage

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.runnables import RunnableConfig
    from tenacity import RetryCallState

HOSTED_MAX_TOKENS = 8192  # hidden reasoning counts against the cap
LOCAL_MAX_TOKENS = 320
BUDGET_POLL_SECONDS = 0.02
SECONDS_BETWEEN_NOTICES = 60
CUT_OFF = "the reply was cut off at the token limit (--max-tokens)"
BLOCKED = "the model refused, or the provider blocked the reply"

# The tag keeps our calls out of a parent graph's message stream.
_CONFIG: "RunnableConfig" = {"tags": ["nostream"]}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reply:
    text: str
    usage: Usage
    problem: str | None = None  # why the text cannot be trusted
    failed: bool = False  # the call broke, so there is no reply at all
    fault: failures.Fault | None = None  # set if the provider is to blame, not the request
    retry_after: float = 0  # seconds


class Model:
    """A model to call. Making one is free: its client is loaded on first use."""

    def __init__(self, choice: Any, settings: Settings) -> None:
        self._choice = choice or settings.named_model or DEFAULT_MODEL
        self._settings = settings
        self._chat: BaseChatModel | None = None
        self._loading = threading.Lock()
        self._next_notice = 0.0
        self.provider, self._model_id = providers.identify(self._choice)
        self.name = providers.public_name(self.provider, self._model_id)
        local = self.provider == "local"
        self.max_tokens = settings.max_tokens or (LOCAL_MAX_TOKENS if local else HOSTED_MAX_TOKENS)
        self.concurrency = 1 if local else settings.concurrency

    @property
    def makeup(self) -> tuple[Any, str | None]:
        """The model as it was chosen, and the transcriber in front of it."""
        return self._choice, self._settings.transcriber

    def call(self, messages: list[Message], budget: Budget) -> Reply:
        from tenacity import Retrying

        chat, request = self._prepare(messages)
        likely, worst = self._cost_range(messages, budget)
        while not budget.admit(likely, worst):
            time.sleep(BUDGET_POLL_SECONDS)
        reply = Reply("", NO_USAGE)
        try:
            with redacted():
                message = Retrying(**self._retries())(chat.invoke, request, _CONFIG)
            reply = self._read(message, messages)
        except Exception as error:
            reply = self._failure(error, messages)
        finally:
            budget.settle(worst, reply.usage)
        return reply

    async def acall(self, messages: list[Message], budget: Budget) -> Reply:
        from tenacity import AsyncRetrying

        if self._chat is None or clips_in(messages):  # loading and converting block
            chat, request = await asyncio.to_thread(self._prepare, messages)
        else:
            chat, request = self._prepare(messages)
        likely, worst = self._cost_range(messages, budget)
        while not budget.admit(likely, worst):
            await asyncio.sleep(BUDGET_POLL_SECONDS)
        reply = Reply("", NO_USAGE)
        try:
            retrying = AsyncRetrying(**self._retries())
            with redacted():
                message: AIMessage = await retrying(chat.ainvoke, request, _CONFIG)
            reply = self._read(message, messages)
        except Exception as error:
            reply = self._failure(error, messages)
        finally:
            budget.settle(worst, reply.usage)
        return reply

    def estimate(self, calls: int, input_tokens: int, output_tokens: int) -> Usage:
        """The usage of `calls` calls of this size each, with nothing sent."""
        cost = price(self.provider, self._model_id, input_tokens, output_tokens)
        return Usage(
            calls=calls,
            input_tokens=calls * input_tokens,
            output_tokens=calls * output_tokens,
            cost=calls * (cost or 0),
            unpriced_calls=calls if cost is None else 0,
        )

    def require_usable(self, budget: Budget) -> None:
        """Raises now what the first call would, such as a missing key. Nothing is sent."""
        self._load()
        self._cost_range([], budget)

    def require_hearing(self) -> None:
        if self._settings.transcriber:
            return
        if self.provider == "local":  # known without a download
            raise wire.cannot_hear(self.name)
        wire.refuse_if_deaf(self.name, self._load())

    def _load(self) -> "BaseChatModel":
        with self._loading:
            if self._chat is None:
                chat = providers.connect(self._choice, self.max_tokens, self._settings.timeout)
                failures.remember_keys(chat)
                if per_minute := self._settings.requests_per_minute:
                    chat.rate_limiter = providers.rate_limiter(self.name, per_minute)
                self.estimate(1, 1, 1)  # reads the price table now, off any event loop
                self._chat = chat
            return self._chat

    def _prepare(self, messages: list[Message]) -> tuple["BaseChatModel", list[dict[str, Any]]]:
        if clips_in(messages):
            self.require_hearing()
            if transcriber := self._settings.transcriber:
                messages = transcribed(messages, transcriber)
        return self._load(), wire.to_wire(messages, self.provider)

    def _cost_range(self, messages: list[Message], budget: Budget) -> tuple[float, float]:
        if budget.max_cost is None:
            return 0, 0
        tokens = estimate_tokens(messages)
        likely = self.estimate(1, tokens, budget.longest_reply)
        if likely.unpriced_calls:
            raise ModelUnusable(
                f"The price of {self.name} is not known, so --max-cost cannot be kept. "
                "Use --max-calls instead."
            )
        return likely.cost, self.estimate(1, tokens, self.max_tokens).cost

    def _read(self, message: "AIMessage", sent: list[Message]) -> Reply:
        metadata = message.response_metadata
        reason = next(
            (
                str(metadata[key]).lower()
                for key in ("normalized_finish_reason", "finish_reason", "stop_reason")
                if metadata.get(key)
            ),
            str(metadata.get("done_reason")),
        )
        problem = None
        if reason in ("length", "max_tokens", "model_length"):
            problem = CUT_OFF
        elif (
            reason in ("refusal", "content_filter", "safety")
            or message.additional_kwargs.get("refusal")
            or (metadata.get("prompt_feedback") or {}).get("block_reason")
        ):
            problem = BLOCKED
        return Reply(str(message.text), self._usage(message, sent), problem)

    def _usage(self, message: "AIMessage", sent: list[Message]) -> Usage:
        counts = message.usage_metadata
        if counts is None:  # estimated, so that a limit on cost still holds
            return self.estimate(1, estimate_tokens(sent), len(message.text) // 4)
        details = counts.get("input_token_details", {})
        seconds = 0 if self._settings.transcriber else sum(clip.seconds for clip in clips_in(sent))
        # Gemini's client drops the audio count, which has a fixed rate.
        audio = details.get("audio") or round(seconds * AUDIO_TOKENS_PER_SECOND)
        audio = min(audio, counts["input_tokens"])
        cost = price(
            self.provider,
            self._model_id,
            counts["input_tokens"],
            counts["output_tokens"],
            cached_tokens=details.get("cache_read") or 0,
            audio_tokens=audio,
            audio_seconds=seconds,
        )
        return Usage(
            1, counts["input_tokens"], counts["output_tokens"], audio, cost or 0, int(cost is None)
        )

    def _failure(self, error: Exception, sent: list[Message]) -> Reply:
        if isinstance(error, InductLearnError):
            raise error
        detail = failures.describe(error)
        if cause := failures.lasting_cause(error):
            raise ModelUnusable(f"{self.name}: {cause}. ({detail})") from None
        if failures.is_too_long(error):
            detail = (
                f"about {estimate_tokens(sent):,} tokens do not fit the model's context. "
                f"Lower -n, -k or --max-tokens, or shorten the input. ({detail})"
            )
        elif failures.is_passing(error):
            detail = f"no reply after {failures.ATTEMPTS} attempts. ({detail})"
        fault, wait = failures.fault(error), failures.seconds_to_wait(error, failures.ATTEMPTS)
        return Reply("", Usage(calls=1), f"{self.name}: {detail}", True, fault, wait)

    def _retries(self) -> dict[str, Any]:
        from tenacity import retry_if_exception, stop_after_attempt

        return {
            "retry": retry_if_exception(failures.is_passing),
            "stop": stop_after_attempt(failures.ATTEMPTS),
            "wait": lambda at: failures.seconds_to_wait(at.outcome.exception(), at.attempt_number),
            "before_sleep": self._explain_wait,
            "reraise": True,
        }

    def _explain_wait(self, at: "RetryCallState") -> None:
        """Without this, a provider that never replies would look like a program that hangs."""
        if time.monotonic() >= self._next_notice and (
            error := at.outcome and at.outcome.exception()
        ):
            self._next_notice = time.monotonic() + SECONDS_BETWEEN_NOTICES
            logger.info("%s: trying again. (%s)", self.name, failures.describe(error))
