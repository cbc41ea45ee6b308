"""Prompts, agents and parent graphs to put a prompt into."""

import json
from typing import TypedDict

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from loopback import Response
from manual import ROOT
from scripted import TASK

from induct_learn import Clip, Prompt

PROMPT = Prompt(task=TASK, answer_style="line", reply_format='End with "Final answer: TEAM".')
LISTENER = Prompt(task="voice commands", needs_audio=True)
HEARING = "openai:gpt-6.3-astra"
CLIP_PATH = ROOT / "examples/voice/new.mp3"
CLIP = Clip.open(CLIP_PATH).to_base64()
AUDIO = {"type": "audio", "base64": CLIP, "mime_type": "audio/mp3"}


def chat(node):
    return StateGraph(MessagesState).add_node("route", node).add_edge(START, "route").compile()


def with_an_agent(inner):
    """The agent's model calls its tool with the user's text, then repeats the result."""

    def respond(request):
        if "tools" not in request.body:
            return inner(request)
        last = request.body["messages"][-1]
        if last["role"] == "tool":
            return f"Result: {last['content']}"
        text = last["content"] if isinstance(last["content"], str) else ""
        name = request.body["tools"][0]["function"]["name"]
        call = {"name": name, "arguments": json.dumps({"question": text})}
        body = Response().render(request)
        body["choices"][0]["message"]["tool_calls"] = [
            {"id": "call", "type": "function", "function": call}
        ]
        return Response(body=body)

    return respond


def agent_with(tool):
    return create_agent(ChatOpenAI(model="agent", disable_streaming=True), [tool])


THREAD = {"configurable": {"thread_id": "one"}}


class Parent(TypedDict, total=False):
    task: str
    examples: list
    questions: list
    prompt: dict
    predictions: list


def parent_of(child, checkpointer=None, state=Parent, context=None):
    builder = StateGraph(state, context)
    builder.add_node("route", child)
    builder.add_edge(START, "route")
    return builder.compile(checkpointer)
