"""A model, and one attempt at a call to it. Waiting and trying again are the Caller's."""

import asyncio
import json
import threading
from typing import TYPE_CHECKING, Any

from induct_learn.core.errors import InductLearnError, ModelUnusable
from induct_learn.core.message import AUDIO_TOKENS_PER_SECOND, Message, clips_in, estimate_tokens
from induct_learn.core.models import failures, providers, wire
from induct_learn.core.models.bodies import Body, ErrorBody, bodies_of
from induct_learn.core.models.endings import read_ending
from induct_learn.core.models.identity import identity, wrapped
from induct_learn.core.models.prices import price
from induct_learn.core.models.structured import schema_support
from induct_learn.core.models.transcriber import transcribed
from induct_learn.core.request import Reply, Request
from induct_learn.core.secrets import describe_error, remember_keys
from induct_learn.core.settings import DEFAULT_MODEL, Settings
from induct_learn.core.usage import Budget, Usage

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.runnables import RunnableConfig

HOSTED_MAX_TOKENS = 8192  # hidden reasoning counts against the cap
LOCAL_MAX_TOKENS = 1024
HOSTED_CONCURRENCY = 8
LOCAL_CONCURRENCY = 16

# The tag keeps our calls out of a parent graph's message stream.
_CONFIG: "RunnableConfig" = {"tags": ["nostream"]}

Turns = list[dict[str, Any]]


