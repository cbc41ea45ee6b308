"""A model, and one attempt at a call to it. Waiting and trying again are the Caller's."""

import asyncio
import json
import threading
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from induct_learn.core.errors import InductLearnError, ModelUnusable, describe_error, remember_keys
from induct_learn.core.media.base import Kind, Media
from induct_learn.core.message import Message, Reply, Request, clips_in, estimate_tokens, media_in
from induct_learn.core.models import clients, ollama, providers, wire
from induct_learn.core.models.bodies import Body, ErrorBody, bodies_of
from induct_learn.core.models.dialogue import Call, Dialogue, learned
from induct_learn.core.models.endings import read_ending
from induct_learn.core.models.failures import Failure
from induct_learn.core.models.identity import identity, wrapped
from induct_learn.core.models.prices import Meter
from induct_learn.core.models.transcriber import transcribed
from induct_learn.core.settings import DEFAULT_MODEL, Settings
from induct_learn.core.usage import Budget, Usage

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage
    from langchain_core.runnables import RunnableConfig

HOSTED_MAX_TOKENS = 8192  # hidden reasoning counts against the cap
LOCAL_MAX_TOKENS = 1024
HOSTED_CONCURRENCY = 8
LOCAL_CONCURRENCY = 32

# The tag keeps our calls out of a parent graph's message stream.
_CONFIG: "RunnableConfig" = {"tags": ["nostream"]}

Turns = list[dict[str, Any]]


