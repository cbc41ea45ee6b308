"""CoT rewriting: the model practises on each example, seeing neither its answer nor any other."""

from dataclasses import replace

from langgraph.runtime import Runtime

from induct_learn.core.errors import InductLearnError
from induct_learn.nodes.candidates import learned_prompt
from induct_learn.nodes.context import Context
from induct_learn.nodes.state import Practising
from induct_learn.prompts.exchange import Exchange
from induct_learn.prompts.templates import fill


def cot_rewriting(state: Practising, runtime: Runtime[Context]) -> Practising:
    context = runtime.context
    numbers = state.get("practising") or context.lesson["chosen"]
    examples = context.examples(numbers)
    exchange = Exchange(learned_prompt(context, state.get("repaired") or state["induced"], []))
    # With no demonstration to show it, a small model would reply to the input as if in a chat.
    framed = [replace(one, input=fill("practice", input=one.input)) for one in examples]
    requests = list(exchange.requests(framed))
    on_ladder = bool(state["chains"])  # there is already a prompt to fall back on
    replies = context.learner.batch(requests, "cot_rewriting", "optional" if on_ladder else "all")
    if not on_ladder and all(reply.failed for reply in replies):
        raise InductLearnError(replies[0].problem)
    rewritten = map(exchange.as_json, map(exchange.prediction, replies, examples))
    return {"practising": numbers, "rewritten": list(rewritten)}
