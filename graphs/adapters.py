"""A prompt in someone else's graph: a Runnable, router, node, tool, middleware or template."""

import asyncio
import logging
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, Unpack

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    convert_to_messages,
)
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.runnables.config import ensure_config, set_config_context
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.prebuilt import InjectedState

from induct_learn.answering.exchange import Exchange
from induct_learn.answering.prompt import Inference, Prompt, answerer, is_one_message, read_question
from induct_learn.core.answers.parsing import label_text
from induct_learn.core.calls.caller import async_twin
from induct_learn.core.errors import (
    BudgetSpent,
    InductLearnError,
    ModelUnusable,
    NoAnswer,
    listed,
    quote,
)
from induct_learn.core.example import Example, kinds_in
from induct_learn.core.files.chat import (
    ChatMessage,
    as_question,
    is_chat,
    read_message,
    split_reply,
    turns_of,
)
from induct_learn.core.files.columns import fold, folded
from induct_learn.core.media.kinds import KINDS, Kind, Media
from induct_learn.core.models.providers import pdf_block
from induct_learn.core.models.wire import to_wire
from induct_learn.core.prediction import Prediction, Value
from induct_learn.core.settings import CallOptions, Settings
from induct_learn.prompts.rendering import describe, guidance

if TYPE_CHECKING:
    from langchain.agents.middleware import AgentMiddleware

LONGEST_DESCRIPTION = 1024  # of a tool, at some providers

# LangChain's standard block for each kind, with a template's variables.
_BLOCKS: dict[Kind, dict[str, str]] = {
    "audio": {"type": "audio", "base64": "{audio}", "mime_type": "{mime_type}"},
    "image": {"type": "image", "base64": "{image}", "mime_type": "{image_mime_type}"},
    "document": pdf_block("{document}"),
}
_TAKEN = {"text", "audio", "image", "file"}  # the types of block that a question may have

# Where a state has the question, if it has neither `messages` nor the prompt's columns.
_USUAL_KEYS = ("input", "question", "text")

Out = TypeVar("Out")

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class Inline(Runnable[Any, Out]):
    """A function as a Runnable that adds no span of its own to a trace.

    LangGraph already opens a span for each node. A `RunnableLambda` in that place would open a
    second one under the same name.
    """

    run: Callable[[Any], Out]
    name: str

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Out:
        # The function finds the runtime, and its model calls find their parent span, through this.
        with set_config_context(ensure_config(config)) as context:
            return context.run(self.run, input)

    ainvoke = async_twin(invoke, calls_on_loop=True)  # type: ignore[arg-type]


def as_runnable(prompt: Prompt[Value], **options: Unpack[CallOptions]) -> Runnable[Any, Value]:
    """Make a Runnable from text, the prompt's columns or messages to the answer's value.

    It raises `NoAnswer` where there is none, so that `with_fallbacks` works.
    """
    at_once = answerer(prompt, Settings.of(**options)).model.concurrency
    runnable = _runnable(prompt, options, lambda prediction: _read(prediction)[1]["value"])
    return runnable.with_config(max_concurrency=at_once)


def as_router(
    prompt: Prompt,
    routes: Mapping[Any, str] | None = None,
    fallback: str | None = None,
    *,
    input_key: str | None = None,
    **options: Unpack[CallOptions],
) -> Runnable[Any, Any]:
    """Make a path for `add_conditional_edges`: the label, or the node that `routes` names for it.

    A doubtful or missing answer goes to `fallback`. With none, a missing one raises `NoAnswer`.
    """
    nodes = {label: label for label in prompt.labels}
    named = {label_text(label): node for label, node in (routes or {}).items()}
    if nodes and (unknown := [label for label in named if label not in nodes]):
        raise InductLearnError(
            f"`routes` names {listed(unknown, 'and')}, but the prompt's labels are "
            f"{listed(nodes, 'and')}. Map one of those to each node."
        )
    if not (nodes := nodes | named):
        raise InductLearnError(
            "This prompt has no list of labels to route by. Learn it with `labels=`, or give "
            "`routes` a node for each answer."
        )

    def choose(prediction: Prediction) -> str | list[str]:
        labels = prompt.answer.classes(prediction.answer) if prediction.answer else []
        has_route = labels and nodes.keys() >= set(labels)
        if fallback and (prediction.needs_review or not has_route):
            return fallback
        answer = quote(_read(prediction)[0])
        if not has_route:
            raise NoAnswer("unanswered", f"{answer} has no route, and there is no `fallback`")
        if prediction.needs_review:
            logger.warning("Routed by the doubtful answer %s, as there is no `fallback`.", answer)
        chosen = list(dict.fromkeys(map(nodes.__getitem__, labels)))
        return chosen if prompt.answer.type == "labels" else chosen[0]

    class Router(RunnableLambda[Any, Any]):
        def __call__(self, state: Any) -> Any:
            return self.invoke(state)

    # LangGraph draws the edges that this annotation lists, and checks that each leads to a node.
    Router.__call__.__annotations__["return"] = Literal[*filter(None, [*nodes.values(), fallback])]
    route = _runnable(prompt, options, choose, input_key)
    return Router(route.run, async_twin(route.run, calls_on_loop=True), f"route_{route.name}")


