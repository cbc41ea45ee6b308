"""A model, and one attempt at a call to it. Waiting and trying again are the Caller's."""

import asyncio
import json
import math
import os
import re
import sys
import threading
import time
from collections.abc import Callable
from decimal import Decimal
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from induct_learn.core.errors import InductLearnError, ModelUnusable, describe_error, remember_keys
from induct_learn.core.media.kinds import TOKENS_PER_SECOND, Kind, Media
from induct_learn.core.message import (
    Message,
    Reply,
    Request,
    assistant,
    clips_in,
    estimate_tokens,
    media_in,
)
from induct_learn.core.models import bodies, providers, wire
from induct_learn.core.models.parameters import Call, parameters_for
from induct_learn.core.models.replies import Failure, read_reply, truncation
from induct_learn.core.settings import DEFAULT_MODEL, Settings
from induct_learn.core.usage import NO_USAGE, Budget, Usage

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable

# Anthropic's client gives the writes by how long they last, and then no total.
CACHE_WRITES = ("cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")
# A new key or a longer timeout is how a stopped run gets fixed, so neither may start it afresh.
NOT_IN_IDENTITY = r"key$|secret|timeout|retries|headers|proxy|concurren|metadata|profile"
ENDPOINT_VARIABLE = r"(URL|BASE|HOST|ENDPOINT|VERTEXAI)$"
BELOW_EVERY_TIER = 10_000  # input tokens
QUARTER_HOUR = 900  # seconds. Some prices go by the time of day