class Model:
    """Making one is free: its client is loaded on first use."""

    def __init__(self, choice: Any, settings: Settings) -> None:
        self._choice = choice or settings.named_model or DEFAULT_MODEL
        self._settings = settings
        self._dialogue: Dialogue | None = None
        self._loading = threading.Lock()
        self.provider, model_id = providers.identify(self._choice)
        self.name = providers.public_name(self.provider, model_id)
        self._traits = providers.traits(self.provider)
        self._meter = Meter(self.provider, model_id, settings.price)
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
        media = media_in(messages := request.messages)
        self.require_senses(kinds := {part.kind for part in media})
        if not self.fits(media):
            raise InductLearnError(
                f"One request would hold {sum(part.pages for part in media)} images and pages, and "
                f"{self.name} takes {self._traits.most_images}. Use shorter PDFs, or fewer "
                "demonstrations with `k=`."
            )
        if "audio" in kinds and (transcriber := self._settings.transcriber):
            messages = transcribed(messages, transcriber)
        return wire.to_wire(messages, self.provider, self._takes_pdf)

    async def aprepare(self, request: Request) -> Turns:
        if self._dialogue is None or media_in(request.messages):
            return await asyncio.to_thread(self.prepare, request)
        return self.prepare(request)

    def send(self, request: Request, turns: Turns) -> Reply:
        dialogue, call = self._load(), None
        try:
            if dialogue.context and dialogue.context.must_ask(request):
                dialogue.context.ask(dialogue.chat)
            call = self._call(request, turns)
            return self._read(call.chat.invoke(call.turns, _CONFIG, **call.options), request, call)
        except Exception as error:
            return self._failure(error, request, call)

    async def asend(self, request: Request, turns: Turns) -> Reply:
        dialogue, call = self._load(), None
        try:
            if dialogue.context and dialogue.context.must_ask(request):
                await asyncio.to_thread(dialogue.context.ask, dialogue.chat)
            call = self._call(request, turns)
            message = await call.chat.ainvoke(call.turns, _CONFIG, **call.options)
            return self._read(message, request, call)
        except Exception as error:
            return self._failure(error, request, call)

    def body(self, request: Request) -> Body:
        """The request as JSON for a batch service."""
        call = self._call(request, self.prepare(request))
        return bodies_of(self.provider, call.chat).request(call.turns, call.options)

    def read_body(self, body: Body, request: Request, status: int = 200) -> Reply:
        """What `send` would make of this response. It raises if the client cannot convert it."""
        # The request may have gone out before any lesson that has been learned since.
        call = Call(self._load().chat, [], {}, frozenset(), held=bool(request.schema))
        if status != 200 or body.get("error"):
            return self._failure(ErrorBody(status, body), request, call)
        return self._read(bodies_of(self.provider, call.chat).message(body), request, call)

    def sdk_client(self) -> Any:
        """The vendor's own client, with this model's key and endpoint."""
        return bodies_of(self.provider, self._load().chat).sdk_client

    def estimate(self, calls: int, input_tokens: int, output_tokens: int) -> Usage:
        """The usage of `calls` calls of this size each, with nothing sent."""
        return self._meter.estimate(calls, input_tokens, output_tokens)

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

    def require_senses(self, kinds: Collection[Kind]) -> None:
        """Refuses media that the model is known not to take, if need be without loading it."""
        if "audio" in kinds and not self._settings.transcriber:
            if not self._traits.audio_formats or self._has("audio_inputs") is False:
                raise ModelUnusable(
                    f"{self.name} cannot hear audio. Name a model that can, or turn speech into "
                    'text with `transcriber="local:openai/whisper-base"` (other sounds are lost).'
                )
            self._refuse_to_drop_audio(self._load().chat)
        if ("image" in kinds or "document" in kinds) and (
            not self._traits.most_images
            or (self._has("image_inputs") is False and ("image" in kinds or not self._takes_pdf))
        ):
            raise ModelUnusable(f"{self.name} cannot see images or PDFs. Name a `model=` that can.")

    def fits(self, media: list[Media]) -> bool:
        """Whether one request to this model can hold all these images and PDF pages."""
        pages, most = sum(part.pages for part in media), self._traits.most_images
        images = sum(part.kind == "image" for part in media)
        return pages <= most or (
            pages <= providers.MOST_PAGES and images <= most and self._takes_pdf
        )

    @property
    def _takes_pdf(self) -> bool:
        """Only where that is known: every model that sees can take the pages as images."""
        return self._has("pdf_inputs") is True

    def _has(self, feature: str) -> object:
        """None where the model has no profile, and so may well have the feature."""
        return (getattr(self._load().chat, "profile", None) or {}).get(feature)

    def _refuse_to_drop_audio(self, chat: object) -> None:
        if providers.uses_responses_api(chat):
            raise ModelUnusable(
                f"{self.name} is set to OpenAI's Responses API, which drops audio. "
                "Create it with use_responses_api=False."
            )

    def _load(self) -> Dialogue:
        with self._loading:
            if self._dialogue is None:
                chat = clients.connect(self._choice, self.max_tokens, self._settings.timeout)
                remember_keys(chat)
                known = learned(self.provider, self.name, self.max_tokens, self.identity())
                self.estimate(1, 1, 1)  # reads the price table now, off any event loop
                self._may_cut = clients.is_compatible_server(self.provider, chat)
                self._dialogue = Dialogue(self.provider, chat, known, isinstance(self._choice, str))
            return self._dialogue

    def _call(self, request: Request, turns: Turns) -> Call:
        call = self._load().call(request, turns)
        if call.ways and self._audio_seconds(request):  # it may now go where audio is dropped
            self._refuse_to_drop_audio(call.chat)
        return call

    def _audio_seconds(self, request: Request) -> float:
        clips = () if self._settings.transcriber else clips_in(request.messages)
        return sum(clip.seconds for clip in clips)

    def _read(self, message: "AIMessage", request: Request, call: Call) -> Reply:
        # With no counts it is estimated, so that a limit on cost still holds.
        usage = self._meter.read(message, self._audio_seconds(request)) or self.estimate(
            1, estimate_tokens(request.messages), len(message.text) // 4
        )
        if self._may_cut and (doubt := ollama.doubt(message, request)):
            return Reply("", usage, f"{self.name}: {doubt}.", failed=True)
        reply = read_ending(message, usage, self.max_tokens)
        if call.held and not reply.problem:
            self._load().schemas.note_reply(reply.text)
        return reply

    def _failure(self, error: Exception, request: Request, call: Call | None) -> Reply:
        if isinstance(error, InductLearnError):
            raise error
        failure, detail = Failure(error, request.messages), describe_error(error)
        fault = failure.fault
        if call and self._load().adjust(failure, request, call):
            fault = "adjusted"
        elif cause := failure.lasting_cause(self._traits):
            raise ModelUnusable(f"{self.name}: {cause}. ({detail})") from None
        elif failure.is_too_long:
            detail = (
                f"about {estimate_tokens(request.messages):,} tokens do not fit the model's "
                f"context. Lower `n=`, `k=` or `max_tokens=`, or shorten the input. ({detail})"
            )
        return Reply("", Usage(calls=1), f"{self.name}: {detail}", True, fault, failure.asked_wait)
