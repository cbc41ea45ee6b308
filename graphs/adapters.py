"""A learned prompt inside someone else's graph: as a node, a tool or a template."""

import asyncio
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, Unpack

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.prebuilt import InjectedState

from induct_learn.answering.exchange import Exchange
from induct_learn.answering.inference import answerer
from induct_learn.answering.prompt import Prompt
from induct_learn.core.errors import BudgetSpent, InductLearnError, ModelUnusable, NoAnswer
from induct_learn.core.example import Example, kinds_in
from induct_learn.core.media.kinds import KINDS, Kind
from induct_learn.core.models.providers import pdf_block
from induct_learn.core.models.wire import to_wire
from induct_learn.core.prediction import Prediction
from induct_learn.core.settings import CallOptions, Settings
from induct_learn.graphs.inline import Inline
from induct_learn.prompts.rendering import describe

LONGEST_DESCRIPTION = 1024  # of a tool, at some providers

# LangChain's standard block for each kind, with a template's variables.
_BLOCKS: dict[Kind, dict[str, str]] = {
    "audio": {"type": "audio", "base64": "{audio}", "mime_type": "{mime_type}"},
    "image": {"type": "image", "base64": "{image}", "mime_type": "{image_mime_type}"},
    "document": pdf_block("{document}"),
}
_TAKEN = {"text", *(block["type"] for block in _BLOCKS.values())}

Update = dict[str, list[AIMessage]]
_Question = Annotated[str, "The input to answer, in full and in the user's own words."]
_AgentState = Annotated[Any, InjectedState]


def as_node(prompt: Prompt, **options: Unpack[CallOptions]) -> Runnable[Any, Update]:
    """Make a node that answers the last human message in `messages`, or raises `NoAnswer`."""
    answerer(prompt, Settings.of(**options))  # a missing model is reported now, not mid-run

    def run(state: Any) -> Update:
        text, media = _question(state)
        return _as_update(prompt.ask(text, **media, **options))

    async def arun(state: Any) -> Update:
        text, media = await asyncio.to_thread(_question, state)  # checking media decodes it
        return _as_update(await prompt.aask(text, **media, **options))

    return Inline(run, arun, _name_for(prompt))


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
    answerer(prompt, Settings.of(**options))
    wanted: dict[Kind, bool | None] = {"audio": audio, "image": image, "document": document}
    # One that was learned from photos and PDFs alike needs neither, but must be shown both.
    usual = prompt.needs or (list(KINDS) if _is_for_media(prompt) else [])
    kinds = [kind for kind, on in wanted.items() if (kind in usual if on is None else on)]

    # An agent's model cannot type media, so that comes from the state, which the model never sees.
    def run(question: _Question, state: _AgentState = None) -> tuple[str, dict[str, Any]]:
        with _for_the_agent():
            return _read(prompt.ask(question, **_media_in(_last_human(state), kinds), **options))

    async def arun(question: _Question, state: _AgentState = None) -> tuple[str, dict[str, Any]]:
        with _for_the_agent():
            media = await asyncio.to_thread(_media_in, _last_human(state), kinds)
            return _read(await prompt.aask(question, **media, **options))

    takes = f"It takes the user's {' and '.join(kinds)} by itself." if kinds else ""
    form = prompt.answer_format or describe(prompt.answer)
    about = (f"Answers one question of the task: {prompt.task}.", form, takes)
    return StructuredTool.from_function(
        run,
        arun,
        name=name or _name_for(prompt),
        description=description or textwrap.shorten(" ".join(about), LONGEST_DESCRIPTION),
        response_format="content_and_artifact",
        handle_tool_error=True,
    )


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


def _question(state: Any) -> tuple[str, dict[str, Any]]:
    message = _last_human(state)
    if message is None:
        raise InductLearnError("There is nothing to answer. Put a human message in `messages`.")
    if other := {block["type"] for block in message.content_blocks} - _TAKEN:
        raise InductLearnError(
            f"The message has a block of the type {min(other)!r}, and a prompt takes only text, "
            "audio, an image and a PDF. Leave it out, or turn it into text first."
        )
    return str(message.text), _media_in(message, KINDS)


def _last_human(state: Any) -> HumanMessage | None:
    held = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", ())
    messages = reversed(convert_to_messages(held or ()))
    return next((message for message in messages if isinstance(message, HumanMessage)), None)


def _media_in(message: HumanMessage | None, kinds: Iterable[Kind]) -> dict[str, Any]:
    """Take media only from base64: a message must not make this process open a path or a URL."""
    blocks, found = message.content_blocks if message else [], dict[str, Any]()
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
        found[kind] = media.from_base64(str(given[0])) if given else None
    return found


def _read(prediction: Prediction) -> tuple[str, dict[str, Any]]:
    if prediction.answer is None:
        raise NoAnswer(prediction.status, prediction.error)
    details = ("value", "reasoning", "confidence", "needs_review")
    return prediction.answer, {name: getattr(prediction, name) for name in details}


def _as_update(prediction: Prediction) -> Update:
    answer, details = _read(prediction)
    return {"messages": [AIMessage(answer, response_metadata=details)]}


@contextmanager
def _for_the_agent() -> Iterator[None]:
    """Hand an error to the agent, which can rephrase or apologise, but not fix a key or a limit."""
    try:
        yield
    except (ModelUnusable, BudgetSpent):
        raise
    except InductLearnError as error:
        raise ToolException(str(error)) from None


def _name_for(prompt: Prompt) -> str:
    """Name the node or tool after its task, within what every provider allows."""
    words = re.findall(r"[a-z0-9]+", prompt.task.lower())
    return "_".join(words).lstrip("0123456789_")[:64] or "answer"


def _escaped(content: Any) -> Any:
    if isinstance(content, str):
        return content.replace("{", "{{").replace("}", "}}")
    return [{key: _escaped(value) for key, value in block.items()} for block in content]
