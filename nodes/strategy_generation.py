"""Strategy generation: with no answers to learn from, ask how each question would be solved."""

from langgraph.runtime import Runtime

from induct_learn.core.answers.markup import strip_thinking
from induct_learn.core.errors import InductLearnError
from induct_learn.core.message import user
from induct_learn.core.request import Request
from induct_learn.nodes.candidates import answer_wording
from induct_learn.nodes.context import Context
from induct_learn.nodes.state import Inducing
from induct_learn.prompts.templates import fill


def strategy_generation(state: Inducing, runtime: Runtime[Context]) -> Inducing:
    context = runtime.context
    wording = fill("strategy", task=context.lesson["task"], answer_format=answer_wording(context))
    requests = [Request([user(*one.media, one.input, wording)]) for one in context.chosen]
    replies = context.learner.batch(requests, "strategy_generation")
    if all(reply.problem for reply in replies):
        raise InductLearnError(f"The model wrote no strategy: {replies[0].problem}")
    return {"strategies": ["" if one.problem else strip_thinking(one.text) for one in replies]}