def as_node(
    prompt: Prompt,
    input_key: str | None = None,
    output_key: str | None = None,
    **options: Unpack[CallOptions],
) -> Runnable[Any, dict[str, Any]]:
    """Make a node that answers `messages` with a message, or raises `NoAnswer`.

    With `input_key` it reads that key of the state, and with `output_key` writes the value there.
    """

    def update(prediction: Prediction) -> dict[str, Any]:
        message = as_message(prediction)
        if output_key in (None, "messages"):
            return {"messages": [message]}
        return {output_key: prediction.value}

    return _runnable(prompt, options, update, input_key)


def _runnable(
    prompt: Prompt,
    options: CallOptions,
    finish: Callable[[Prediction], Out],
    input_key: str | None = None,
) -> Inline[Out]:
    """Make the Runnable that every adapter is: it reads a question, asks it, and `finish`es."""
    inference = Inference(prompt, Settings.of(**options))  # a missing model is reported now

    def run(given: Any) -> Out:
        if input_key is not None:
            given = _fields(given, [input_key]).get(fold(input_key))
            if given in (None, []):
                raise InductLearnError(
                    f"The state has nothing under {quote(input_key)}. Check `input_key=`."
                )
            # Such a value is one cell of a row. As a whole state, a list would be read as messages.
            if isinstance(given, list | int | float) and not is_chat(given):
                given = {"input": given}
        return finish(*inference.batch([question_in(prompt, given)]))

    return Inline(run, _name_for(prompt))


def as_tool(
    prompt: Prompt,
    *,
    name: str | None = None,
    description: str | None = None,
    audio: bool | None = None,
    image: bool | None = None,
    document: bool | None = None,
    **options: Unpack[CallOptions],
) -> BaseTool:
    """Make a tool that answers one question.

    With `audio`, `image` or `document`, each the default for a prompt learned from such media, the
    one in the user's latest message goes with the question.
    """
    runnable = _runnable(prompt, options, _read)
    wanted: dict[Kind, bool | None] = {"audio": audio, "image": image, "document": document}
    # One that was learned from photos and PDFs alike needs neither, but must be shown both.
    usual = prompt.needs or (list(KINDS) if _is_for_media(prompt) else [])
    kinds = [kind for kind, on in wanted.items() if (kind in usual if on is None else on)]

    # An agent's model cannot type media, so that comes from the state, which the model never sees.
    def run(
        question: Annotated[str, "The input to answer, in full and in the user's own words."],
        state: Annotated[Any, InjectedState] = None,
    ) -> tuple[str, dict[str, Any]]:
        try:
            messages = _messages_in(_fields(state, ["messages"]).get("messages", ()))
            text = _text_of(prompt, messages) if prompt.conversation and messages else question
            return runnable.run(Example(text).with_media(_media_in(_blocks(messages), kinds)))
        except (ModelUnusable, BudgetSpent):
            raise
        except InductLearnError as error:
            # The agent can rephrase or apologise, but not fix a key or a limit.
            raise ToolException(str(error)) from None

    takes = f"It takes the user's {' and '.join(kinds)} by itself." if kinds else ""
    form = prompt.answer_format or describe(prompt.answer)
    about = (f"Answers one question of the task: {prompt.task}.", form, takes)
    return StructuredTool.from_function(
        run,
        async_twin(run, calls_on_loop=True),
        name=name or _name_for(prompt),
        description=description or textwrap.shorten(" ".join(about), LONGEST_DESCRIPTION),
        response_format="content_and_artifact",
        handle_tool_error=True,
    )