class Model:
    """Makes calls to one model, and prices them. Its client is loaded on first use."""

    is_in_wrapper = False
    _loaded: Any = None
    _loop: asyncio.AbstractEventLoop | None = None  # that the client last ran on

    def __init__(self, choice: Any, settings: Settings) -> None:
        self._given = choice or settings.named_model or DEFAULT_MODEL
        self._settings, self._is_ours = settings, isinstance(self._given, str)
        self._wrapper: Runnable[str, Reply] | None = None
        self._inner: list[Model] = []
        if not self._is_ours:
            from induct_learn.core.models.wrappers import rewrap  # LangChain is slow to import

            self._wrapper, self._inner = rewrap(self._given, settings)
        self._choice: Any = self._inner[0]._choice if self._inner else self._given
        self.identity = cache(self._identity)
        self._loading = threading.Lock()
        self.provider, self._id = providers.identify(self._choice)
        self._traits = providers.traits(self.provider)
        path = Path(self._id)
        # The name goes into files and reports, which hold no absolute path.
        self.name = f"{self.provider}:{path.name if path.is_absolute() else self._id}"
        self.max_tokens = settings.max_tokens or self._traits.max_tokens
        self.concurrency = settings.concurrency or self._traits.concurrency
        # A chat model of the user's own keeps its own timeout.
        self.timeout = settings.timeout if self._is_ours and self.provider != "local" else math.inf
        self.suits_any_loop = self._is_ours and self.provider == "openai"

    def send(
        self, request: Request, on_send: Callable[[], object], config: Any = None, **bound: Any
    ) -> Reply:
        """Make one attempt. `on_send` is called once all is ready for the request to go."""
        call, config = None, config or _config(request)
        try:
            if self._wrapper:
                return self._wrapper.invoke(
                    request.messages[-1].text, config, request=request, on_send=on_send
                )
            call = self._prepare(request)
            on_send()
            message = call.chat.invoke(call.messages, config, **bound | call.options)
            return self._read(message, request, call)
        except Exception as error:
            return self._read_error(error, request, call)

    async def asend(
        self, request: Request, on_send: Callable[[], object], config: Any = None, **bound: Any
    ) -> Reply:
        """Make one attempt as `send` does, with the chat model's async client."""
        call, config = None, config or _config(request)
        try:
            if self._wrapper:
                text = request.messages[-1].text
                return await self._wrapper.ainvoke(text, config, request=request, on_send=on_send)
            if self._is_ours and self._loop and self._loop.is_closed():
                self._loaded = None  # its connections ended with that loop
            self._loop = asyncio.get_running_loop()
            is_slow = self._loaded is None or media_in(request.messages)
            call = (
                await asyncio.to_thread(self._prepare, request)
                if is_slow
                else self._prepare(request)
            )
            on_send()
            message = await call.chat.ainvoke(call.messages, config, **bound | call.options)
            return self._read(message, request, call)
        except Exception as error:
            return self._read_error(error, request, call)

    def body(self, request: Request) -> providers.Options:
        """Give the request as JSON for a batch service."""
        chat, messages, options, *_ = self._prepare(request)
        return bodies.request_body(self.provider, self._batchable(chat), messages, options)

    def read_body(self, body: providers.Options, request: Request, status: int = 200) -> Reply:
        """Read a batch service's response as `send` would. Raise if it cannot be converted."""
        # The request may have gone out before any fallback that has been adopted since.
        call = Call(self._chat, [], {}, set(), bool(request.schema))
        if status != 200 or body.get("error"):
            return self._read_error(bodies.ErrorBody(status, body), request, call)
        return self._read(bodies.response_message(self.provider, call.chat, body), request, call)

    def sdk_client(self) -> Any:
        """Give the vendor's own client, with this model's key and endpoint."""
        chat = self._batchable(self._chat)
        return chat.root_client if self.provider == "openai" else chat.client

    def _identity(self, cap: int | None = None) -> str:
        """Describe all that decides a reply, but for the request. It needs no key or download."""
        family = self.provider[:5].upper()  # google_genai reads GOOGLE_*, and mistralai MISTRAL_*
        endpoints = sorted(
            os.environ[name].rstrip("/")
            for name in os.environ
            if name.startswith(family) and re.search(ENDPOINT_VARIABLE, name)
            if os.environ[name] and self.provider != "local"
        )
        facts = [self.provider, _describe(self._given), endpoints, cap, self._settings.transcriber]
        return json.dumps(facts, sort_keys=True, default=_describe_field)

    def estimate(self, calls: int, input_tokens: int, output_tokens: int) -> Usage:
        """Give the usage of `calls` calls of this size each, with nothing sent."""
        cost = self._price(input_tokens=input_tokens, output_tokens=output_tokens)
        return Usage(
            calls,
            calls * input_tokens,
            calls * output_tokens,
            cost=calls * (cost or 0),
            unpriced_calls=calls * (cost is None),
        )

    def cost_range(self, messages: list[Message], budget: Budget) -> tuple[float, float]:
        """Give a call's likely cost and its worst, where there is a limit to keep."""
        if budget.max_cost is None:
            return 0, 0
        if self._inner:
            return max(model.cost_range(messages, budget) for model in self._inner)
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
        """Raise now what the first call would, such as a missing key. Nothing is sent."""
        _ = self._chat
        self.cost_range([], budget)

    def require_senses(self, kinds: set[Kind]) -> None:
        """Refuse media that the model is known not to take, if need be without loading it."""
        if "audio" in kinds and not self._settings.transcriber:
            if not self._traits.audio_formats or self._has("audio_inputs") is False:
                raise ModelUnusable(
                    f"{self.name} cannot hear audio. Name a model that can, or turn speech into "
                    'text with `transcriber="local:openai/whisper-base"` (other sounds are lost).'
                )
            self._refuse_to_drop_audio(self._chat)
        if kinds - {"audio"} and (
            not self._traits.most_images
            or (
                self._has("image_inputs") is False
                and ("image" in kinds or not self._has("pdf_inputs"))
            )
        ):
            raise ModelUnusable(f"{self.name} cannot see images or PDFs. Name a `model=` that can.")

    def fits(self, media: list[Media]) -> bool:
        """Say whether one request to this model can hold all these images and PDF pages."""
        pages, most = sum(part.pages for part in media), self._traits.most_images
        images = sum(part.kind == "image" for part in media)
        return pages <= most or (
            pages <= providers.MOST_PAGES and images <= most and bool(self._has("pdf_inputs"))
        )

    @property
    def _chat(self) -> Any:
        with self._loading:
            if self._loaded is None:
                chat = providers.connect(self._choice, self.max_tokens, self._settings.timeout)
                remember_keys(chat)
                self._parameters = parameters_for(
                    self.provider, self.name, self.max_tokens, self.identity(None)
                )
                if "genai_prices" not in sys.modules:
                    self.estimate(1, 1, 1)  # reads the price table now, off any event loop
                self._loaded = chat
            return self._loaded

    def _batchable(self, chat: Any) -> Any:
        if self._wrapper or providers.uses_responses_api(chat):
            raise ModelUnusable(
                "A model that is wrapped, or needs the Responses API, cannot use the batch service."
            )
        return chat

    def _has(self, feature: str) -> bool | None:
        """Look a feature up in the model's profile. None means that it may well have it."""
        return providers.profile(self._chat).get(feature)

    def _refuse_to_drop_audio(self, chat: object) -> None:
        if providers.uses_responses_api(chat):
            raise ModelUnusable(
                f"{self.name} is set to OpenAI's Responses API, which drops audio. "
                "Create it with use_responses_api=False."
            )

    def _prepare(self, request: Request) -> Call:
        """Load the client and convert the media, either of which may take long."""
        media = media_in(messages := request.messages)
        self.require_senses({part.kind for part in media})
        if not self.fits(media):
            raise InductLearnError(
                f"One request would hold {sum(part.pages for part in media)} images and pages, and "
                f"{self.name} takes {self._traits.most_images}. Use shorter PDFs, or fewer "
                "demonstrations with `k=`."
            )
        if media and (transcriber := self._settings.transcriber):
            messages = [wire.transcribed(message, transcriber) for message in messages]
        sent = wire.to_wire(messages, self.provider, bool(self._has("pdf_inputs")))
        call = self._parameters.call(self._chat, request, sent)
        if clips_in(messages):  # a fallback may have changed the API
            self._refuse_to_drop_audio(call.chat)
        return call

    def _read(self, message: Any, request: Request, call: Call) -> Reply:
        usage = self._usage(message, request)
        may_cut = providers.is_compatible_server(self.provider, call.chat)
        if may_cut and (problem := truncation(message, request)):
            return Reply("", usage, f"{self.name}: {problem}.", failed=True)
        reply = read_reply(message, usage, self.max_tokens)
        if call.has_schema and not reply.problem:
            self._parameters.note_reply(reply.text)
        return reply

    def _read_error(self, error: Exception, request: Request, call: Call | None) -> Reply:
        """Make a failed reply of an error, or raise if every further call would fail too."""
        if isinstance(error, InductLearnError):
            raise error
        failure, detail = Failure(error, request.messages), describe_error(error)
        fault = failure.fault
        if call and self._parameters.fall_back(failure, request, call, self._is_ours):
            fault = "adjusted"
        elif self.is_in_wrapper:  # which decides whether to try again, or another model
            raise error
        elif cause := failure.lasting_cause(self._traits):
            raise ModelUnusable(f"{self.name}: {cause}. ({detail})") from None
        elif failure.is_too_long:
            detail = (
                f"about {estimate_tokens(request.messages):,} tokens do not fit the model's "
                f"context. Lower `n=`, `k=` or `max_tokens=`, or shorten the input. ({detail})"
            )
        return Reply("", Usage(calls=1), f"{self.name}: {detail}", True, fault, failure.asked_wait)

    def _usage(self, message: Any, request: Request) -> Usage:
        if not (counts := message.usage_metadata):  # estimated, so that a limit on cost still holds
            sizes = map(estimate_tokens, (request.messages, [assistant(message.text)]))
            return self.estimate(1, *sizes)
        if counts.get("total_cost") == 0:  # LangChain marks a hit in the model's cache so
            return NO_USAGE
        taken, given = counts["input_tokens"], counts["output_tokens"]
        details = counts.get("input_token_details", {})
        # Mistral's client passes this count on only as it came.
        raw = (message.response_metadata.get("token_usage") or {}).get("prompt_tokens_details")
        cached = min(details.get("cache_read") or (raw or {}).get("cached_tokens") or 0, taken)
        written = min(sum(details.get(name) or 0 for name in CACHE_WRITES), taken - cached)
        clips = [] if self._settings.transcriber else clips_in(request.messages)
        seconds = sum(clip.seconds for clip in clips)
        # Gemini's client drops the audio count, which has a fixed rate.
        audio = min(details.get("audio") or round(seconds * TOKENS_PER_SECOND), taken)
        heard = (
            {"audio_seconds": seconds, "input_audio_seconds": seconds}
            if self.provider == "mistralai"  # which bills audio by time
            else {"input_audio_tokens": min(audio, taken - cached - written)}
        )
        cost = self._price(
            input_tokens=taken,
            output_tokens=given,
            cache_read_tokens=cached,
            cache_write_tokens=written,
            **heard,
        )
        return Usage(1, taken, given, audio, cost or 0, int(cost is None), cached)

    def _price(self, **counts: float) -> float | None:
        """Give US dollars at the price that genai-prices lists, or else at the user's, if any."""
        if self.provider == "local":
            return 0.0
        try:
            return listed_price(self._traits.priced_as or self.provider, self._id, **counts)
        except LookupError:
            if not (price := self._settings.price):
                return None
            return (counts["input_tokens"] * price[0] + counts["output_tokens"] * price[1]) / 1e6


