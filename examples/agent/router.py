"""A learned prompt as the conditional edge of a graph."""

from langgraph.graph import START, MessagesState, StateGraph

from induct_learn import learn
from induct_learn.graphs import as_router

prompt = learn("examples/tickets.csv", task="support ticket routing")
builder = StateGraph(MessagesState)
for team in [*prompt.labels, "person"]:
    builder.add_node(team, lambda state, team=team: {"messages": [("ai", f"Over to {team}.")]})
builder.add_conditional_edges(START, as_router(prompt, fallback="person"))
result = builder.compile().invoke({"messages": [("user", "I was charged twice for March.")]})
print(result["messages"][-1].text)
