"""Learn and answer with tracing on, push the prompt to LangSmith, and pull it back."""

from induct_learn import learn
from induct_learn.graphs import pull_prompt, push_prompt

prompt = learn("examples/tickets.csv", task="support ticket routing")
print(prompt.ask("I was charged twice for March.").answer)

print(push_prompt(prompt, "ticket-routing", tag="prod"))
print(pull_prompt("ticket-routing:prod") == prompt)
