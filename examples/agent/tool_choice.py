"""An agent's choice of tool, learned from conversations and given to it as middleware."""

import os

from langchain.agents import create_agent

from induct_learn import learn
from induct_learn.graphs import as_middleware


def track(order: str) -> str:
    """Find out where an order is."""
    return "At the depot."


def refund(order: str) -> str:
    """Pay an order back."""
    return "Refunded."


tools = [track, refund]
prompt = learn("examples/agent/conversations.jsonl", "choosing a support tool", tools=tools)
agent = create_agent(os.environ["INDUCT_LEARN_MODEL"], tools, middleware=[as_middleware(prompt)])
result = agent.invoke({"messages": [("user", "Order A77 came in pieces.")]})
print(result["messages"][-1].text)
