"""Measuring the improved prompt, and setting its answers beside the earlier one's."""

from typing import Any

from langgraph.runtime import Runtime

from induct_learn.core.request import Reply
from induct_learn.core.usage import NO_USAGE, Usage
from induct_learn.nodes.improving.state import Changes, Flip, ImproveState
from induct_learn.nodes.improving.work import Work
from induct_learn.nodes.state import Result, is_right
from induct_learn.prompts.measuring import Answered, with_confidence, with_vote
from induct_learn.prompts.prompt import Prompt
from induct_learn.prompts.record import Improvement
from induct_learn.prompts.scoring import cannot_mark


def compare(state: ImproveState, runtime: Runtime[Any]) -> ImproveState:
    work = Work(state, runtime)
    prompt = _measured(work, state)
    after = {one["number"]: one for one in (*state["results"], *_voted(prompt, work, state))}
    before = {one["number"]: one for one in state["before"]}
    # An example that is right now is not broken, whatever it was before.
    unknown = [at for at, one in after.items() if at not in before and not is_right(one)]
    before |= {one["number"]: one for one in work.ask(work.earlier, unknown, "compare")}

    def flips(was_right: bool, is_right_now: bool, among: int) -> list[Flip]:
        return [
            _flip(work, before[at], after[at])
            for at in sorted(after.keys() & before.keys())
            if at < among
            and (is_right(before[at]), is_right(after[at])) == (was_right, is_right_now)
        ]

    count, earlier = len(work.corrections), work.earlier
    held = {one.identity for one in earlier.all_examples}
    new = [one for one in work.corrections if one.identity not in held]
    changes: Changes = {
        "added": sum(not one.media for one in new) if work.brief["embeddings"] else 0,
        "replaced": count - len(new),
        "new_names": work.brief["new_names"],
        "rules": state["tried"],
        "checked_corrections": sum(at < count for at in after),
        "checked_examples": sum(at >= count for at in after),
        "fixed": flips(False, True, count),
        "broken": flips(True, False, len(work.items)),
        "still_wrong": flips(False, False, count),
    }
    measured = prompt.model_dump(mode="json", include={"bank", "doubt"})
    return {"changes": changes, "measured": measured, "usage": work.usage}


def assemble_prompt(state: ImproveState, runtime: Runtime[Any]) -> ImproveState:
    work, changes = Work(state, runtime), state["changes"]
    assert changes
    record = Improvement(
        model=work.answerer.model.name,
        corrections=len(work.corrections),
        checked=changes["checked_corrections"] + changes["checked_examples"],
        fixed=[one["row"] for one in changes["fixed"]],
        broken=[one["row"] for one in changes["broken"]],
        usage=Usage(**state["usage"]),
        digest=work.prompt.digest if _is_unedited(work, state) else None,
    )
    data = work.prompt.but(improved=record).to_dict() | state["measured"]
    return {"prompt": Prompt.from_dict(data).to_dict()}


def _measured(work: Work, state: ImproveState) -> Prompt:
    prompt, embeddings = work.prompt, work.settings.embeddings
    answered = [
        Answered(work.items[one["number"]], one["answer"], is_right(one), one["logprob"])
        for one in state["results"]
    ]
    if prompt.has_bank:
        prompt = with_vote(prompt, answered, embeddings, may_vote=_is_unedited(work, state))
    if work.is_calibrated:
        return prompt
    # The mistakes were picked for being wrong, so they say nothing of how often answers are.
    picked = {work.items[one["number"]] for one in state["before"] if not is_right(one)}
    sample = [one for one in answered if one.example not in picked]
    if cannot_mark(prompt.answer, (one.answer for one in work.items), work.settings):
        sample = []
    return with_confidence(prompt, sample, embeddings, work.answerer.model.name)


def _is_unedited(work: Work, state: ImproveState) -> bool:
    """The examples' vote knows nothing of a person's edit, and would overrule it."""
    earlier = work.earlier
    record, vote = earlier.improved or earlier.learned, earlier.bank.without_call
    measured_on = vote.measured_on if vote else record and record.digest
    return not state["edited"] and measured_on == earlier.digest


def _voted(prompt: Prompt, work: Work, state: ImproveState) -> list[Result]:
    """The items that the improved prompt answers with no call."""
    if not prompt.bank.without_call:
        return []
    places = [one["number"] for one in state["results"]]
    exchange = work.blind_exchange(prompt)
    requests = exchange.requests(work.items[at] for at in places)
    return work.marked(
        {
            at: exchange.prediction(Reply(request.known, NO_USAGE), work.items[at])
            for at, request in zip(places, requests, strict=True)
            if request.known is not None
        }
    )


def _flip(work: Work, before: Result, after: Result) -> Flip:
    item = work.items[after["number"]]
    return {
        "row": item.origin,
        "input": item.input,
        "before": before["answer"],
        "after": after["answer"],
        "expected": item.answer,
    }
