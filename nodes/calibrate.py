"""Measuring the winner with no call: which inputs need none, and how far to trust an answer."""

from langgraph.runtime import Runtime

from induct_learn.nodes.candidates import candidates, with_bank
from induct_learn.nodes.context import Context
from induct_learn.nodes.state import Selecting, is_right
from induct_learn.prompts.measuring import Answered, with_confidence, with_vote
from induct_learn.prompts.scoring import cannot_mark


def calibrate(state: Selecting, runtime: Runtime[Context]) -> Selecting:
    context, results = runtime.context, state["results"][state["winner"]]
    items = context.examples(one["number"] for one in results)
    answered = [
        Answered(item, one["answer"], is_right(one), one["logprob"])
        for item, one in zip(items, results, strict=True)
    ]
    model = context.answerer.model.name
    prompt = candidates(state, context, final=True)[state["winner"]]
    if context.settings.bank != "no":
        whole = with_bank(prompt, context.examples(context.all_numbers), context)
        whole = with_vote(whole, answered, context.embeddings, may_vote=bool(results), raced=model)
        # A prompt of reasoning takes the examples in only where they save calls.
        if (
            state["winner"] != "learned"
            or whole.bank.without_call
            or context.settings.bank == "yes"
        ):
            prompt = whole
    if cannot_mark(context.answer, context.answers, context.settings):
        answered = []
    prompt = with_confidence(prompt, answered, context.embeddings, model)
    vote, doubt = prompt.bank.without_call, prompt.doubt
    return {
        "without_call": vote.model_dump() if vote else None,
        "doubt": doubt.model_dump() if doubt else None,
    }