def as_middleware(prompt: Prompt, *, embeddings: Any = None) -> "AgentMiddleware[Any, Any, Any]":
    """Make middleware that adds the instruction, rules and nearest examples to the system message.

    It calls no model, and leaves the agent's state as it is.
    """
    # Both are slow to import.
    from langchain.agents.middleware import AgentMiddleware, ModelRequest

    from induct_learn.answering.bank import Bank

    bank = prompt.shows_nearest and Bank(prompt, embeddings)

    def guided(request: ModelRequest) -> ModelRequest:
        question = bank and _text_of(prompt, _messages_in(request.messages))
        nearest = bank.search([Example(question)])[0].shown if bank and question else ()
        added = guidance(prompt, nearest)
        own = request.system_message or SystemMessage("")
        content = (
            f"{own.content}\n\n{added}".lstrip()
            if isinstance(own.content, str)
            else [*own.content, {"type": "text", "text": added}]  # a block may mark a cache
        )
        return request.override(system_message=own.model_copy(update={"content": content}))

    class Guidance(AgentMiddleware):
        name = _name_for(prompt)  # an agent refuses two of one name

        def wrap_model_call(self, request: ModelRequest, handler: Any) -> Any:
            return handler(guided(request))

        async def awrap_model_call(self, request: ModelRequest, handler: Any) -> Any:
            return await handler(await asyncio.to_thread(guided, request))

    return Guidance()


def as_template(prompt: Prompt, *, embeddings: Any = None) -> ChatPromptTemplate:
    """Make a template of the prompt's messages, then `question` and any media in base64."""
    if _is_for_media(prompt) and not prompt.needs:
        raise InductLearnError(
            "This prompt's questions differ in their media, which a template's fixed variables "
            "would drop. Use as_node or as_tool."
        )
    turns = to_wire(prompt.messages(), "", pdf=True)
    fixed = [(turn["role"], _escaped(turn["content"])) for turn in turns]
    asked: Any = [*(_BLOCKS[kind] for kind in prompt.needs), {"type": "text", "text": "{question}"}]
    messages = [*fixed, ("user", asked if prompt.needs else "{question}")]
    if not prompt.shows_nearest:
        return (_Template if prompt.needs else ChatPromptTemplate).from_messages(messages)
    # A template's caller always calls a model, so no question is answered without one.
    exchange = Exchange(prompt, embeddings, always_ask=True)

    class WithNearest(_Template):
        def format_messages(self, **given: Any) -> list[BaseMessage]:
            question = str((dict(self.partial_variables) | given)["question"])
            [request] = exchange.requests([exchange.check(Example(question))])
            return convert_to_messages(to_wire(request.messages, ""))

    return WithNearest.from_messages(messages)


class _Template(ChatPromptTemplate):
    """Removes the metadata of the media that it is given, which may change its format."""

    def format_messages(self, **given: Any) -> list[BaseMessage]:
        for kind in KINDS.keys() & given.keys():
            media = KINDS[kind].from_base64(given[kind])
            given[kind] = media.to_base64()
            given[_BLOCKS[kind]["mime_type"].strip("{}")] = f"{kind}/{media.format}"
        return super().format_messages(**given)

    async def aformat_messages(self, **given: Any) -> list[BaseMessage]:
        return await asyncio.to_thread(self.format_messages, **given)

    @classmethod
    def lc_id(cls) -> list[str]:
        """It is pushed as a plain template, which any program can pull."""
        return ChatPromptTemplate.lc_id()


def _is_for_media(prompt: Prompt) -> bool:
    return prompt.method == "audio-induct" or bool(kinds_in(prompt.demonstrations))


