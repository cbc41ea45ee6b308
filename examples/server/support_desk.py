"""A ticket router from its examples to production, through a correction, and back again.

It needs `langgraph dev`, LangSmith's variables with tracing on, and INDUCT_LEARN_MODEL. It writes
two prompt files and a report where it is run.
"""

import asyncio
import os
from pathlib import Path

import langsmith
import mcp
from langchain_core.tracers.langchain import wait_for_all_tracers
from langgraph.graph import START, MessagesState, StateGraph
from langgraph_sdk import get_sync_client

from induct_learn import evaluate, improve, learn
from induct_learn.graphs import as_router, pull_prompt, push_prompt

DATA = Path(__file__).parents[1] / "loop"
URL = os.environ.get("SERVER_URL", "http://127.0.0.1:2024")
PROJECT = os.environ.get("LANGSMITH_PROJECT", "default")
server = get_sync_client(url=URL)


def release(prompt):
    """Point `prod` at the prompt: in LangSmith for the agent, and on the server for its callers."""
    push_prompt(prompt, "routing", tag="prod")
    given = {"name": "routing", "prompt": prompt.to_dict(), "tag": "prod"}
    print("released:", server.runs.wait(None, "publish", input=given)["stored"]["version"])


def ask_agent(ticket):
    """Run a support agent that hands a ticket to its team, or in doubt to a person."""
    prompt, agent = pull_prompt("routing:prod"), StateGraph(MessagesState)
    for team in [*prompt.labels, "person"]:
        agent.add_node(team, lambda state, team=team: {"messages": [("ai", f"Over to {team}.")]})
    agent.add_conditional_edges(START, as_router(prompt, fallback="person"))
    print("agent:", agent.compile().invoke({"messages": [("user", ticket)]})["messages"][-1].text)


def ask_server(ticket):
    result = server.runs.wait(None, assistant["assistant_id"], input={"question": ticket})
    print("server:", result["predictions"][0]["answer"], result["version"])


async def ask_over_mcp(ticket):
    async with mcp.Client(f"{URL}/mcp") as client:
        result = await client.call_tool("route_ticket", {"question": ticket})
    print("MCP:", result.content[0].text)


# 1. Learn a router from tickets, push it, and tag it `prod`.
router = learn(DATA / "tickets.csv", task="ticket routing")
release(router)

# 2. The agent routes with it. So does the server, through a pinned assistant and over MCP.
ask_agent("My parcel has not arrived at the house.")
ask_agent("Wie geht's?")
pin = {"name": "routing", "version": "prod"}
assistant = server.assistants.create("answer", name="route_ticket", context=pin)
ask_server("I want my personal data deleted.")
asyncio.run(ask_over_mcp("The tracking number shows nothing."))

# 3. In place of a reviewer in LangSmith: these traced answers belong to a new team.
misrouted = router.batch(
    [
        "Please erase all the data that you hold on me.",
        "Send me a copy of my personal data.",
        "Who do you share my personal data with?",
    ]
)
wait_for_all_tracers()
reviewer = langsmith.Client()
project = reviewer.read_project(project_name=PROJECT).id
for answer in misrouted:
    correction = {"answer": "privacy"}
    reviewer.create_feedback(answer.run_id, "team", correction=correction, session_id=project)
reviewer.flush()

# Take the feedback in. The gate raises if the new version is worse, and otherwise the tag moves.
better = improve(router, f"langsmith-feedback:{PROJECT}")
router.save("routing.yaml")
better.save("better.yaml")
evaluate(DATA / "test.csv", prompts=["routing.yaml", "better.yaml"], fail_if_worse=True)
release(better)
ask_server("I want my personal data deleted.")

# Roll back. Pushing a prompt that LangSmith already holds only moves the tag.
push_prompt(router, "routing", tag="prod")
server.runs.wait(None, "publish", input={"name": "routing", "tag": "prod", "roll_back": True})
ask_server("I want my personal data deleted.")
