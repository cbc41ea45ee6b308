"""Choosing the k demonstrations: verified chains, or plain examples."""

import re
from collections.abc import Sequence
from statistics import median

from langgraph.runtime import Runtime

from induct_learn.core.answers.answer_set import covering
from induct_learn.nodes.context import Context
from induct_learn.nodes.state import Chain, Practising, Shown, passed


def pick_chains(state: Practising, runtime: Runtime[Context]) -> Practising:
    context, kept = runtime.context, _best_first(passed(state["chains"]))
    if context.lesson["is_auto"] and context.answer.type == "number":
        kept = list(filter(_reaches_its_number, kept)) or kept
    if context.lesson["cover_answers"]:  # three "yes" chains would bias the model
        kept = covering(kept, lambda chain: context.answer_of(chain["number"]))
    picked = kept[: context.settings.k]
    return {"shown": [Shown(number=one["number"], reasoning=one["reasoning"]) for one in picked]}


def _best_first(chains: list[Chain]) -> list[Chain]:
    """A long chain teaches a model to ramble, and an empty one teaches it nothing."""
    typical = median([len(one["reasoning"]) for one in chains if one["reasoning"]] or [0])
    return sorted(chains, key=lambda one: (not one["reasoning"], len(one["reasoning"]) > typical))


def _reaches_its_number(chain: Chain) -> bool:
    """One that only says what to calculate has guessed, and teaches the model to guess."""

    def numbers(text: str) -> set[str]:
        return set(re.findall(r"\d+", re.sub(r"(?<=\d)[.,](?=\d)", "", text)))

    return numbers(chain["answer"] or "") <= numbers(chain["reasoning"])


def pick_examples(state: Practising, runtime: Runtime[Context]) -> Practising:
    return {"shown": plain_examples(runtime.context)}


def plain_examples(context: Context, beside: Sequence[Shown] = ()) -> list[Shown]:
    """Examples with bare answers, enough to make k together with those shown `beside` them."""
    taken = [one["number"] for one in beside]
    numbers = list(dict.fromkeys(taken + context.numbers))
    if context.lesson["cover_answers"]:
        numbers = covering(numbers, context.answer_of)
    fresh = [number for number in numbers if number not in taken]
    return [Shown(number=one, reasoning="") for one in fresh[: context.settings.k - len(taken)]]
