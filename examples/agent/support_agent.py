"""An agent that routes tickets with a learned prompt as its tool."""

import os

from langchain.agents import create_agent

from induct_learn import learn
from induct_learn.graphs import as_tool

prompt = learn("examples/tickets.csv", task="support ticket routing")
agent = create_agent(
    os.environ["INDUCT_LEARN_MODEL"],
    tools=[as_tool(prompt, name="route_ticket")],
    system_prompt="Find the team with route_ticket, then tell the customer who will reply.",
)
result = agent.invoke({"messages": [("user", "My parcel has not arrived yet.")]})
print(result["messages"][-1].text)