class Model:
    """Making one is free: its client is loaded on first use."""

    def __init__(self, choice: Any, settings: Settings) -> None:
        self._choice = choice or settings.named_model or DEFAULT_MODEL
        self._settings = settings
        self._chat: BaseChatModel | None = None
        self._loading = threading.Lock()
        self.provider, self._model_id = providers.identify(self._choice)
        self.name = providers.public_name(self.provider, self._model_id)
        local = self.provider == "local"
        self.max_tokens = settings.max_tokens or (LOCAL_MAX_TOKENS if local else HOSTED_MAX_TOKENS)
        self.concurrency = settings.concurrency or (
            LOCAL_CONCURRENCY if local else HOSTED_CONCURRENCY
        )
        # A chat model of the user's own keeps its own timeout.
        self.timeout = None if local or not isinstance(self._choice, str) else settings.timeout

    def identity(self, cap: int | None = None) -> str:
        """All that decides a reply, but for the request."""
        facts = [*identity(self._choice, self.provider), cap, self._settings.transcriber]
        return json.dumps(facts, sort_keys=True, default=wrapped)

    def prepare(self, request: Request) -> Turns:
        """Loads the client and converts the media, either of which may take long."""
        messages = request.messages
        if clips_in(messages):
            self.require_hearing()
            if transcriber := self._settings.transcriber:
                messages = transcribed(messages, transcriber)
        self._load()
        return wire.to_wire(messages, self.provider)

    async def aprepare(self, request: Request) -> Turns:
        if self._chat is None or clips_in(request.messages):
            return await asyncio.to_thread(self.prepare, request)
        return self.prepare(request)

    def send(self, request: Request, turns: Turns) -> Reply:
        chat = self._load()
        options = self._schemas.options(request.schema, chat)
        try:
            return self._read(chat.invoke(turns, _CONFIG, **options), request, bool(options))
        except Exception as error:
            return self._failure(error, request, bool(options))

    async def asend(self, request: Request, turns: Turns) -> Reply:
        chat = self._load()
        options = self._schemas.options(request.schema, chat)
        try:
            return self._read(await chat.ainvoke(turns, _CONFIG, **options), request, bool(options))
        except Exception as error:
            return self._failure(error, request, bool(options))

    def body(self, request: Request) -> Body:
        """The JSON that `send` would post."""
        turns, chat = self.prepare(request), self._load()
        options = self._schemas.options(request.schema, chat)
        return bodies_of(self.provider, chat).request(turns, options)

    def read_body(self, body: Body, request: Request, status: int = 200) -> Reply:
        """What `send` would make of this response, or raise."""
        bodies = bodies_of(self.provider, chat := self._load())
        held = bool(self._schemas.options(request.schema, chat))
        try:
            if status != 200:
                raise ErrorBody(status, body)
            return self._read(bodies.message(body), request, held)
        except Exception as error:
            return self._failure(error, request, held)

    def sdk_client(self) -> Any:
        """The vendor's own client, with this model's key and endpoint."""
        return bodies_of(self.provider, self._load()).sdk_client

    def estimate(self, calls: int, input_tokens: int, output_tokens: int) -> Usage:
        """The usage of `calls` calls of this size each, with nothing sent."""
        cost = price(
            self.provider, self._model_id, input_tokens, output_tokens, self._settings.price
        )
        return Usage(
            calls=calls,
            input_tokens=calls * input_tokens,
            output_tokens=calls * output_tokens,
            cost=calls * (cost or 0),
            unpriced_calls=calls if cost is None else 0,
        )

    def cost_range(self, messages: list[Message], budget: Budget) -> tuple[float, float]:
        """What a call is likely to cost and may cost at worst, where there is a limit to keep."""
        if budget.max_cost is None:
            return 0, 0
        tokens = estimate_tokens(messages)
        likely = self.estimate(1, tokens, budget.longest_reply)
        if likely.unpriced_calls:
            raise ModelUnusable(
                f"The price of {self.name} is not known, so `max_cost=` cannot be kept. "
                "Give its `price=` in US dollars per million tokens in and out, such as 0.1,0.5, "
                "or use `max_calls=` instead."
            )
        return likely.cost, self.estimate(1, tokens, self.max_tokens).cost

    def require_usable(self, budget: Budget) -> None:
        """Raises now what the first call would, such as a missing key. Nothing is sent."""
        self._load()
        self.cost_range([], budget)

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
                remember_keys(chat)
                self._schemas = schema_support(self.provider, self.name, self.identity())
                self.estimate(1, 1, 1)  # reads the price table now, off any event loop
                self._chat = chat
            return self._chat

    def _read(self, message: "AIMessage", request: Request, held: bool) -> Reply:
        reply = read_ending(message, self._usage(message, request.messages), self.max_tokens)
        if held and not reply.problem:
            self._schemas.note_reply(reply.text)
        return reply

    def _usage(self, message: "AIMessage", sent: list[Message]) -> Usage:
        counts = message.usage_metadata
        if counts is None:  # estimated, so that a limit on cost still holds
            return self.estimate(1, estimate_tokens(sent), len(message.text) // 4)
        details = counts.get("input_token_details", {})
        seconds = 0 if self._settings.transcriber else sum(clip.seconds for clip in clips_in(sent))
        # Gemini's client drops the audio count, which has a fixed rate.
        audio = details.get("audio") or round(seconds * AUDIO_TOKENS_PER_SECOND)
        audio = min(audio, counts["input_tokens"])
        cached = details.get("cache_read") or 0
        cost = price(
            self.provider,
            self._model_id,
            counts["input_tokens"],
            counts["output_tokens"],
            self._settings.price,
            cached_tokens=cached,
            audio_tokens=audio,
            audio_seconds=seconds,
        )
        tokens = counts["input_tokens"], counts["output_tokens"], audio
        return Usage(1, *tokens, cost or 0, int(cost is None), cached)

    def _failure(self, error: Exception, request: Request, held: bool) -> Reply:
        if isinstance(error, InductLearnError):
            raise error
        detail, fault = describe_error(error), failures.fault(error)
        if cause := failures.lasting_cause(error):
            raise ModelUnusable(f"{self.name}: {cause}. ({detail})") from None
        if failures.is_too_long(error):
            detail = (
                f"about {estimate_tokens(request.messages):,} tokens do not fit the model's "
                f"context. Lower `n=`, `k=` or `max_tokens=`, or shorten the input. ({detail})"
            )
        elif held and self._schemas.note_refusal(request.schema, detail):
            fault = "adjusted"
        wait = failures.asked_wait(error)
        return Reply("", Usage(calls=1), f"{self.name}: {detail}", True, fault, wait)
