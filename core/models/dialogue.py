"""A loaded client, the form that each call to it takes, and what its refusals have taught."""

from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from induct_learn.core.message import Request
from induct_learn.core.models import ollama
from induct_learn.core.models.caching import with_caching
from induct_learn.core.models.failures import Failure
from induct_learn.core.models.lessons import NO_CACHE, NO_LOGPROBS, Lessons
from induct_learn.core.models.providers import Options, traits
from induct_learn.core.models.structured import SchemaSupport

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel


class Call(NamedTuple):
    chat: "BaseChatModel"
    turns: list[Any]
    options: Options
    ways: frozenset[str]  # in which it differs from the usual call
    held: bool  # to a schema


class Known(NamedTuple):
    lessons: Lessons
    schemas: SchemaSupport
    context: ollama.Window


@cache
def learned(provider: str, name: str, cap: int, identity: str) -> Known:
    """One for the process, so that the next node or question need not find out again."""
    return Known(Lessons(name, cap), SchemaSupport(provider, name), ollama.Window())


class Dialogue:
    def __init__(self, provider: str, chat: "BaseChatModel", known: Known, ours: bool) -> None:
        """A client that is not `ours` keeps its fields as its owner set them."""
        self.chat, self._provider, self._ours = chat, provider, ours
        self._lessons, self.schemas, context = known
        self.context = context if provider == "ollama" else None

    def call(self, request: Request, turns: list[Any]) -> Call:
        ways, known = self._lessons.ways(request), traits(self._provider)
        chat = self.chat.model_copy(update=self._lessons.fields(ways)) if ways else self.chat
        held = self.schemas.options(request.schema, chat)
        options = known.every_call | held
        if NO_CACHE not in ways:
            turns, caching = with_caching(request, turns, known, chat)
            options |= caching
        weighed = request.logprobs_from == self._lessons.name and NO_LOGPROBS not in ways
        if weighed and known.gives_logprobs(chat):
            options |= {"logprobs": True}
        if self.context:
            options |= self.context.options(request, chat)
        return Call(chat, turns, options, ways, bool(held))

    def adjust(self, failure: Failure, request: Request, call: Call) -> bool:
        """Whether the next call for this request will differ in what was refused."""
        changeable = call.chat if self._ours else None
        is_refusal = failure.is_about_the_request or (
            failure.status == 403 and "logprob" in failure.text.lower()
        )
        if is_refusal and self._lessons.note_refusal(failure.text, request, call.ways, changeable):
            return True
        return call.held and self.schemas.note_refusal(request.schema, failure)
