"""What a prompt can measure of itself with no call: the examples' vote, and its doubt."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from induct_learn.core.bank import vote
from induct_learn.core.example import Example
from induct_learn.prompts.bank import Bank
from induct_learn.prompts.doubt import FEWEST_ANSWERS, Doubt, Trial
from induct_learn.prompts.fields import PromptFields, WithoutCall
from induct_learn.prompts.signals import Evidence, Reader

MOST_TRIALS = 1000
AT_ONCE = 100  # to bound the memory

P = TypeVar("P", bound=PromptFields)


class Answered(NamedTuple):
    """The model's answer to an example that it could not see."""

    example: Example
    answer: str | None
    is_right: bool
    logprob: float | None


class _Own(NamedTuple):
    """An example as the others see it."""

    example: Example
    trial: vote.Trial
    evidence: Evidence


def with_vote(
    prompt: P, answered: Sequence[Answered], embeddings: Any, may_vote: bool, raced: str = ""
) -> P:
    """Each example is voted on by the others, which also shows what is unlike them all.

    `raced` names the model if its answers are a fair sample, on which the vote may prove better.
    """
    own, reader = _own(prompt, answered, embeddings), Reader(prompt.answer)
    without_call = _without_call(prompt, [one.trial for one in own], raced) if may_vote else None
    voted = []
    if without_call:
        voted = [
            Trial(reader.signals(example.input, trial.vote.answer, evidence), trial.is_right)
            for example, trial, evidence in own
            if round(trial.vote.lead, 4) >= without_call.lead
        ]
    doubt = (prompt.doubt or Doubt()).of_bank([one.evidence.nearness for one in own], voted)
    return prompt.with_vote(without_call).but(doubt=doubt)


def _without_call(prompt: PromptFields, trials: list[vote.Trial], raced: str) -> WithoutCall | None:
    def covering(trusted: list[vote.Trial], **reach: Any) -> WithoutCall:
        nearness = vote.least_nearness(trusted)
        near = [one for one in trusted if one.vote.nearness >= nearness]
        return WithoutCall(
            lead=round(trusted[-1].vote.lead, 4),
            nearness=round(nearness, 4),
            share=round(len(near) / len(trials), 3),
            accuracy=round(sum(one.is_right for one in near) / len(near), 3),
            measured_on=prompt.digest,
            **reach,
        )

    ranked = sorted((one for one in trials if one.vote.answer), key=lambda one: -one.vote.lead)
    safe, earlier = vote.reliable(ranked), prompt.bank.without_call
    for_any = covering(safe) if safe else None
    model, wider = raced, vote.better_than_model(ranked, len(safe)) if raced else []
    if not raced and earlier and earlier.only_for:  # what the race showed still stands
        model, wider = earlier.only_for, [one for one in ranked if one.vote.lead >= earlier.lead]
    if len(wider) > max(len(safe), 1):
        return covering(wider, only_for=model, otherwise=for_any)
    return for_any


def with_confidence(prompt: P, answered: Sequence[Answered], embeddings: Any, model: str) -> P:
    given, reader = [one for one in answered if one.answer is not None], Reader(prompt.answer)
    doubt = prompt.doubt or Doubt()
    evidence: list[Evidence | None] = [None] * len(given)
    if prompt.has_bank and given:
        bank = Bank(prompt.with_vote(None).but(doubt=doubt), embeddings, blind=True)
        evidence = [found.evidence for found in bank.consult([one.example for one in given])]
    trials = [
        Trial(reader.signals(one.example.input, one.answer or "", near), one.is_right, one.logprob)
        for one, near in zip(given, evidence, strict=True)
    ]
    if len(trials) < FEWEST_ANSWERS and doubt.items:  # what was measured earlier still serves
        return prompt
    doubt = doubt.of_model(model, trials)
    is_of_use = doubt.plain or doubt.with_logprobs or doubt.unlike_below is not None
    return prompt.but(doubt=doubt if is_of_use else None)


def _own(prompt: PromptFields, answered: Sequence[Answered], embeddings: Any) -> list[_Own]:
    bank = Bank(prompt.with_vote(None), embeddings)
    asked, count = {one.example.input: one.is_right for one in answered}, len(bank.examples)
    drawn = set(random.Random(0).sample(range(count), min(MOST_TRIALS, count)))
    places = [at for at, one in enumerate(bank.examples) if at in drawn or one.input in asked]
    own = []
    for start in range(0, len(places) if count > 1 else 0, AT_ONCE):
        part = places[start : start + AT_ONCE]
        examples, near = [bank.examples[at] for at in part], bank.index.search_own(part)
        votes = bank.voter.votes([one.input for one in examples], near, [[at] for at in part])
        for example, neighbours, voted in zip(examples, near, votes, strict=True):
            accepted = example.answer, *example.also_accepted
            is_right = bool(voted.answer) and any(
                prompt.answer.credit(voted.answer, one, "") == 1 for one in accepted
            )
            trial = vote.Trial(voted, is_right, asked.get(example.input))
            own.append(_Own(example, trial, bank.evidence(neighbours)._replace(lead=voted.lead)))
    return own
