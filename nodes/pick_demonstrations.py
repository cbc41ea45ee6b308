"""Choosing the k demonstrations: verified chains, or plain examples."""

from collections.abc import Sequence
from statistics import median

from induct_learn.core.answers.answer_set import covering
from induct_learn.core.settings import Settings
from induct_learn.nodes.state import Attempt, Shown, State, passed, plan_of


def pick_chains(state: State, settings: Settings) -> State:
    kept = _best_first(passed(state["attempts"]))
    if plan_of(state)["cover_answers"]:  # three "yes" chains would bias the model
        kept = covering(kept, lambda attempt: attempt["item"]["output"])
    return {
        "shown": [
            {"item": one["item"], "reasoning": one["prediction"]["reasoning"]}
            for one in kept[: settings.k]
        ]
    }


def _best_first(chains: list[Attempt]) -> list[Attempt]:
    """A long chain teaches a model to ramble, and an empty one teaches it nothing."""

    def length(chain: Attempt) -> int:
        return len(chain["prediction"]["reasoning"])

    typical = median(list(filter(None, map(length, chains))) or [0])
    return sorted(chains, key=lambda chain: (not length(chain), length(chain) > typical))


def pick_examples(state: State, settings: Settings) -> State:
    return {"shown": plain_examples(state, settings.k)}


def plain_examples(state: State, k: int, beside: Sequence[Shown] = ()) -> list[Shown]:
    """Examples with bare answers, enough to make k together with those shown `beside` them."""
    taken = [one["item"] for one in beside]
    items = taken + [item for item in state["chosen"] + state["spares"] if item not in taken]
    if plan_of(state)["cover_answers"]:
        items = covering(items, lambda item: item["output"])
    fresh = [item for item in items if item not in taken]
    return [{"item": item, "reasoning": ""} for item in fresh[: k - len(taken)]]
