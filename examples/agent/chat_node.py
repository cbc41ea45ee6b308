"""A learned prompt as the node of a `messages` graph."""

from langgraph.graph import START, MessagesState, StateGraph

from induct_learn import learn
from induct_learn.graphs import as_node

prompt = learn("examples/tickets.csv", task="support ticket routing")
builder = StateGraph(MessagesState)
builder.add_node("route", as_node(prompt))
builder.add_edge(START, "route")
result = builder.compile().invoke({"messages": [("user", "I was charged twice for March.")]})
print(result["messages"][-1].text)