def question_in(prompt: Prompt, given: Any) -> Example:
    """Read the question in text, in messages, or in a state with those or the prompt's columns."""
    if isinstance(given, str | Example):
        return read_question(prompt, given)
    if not (isinstance(given, list | tuple) or is_one_message(prompt, given)):
        columns = prompt.input_columns
        fields = _fields(given, ["messages", *columns, *_USUAL_KEYS, *KINDS])
        has_columns = columns and folded(columns) <= fields.keys()
        if "messages" not in fields or (has_columns and columns[1:]):
            wanted = folded([*(columns if has_columns else _USUAL_KEYS), *KINDS])
            if own := {name: fields[name] for name in fields if name in wanted}:
                return read_question(prompt, own)
        given = fields.get("messages", ())
    messages = _messages_in(given)
    if not _last_human(messages):
        raise InductLearnError(
            "There is nothing to answer. Put a human message in `messages`, or the question under "
            f"{listed(prompt.input_columns or ['input'], 'and')}, or name its `input_key=`."
        )
    blocks = _blocks(messages)
    if other := {block["type"] for block in blocks} - _TAKEN:
        raise InductLearnError(
            f"The message has a block of the type {min(other)!r}, and a prompt takes only text, "
            "audio, an image and a PDF. Leave it out, or turn it into text first."
        )
    question = Example(_text_of(prompt, messages)).with_media(_media_in(blocks, KINDS))
    return read_question(prompt, question)


def _fields(state: Any, names: list[str]) -> dict[str, Any]:
    """Give a dict's items or an object's named attributes, under their folded names."""
    if not isinstance(state, Mapping):
        state = {name: getattr(state, name) for name in names if hasattr(state, name)}
    return {fold(str(name)): value for name, value in state.items()}


def _messages_in(given: Any) -> list[ChatMessage]:
    """Read whatever LangGraph's `add_messages` takes."""
    items = given if isinstance(given, list | tuple) and not read_message(given) else [given]
    read = (read_message(item) or read_message(*convert_to_messages([item])) for item in items)
    return list(filter(None, read))


def _last_human(messages: list[ChatMessage]) -> list[ChatMessage]:
    return [message for message in messages if message.role == "user"][-1:]


def _text_of(prompt: Prompt, messages: list[ChatMessage]) -> str:
    """Write the whole conversation if the prompt reads those, or else the last human message."""
    asked = split_reply(messages)[0] if prompt.conversation else _last_human(messages)
    return as_question(turns_of(asked, "The message"))


def _blocks(messages: list[ChatMessage]) -> list[Any]:
    """Give the last human message's content as LangChain's standard blocks."""
    last = _last_human(messages)
    return HumanMessage(last[0].blocks).content_blocks if last else []


def _media_in(blocks: list[Any], kinds: Iterable[Kind]) -> Iterator[Media]:
    """Take media only from base64: a message must not make this process open a path or a URL."""
    for kind in kinds:
        media, type = KINDS[kind], _BLOCKS[kind]["type"]
        given = [block.get("base64") for block in blocks if block["type"] == type]
        if len(given) > 1:
            raise InductLearnError(
                f"The message has {len(given)} {media.noun}s. Send one at a time."
            )
        if not all(given):
            raise InductLearnError(
                f"The {type} block must hold `base64`, not a path, a URL or a file id."
            )
        yield from map(media.from_base64, given)


def _read(prediction: Prediction) -> tuple[str, dict[str, Any]]:
    if prediction.answer is None:
        raise NoAnswer(prediction.status, prediction.error)
    details = ("value", "reasoning", "confidence", "needs_review", "run_id")
    return prediction.answer, {name: getattr(prediction, name) for name in details}


def as_message(prediction: Prediction) -> AIMessage:
    """Give the answer as a message, with its details as metadata, or raise `NoAnswer`."""
    answer, details = _read(prediction)
    return AIMessage(answer, response_metadata=details)


def _name_for(prompt: Prompt) -> str:
    """Name the node or tool after its task, within what every provider allows."""
    words = re.findall(r"[a-z0-9]+", prompt.task.lower())
    return "_".join(words).lstrip("0123456789_")[:64] or "answer"


def _escaped(content: Any) -> Any:
    if isinstance(content, str):
        return content.replace("{", "{{").replace("}", "}}")
    return [{key: _escaped(value) for key, value in block.items()} for block in content]
