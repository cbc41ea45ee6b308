"""Answer verification: a chain that ends on the wrong answer would teach the mistake."""

from langgraph.runtime import Runtime

from induct_learn.core.prediction import Prediction
from induct_learn.nodes.context import Context
from induct_learn.nodes.state import Chain, Practising, passed


def answer_verification(state: Practising, runtime: Runtime[Context]) -> Practising:
    context, numbers = runtime.context, state["practising"]
    predictions = [Prediction(**one) for one in state["rewritten"]]
    marks = context.scorer.mark(context.answer, predictions, context.examples(numbers))
    chains = [
        Chain(
            number=number,
            reasoning=one.reasoning,
            answer=one.answer,
            error=one.error,
            verdict=verdict,
            credit=credit,
        )
        for number, (one, verdict, credit) in zip(numbers, marks, strict=True)
    ]
    if not (repaired := state.get("repaired")):
        return {"chains": state["chains"] + chains}
    if _merit(chains) > _merit(state["chains"]):
        return {"chains": chains, "induced": repaired, "repaired": None}
    note = "The repaired instruction did no better, so the first one stays."
    return {"repaired": None, "notes": [note]}


def _merit(chains: list[Chain]) -> tuple[int, float]:
    return len(passed(chains)), sum(chain["credit"] for chain in chains)
