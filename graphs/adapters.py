"""A learned prompt inside someone else's graph: as a node, as a tool, or as a template."""

import asyncio
import re
import textwrap
from collections.abc import Mapping
from typing import Annotated, Any, Unpack

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.prebuilt import InjectedState

from induct_learn.core.clip import Clip
from induct_learn.core.errors import BudgetSpent, InductLearnError, ModelUnusable, NoAnswer
from induct_learn.core.example import Example
from induct_learn.core.models.wire import to_wire
from induct_learn.core.prediction import Prediction
from induct_learn.core.settings import CallOptions, Settings
from induct_learn.nodes.inline import Inline
from induct_learn.prompts.answering import answerer
from induct_learn.prompts.describe import describe
from induct_learn.prompts.exchange import Exchange
from induct_learn.prompts.prompt import Prompt

LONGEST_DESCRIPTION = 1024  # of a tool, at some providers

Update = dict[str, list[AIMessage]]


def as_node(prompt: Prompt, **options: Unpack[CallOptions]) -> Runnable[Any, Update]:
    """A node that answers the last human message in `messages`, or raises `NoAnswer`."""
    answerer(prompt, Settings.of(**options))  # a missing model is reported now, not mid-run

    def run(state: Any) -> Update:
        text, clip = _question(state)
        return _as_update(prompt.ask(text, audio=clip, **options))

    async def arun(state: Any) -> Update:
        text, clip = await asyncio.to_thread(_question, state)  # checking a clip decodes it
        return _as_update(await prompt.aask(text, audio=clip, **options))

    return Inline(run, arun, _name_for(prompt))


def as_tool(
    prompt: Prompt,
    *,
    name: str | None = None,
    description: str | None = None,
    audio: bool | None = None,
    **options: Unpack[CallOptions],
) -> BaseTool:
    """A tool that answers one question.

    With `audio`, the default for a prompt that needs it, the user's latest clip goes with it.
    """
    answerer(prompt, Settings.of(**options))
    audio = prompt.needs_audio if audio is None else audio

    # An agent's model cannot type a clip, so that comes from the state, which the model never sees.
    def run(question: _Question, state: _AgentState = None) -> tuple[str, dict[str, Any]]:
        try:
            clip = _clip_in(_last_human(state)) if audio else None
            return _read(prompt.ask(question, audio=clip, **options))
        except InductLearnError as error:
            raise _for_the_agent(error) from None

    async def arun(question: _Question, state: _AgentState = None) -> tuple[str, dict[str, Any]]:
        try:
            clip = await asyncio.to_thread(_clip_in, _last_human(state)) if audio else None
            return _read(await prompt.aask(question, audio=clip, **options))
        except InductLearnError as error:
            raise _for_the_agent(error) from None

    hears = "It hears the user's audio by itself." if audio else ""
    form = prompt.answer_format or describe(prompt.answer)
    about = (f"Answers one question of the task: {prompt.task}.", form, hears)
    return StructuredTool.from_function(
        run,
        arun,
        name=name or _name_for(prompt),
        description=description or textwrap.shorten(" ".join(about), LONGEST_DESCRIPTION),
        response_format="content_and_artifact",
        handle_tool_error=True,
    )


def as_template(prompt: Prompt, *, embeddings: Any = None) -> ChatPromptTemplate:
    """The prompt's messages, then `question`. One for audio also takes `audio` and `mime_type`."""
    fixed = [(one["role"], _escaped(one["content"])) for one in to_wire(prompt.messages(), "")]
    clip = {"type": "audio", "base64": "{audio}", "mime_type": "{mime_type}"}
    asked: Any = [clip, {"type": "text", "text": "{question}"}]
    messages = [*fixed, ("user", asked if prompt.needs_audio else "{question}")]
    if not (prompt.examples and prompt.bank.nearest):
        return ChatPromptTemplate(messages)
    # A template's caller always calls a model, so no question is answered without one.
    exchange = Exchange(prompt.with_vote(None), embeddings)

    class WithNearest(ChatPromptTemplate):
        def format_messages(self, **given: Any) -> list[BaseMessage]:
            question = str((dict(self.partial_variables) | given)["question"])
            return convert_to_messages(to_wire(exchange.request(Example(question)).messages, ""))

        async def aformat_messages(self, **given: Any) -> list[BaseMessage]:
            return await asyncio.to_thread(self.format_messages, **given)

    return WithNearest.from_messages(messages)


_Question = Annotated[str, "The input to answer, in full and in the user's own words."]
_AgentState = Annotated[Any, InjectedState]


def _question(state: Any) -> tuple[str, Clip | None]:
    message = _last_human(state)
    if message is None:
        raise InductLearnError("There is nothing to answer. Put a human message in `messages`.")
    if other := {one["type"] for one in message.content_blocks} - {"text", "audio"}:
        raise InductLearnError(
            f"The message has a block of the type {min(other)!r}, and a prompt takes only text and "
            "audio. Leave it out, or turn it into text first."
        )
    return str(message.text), _clip_in(message)


def _last_human(state: Any) -> HumanMessage | None:
    held = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", ())
    messages = reversed(convert_to_messages(held or ()))
    return next((one for one in messages if isinstance(one, HumanMessage)), None)


def _clip_in(message: HumanMessage | None) -> Clip | None:
    """Only from base64: a message's author must not make this process open a path or a URL."""
    blocks = [one for one in message.content_blocks if one["type"] == "audio"] if message else []
    if not blocks:
        return None
    if len(blocks) > 1:
        raise InductLearnError(f"The message has {len(blocks)} clips. Send one at a time.")
    if not (data := blocks[0].get("base64")):
        raise InductLearnError("An audio block must hold `base64`, not a path, a URL or a file id.")
    return Clip.from_base64(str(data))


def _read(prediction: Prediction) -> tuple[str, dict[str, Any]]:
    if prediction.answer is None:
        raise NoAnswer(prediction.status, prediction.error)
    return prediction.answer, {"reasoning": prediction.reasoning}


def _as_update(prediction: Prediction) -> Update:
    answer, details = _read(prediction)
    return {"messages": [AIMessage(answer, response_metadata=details)]}


def _for_the_agent(error: InductLearnError) -> Exception:
    # An agent can rephrase or apologise, but it cannot mend a key or raise a limit.
    return error if isinstance(error, ModelUnusable | BudgetSpent) else ToolException(str(error))


def _name_for(prompt: Prompt) -> str:
    """Within what every provider allows a tool to be called."""
    words = re.findall(r"[a-z0-9]+", prompt.task.lower())
    return "_".join(words).lstrip("0123456789_")[:64] or "answer"


def _escaped(content: Any) -> Any:
    if isinstance(content, str):
        return content.replace("{", "{{").replace("}", "}}")
    return [{key: _escaped(value) for key, value in block.items()} for block in content]
