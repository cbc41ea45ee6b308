"""The second stage: the model practises, and its right chains of reasoning become demonstrations.

When fewer than k chains pass, `auto` falls back on spare examples, then on a repair of the
instruction, then on plain examples. No chain is ever written backwards from its answer.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import Literal

from langgraph.runtime import Runtime

from induct_learn.answering.exchange import Exchange, predictions_from, requests_in
from induct_learn.core.answers.answer_set import covering
from induct_learn.core.errors import InductLearnError
from induct_learn.core.prediction import Prediction, PredictionJson
from induct_learn.nodes.context import LearnContext, as_result
from induct_learn.nodes.induce.induction import (
    describe_mistake,
    induction_request,
    read_instruction,
)
from induct_learn.nodes.state import Notes, Result, Shown, numbers_of, right
from induct_learn.prompts.templates import fill

MISTAKES_SHOWN = 3
SPARES_PER_DEMONSTRATION = 2


class PractiseInput(Notes, total=False):
    instruction: str
    reviewed: bool  # a person approved the instruction


class PractiseOutput(PractiseInput, total=False):
    chains: list[Result]
    shown: list[Shown]


class PractiseState(PractiseOutput, total=False):
    practising: list[int]
    rewritten: list[PredictionJson]  # not yet verified
    repaired: str | None  # an instruction on trial


# The paper's steps


def cot_rewriting(state: PractiseState, runtime: Runtime[LearnContext]) -> PractiseState:
    """Have the model reason through each example, seeing neither its answer nor any other."""
    context = runtime.context
    numbers = state.get("practising") or context.visible[: len(context.chosen)]
    instruction = state.get("repaired") or state["instruction"]
    exchange = Exchange(
        context.prompt({"instruction": instruction, "reasoning": context.reasoning})
    )
    # With no demonstration to show it, a small model would reply to the input as if in a chat.
    framed = [replace(e, input=fill("practice", input=e.input)) for e in context.numbered(numbers)]
    exchange.candidate = "learned"
    prepared = list(exchange.prepare(framed))
    is_first = not state.get("chains")  # later, there is a prompt to fall back on
    requests = list(requests_in(prepared))
    replies = context.learner.batch(requests, "cot_rewriting", "all" if is_first else "optional")
    if is_first and all(reply.failed for reply in replies):
        raise InductLearnError(replies[0].problem)
    rewritten = map(exchange.as_json, predictions_from(prepared, replies))
    return {"practising": numbers, "rewritten": list(rewritten)}


def answer_verification(state: PractiseState, runtime: Runtime[LearnContext]) -> PractiseState:
    """Mark each chain by its answer. One that ends on the wrong answer would teach the mistake."""
    context = runtime.context
    numbers = state["practising"]
    earlier = state.get("chains", [])
    predictions = [Prediction(**fields) for fields in state["rewritten"]]
    marks = context.scorer.mark(context.answer, predictions, context.numbered(numbers))
    chains = list(map(as_result, numbers, marks))
    if not (repaired := state.get("repaired")):
        return {"chains": earlier + chains}
    if _merit(chains) > _merit(earlier):
        return {"chains": chains, "instruction": repaired, "repaired": None}
    note = "The repaired instruction did no better, so the first one stays."
    return {"repaired": None, "notes": [note]}


def pick_chains(state: PractiseState, runtime: Runtime[LearnContext]) -> PractiseState:
    """Pick k verified chains. A long one teaches a model to ramble, and an empty one nothing."""
    context, kept = runtime.context, right(state["chains"])
    typical = median([len(chain["reasoning"]) for chain in kept if chain["reasoning"]] or [0])
    kept.sort(key=lambda chain: (not chain["reasoning"], len(chain["reasoning"]) > typical))
    if context.method.selects and context.answer.type == "number":
        kept = list(filter(_reaches_its_number, kept)) or kept
    if context.plan.cover_answers:  # three "yes" chains would bias the model
        kept = covering(kept, lambda chain: context.examples[chain["number"]].answer)
    picked = kept[: context.settings.k]
    return {"shown": [Shown(number=c["number"], reasoning=c["reasoning"]) for c in picked]}


def pick_examples(state: PractiseState, runtime: Runtime[LearnContext]) -> PractiseState:
    return {"shown": plain_examples(runtime.context)}


def plain_examples(context: LearnContext, beside: Sequence[Shown] = ()) -> list[Shown]:
    """Pick examples with bare answers, enough to make k with those shown `beside` them."""
    taken = numbers_of(beside)
    numbers = list(dict.fromkeys(taken + context.visible))
    if context.plan.cover_answers:
        numbers = context.covering(numbers)
    fresh = [number for number in numbers if number not in taken]
    return without_reasoning(fresh[: context.settings.k - len(taken)])


def without_reasoning(numbers: list[int]) -> list[Shown]:
    return [Shown(number=number, reasoning="") for number in numbers]


# What `auto` adds


def wants_practice(
    state: PractiseState, runtime: Runtime[LearnContext]
) -> Literal["practise", "skip"]:
    wanted = state["instruction"] and runtime.context.method.demonstrations == "learned"
    return "practise" if wanted else "skip"


def enough_chains(
    state: PractiseState, runtime: Runtime[LearnContext]
) -> Literal["k passed", "try spares", "repair", "nothing left"]:
    """Choose the next fallback if too few chains passed. Each is tried once, in this order."""
    context, tried = runtime.context, {"spares", "repair"}.intersection(state["fallbacks"])
    if not _too_few(state, context):
        return "k passed"
    if not tried and 0 < len(_spares(context)) <= context.answers_affordable:
        return "try spares"
    # An instruction that a person approved is theirs to change.
    may_repair = "repair" not in tried and not (state["reviewed"] or context.has_guideline)
    is_affordable = len(state["chains"]) < context.answers_affordable
    return "repair" if may_repair and is_affordable else "nothing left"


def use_spares(state: PractiseState, runtime: Runtime[LearnContext]) -> PractiseState:
    return {"practising": _spares(runtime.context), "fallbacks": ["spares"]}


def instruction_repair(state: PractiseState, runtime: Runtime[LearnContext]) -> PractiseState:
    """Show the inducer its failures: only on examples that it has seen, so spares stay unseen."""
    context = runtime.context
    mistakes = [
        describe_mistake(context.examples[chain["number"]], chain["answer"])
        for chain in state["chains"]
        if chain["verdict"] in ("wrong", "unanswered") and chain["number"] in context.plan.chosen
    ][:MISTAKES_SHOWN]
    wording = fill("repair", instruction=state["instruction"], mistakes="\n\n".join(mistakes))
    request = induction_request(context, after=wording)
    [reply] = context.learner.batch([request], "instruction_repair", "optional")
    repaired, _ = read_instruction(reply, context)
    return {
        "repaired": repaired if repaired != state["instruction"] else None,
        "practising": numbers_of(state["chains"]),
        "fallbacks": ["repair"],
    }


def was_repaired(state: PractiseState) -> Literal["repaired", "unchanged"]:
    return "repaired" if state["repaired"] else "unchanged"


def enough_shown(
    state: PractiseState, runtime: Runtime[LearnContext]
) -> Literal["k shown", "too few"]:
    return "too few" if _too_few(state, runtime.context) else "k shown"


def fill_with_examples(state: PractiseState, runtime: Runtime[LearnContext]) -> PractiseState:
    shown = plain_examples(runtime.context, beside=state["shown"]) + state["shown"]
    return {"shown": shown, "fallbacks": ["plain-examples"]}


def _too_few(state: PractiseState, context: LearnContext) -> bool:
    """Before a race any number will do, as the race has other ways to use the examples."""
    wanted = min(context.settings.k, len(context.visible))
    return len(right(state["chains"])) < wanted and not context.plan.held_out


def _spares(context: LearnContext) -> list[int]:
    return context.plan.spares[: SPARES_PER_DEMONSTRATION * context.settings.k]


def _merit(chains: list[Result]) -> tuple[int, float]:
    return len(right(chains)), sum(chain["credit"] for chain in chains)


def _reaches_its_number(chain: Result) -> bool:
    """A chain that only says what to calculate has guessed, and teaches the model to guess."""

    def digits(text: str) -> set[str]:
        return set(re.findall(r"\d+", re.sub(r"(?<=\d)[.,](?=\d)", "", text)))

    return digits(chain["answer"] or "") <= digits(chain["reasoning"])