def listed_price(
    provider: str, model: str, input_tokens: float, output_tokens: float, **others: float
) -> float:
    """Give a call's US dollars as genai-prices lists them, or raise LookupError.

    The library takes half a millisecond a call, so a short one of plain text is priced from rates.
    """
    if input_tokens > BELOW_EVERY_TIER or any(others.values()):
        return float(_calculate(provider, model, input_tokens, output_tokens, **others))
    empty, one_in, one_out = _smallest_calls(provider, model, time.time() // QUARTER_HOUR)
    return float(
        empty
        + Decimal(input_tokens) * (one_in - empty)
        + Decimal(output_tokens) * (one_out - empty)
    )


@lru_cache
def _smallest_calls(provider: str, model: str, quarter_hour: float) -> list[Decimal]:
    return [_calculate(provider, model, *size) for size in ((0, 0), (1, 0), (0, 1))]


def _calculate(provider: str, model: str, taken: float, given: float, **others: float) -> Decimal:
    from genai_prices import Usage, calc_price  # slow to import

    usage = Usage(input_tokens=taken, output_tokens=given, **others)
    return calc_price(usage, model, provider_id=provider).total_price


def _config(request: Request) -> dict[str, Any]:
    """Give a call's config. Its tag keeps the call out of a parent graph's message stream."""
    return {"tags": ["nostream"], "metadata": request.metadata}


def _describe(choice: Any) -> object:
    """Give what tells a model from any other: its name, its files or its fields."""
    if not isinstance(choice, str):
        return {
            name: value
            for name, value in vars(choice).items()
            if isinstance(value, str | int | float | list | dict) or hasattr(value, "invoke")
            if not re.search(NOT_IN_IDENTITY, name)
        }
    folder = Path(choice.removeprefix("local:")).expanduser()
    if choice.startswith("local:") and folder.is_dir():  # it may be trained again in place
        files = sorted(filter(Path.is_file, folder.iterdir()))
        return [choice, [(file.name, file.stat().st_mtime_ns) for file in files]]
    return choice


def _describe_field(value: object) -> object:
    """Describe a field that is not JSON. `bind` and `with_retry` hold their model in one."""
    kind = type(value).__name__
    return [kind, _describe(value)] if hasattr(value, "invoke") else kind
