"""Answering the corrections, and a sample of the other examples, before and after the change."""

import random
from collections.abc import Sequence
from typing import Any

from langgraph.runtime import Runtime

from induct_learn.core.prediction import Prediction
from induct_learn.nodes.improving.state import ImproveState
from induct_learn.nodes.improving.work import Work
from induct_learn.nodes.state import is_right
from induct_learn.prompts.measuring import (
    FEWEST_ANSWERS,
    Answered,
    with_confidence,
    with_unlike_limit,
)
from induct_learn.prompts.scoring import cannot_mark

MOST_CORRECTIONS = 40  # that are checked; all of them go into the bank
SAMPLE = 12
SAMPLE_TO_CALIBRATE = 24


def answer_before(state: ImproveState, runtime: Runtime[Any]) -> ImproveState:
    """A run's output says what the prompt answered, so its rows need no call."""
    work = Work(state, runtime)
    given = dict(enumerate(work.brief["given"]))
    places = _drawn(list(given), MOST_CORRECTIONS)
    known = {
        at: Prediction(given[at] or None, "", "answered" if given[at] else "unanswered")
        for at in places
        if given[at] is not None
    }
    asked = work.ask(work.earlier, [at for at in places if at not in known], "answer_before")
    return {"before": work.marked(known) + asked, "usage": work.usage}


def check_corrections(state: ImproveState, runtime: Runtime[Any]) -> ImproveState:
    """A correction that only confirms an answer is one more example that might break."""
    work = Work(state, runtime)
    mistakes = [one["number"] for one in state["before"] if not is_right(one)]
    confirmed = [one["number"] for one in state["before"] if is_right(one)]
    others = [*confirmed, *range(len(work.corrections), len(work.items))]
    places = mistakes + _drawn(others, SAMPLE)
    return {"results": work.ask_model(places, "check_corrections"), "usage": work.usage}


def measure_confidence(state: ImproveState, runtime: Runtime[Any]) -> ImproveState:
    """Calibrate the confidence again if the model, the wording or the signals have changed."""
    work, results = Work(state, runtime), state["results"]
    prompt, embeddings = work.prompt, work.settings.embeddings
    if prompt.has_bank:
        prompt = with_unlike_limit(prompt, embeddings)
    answers = (item.answer for item in work.items)
    if not (work.is_calibrated or cannot_mark(prompt.answer, answers, work.settings)):
        # Corrections may have been picked for being wrong, so the prompt's own examples are a
        # fairer sample. Without enough of those, corrections serve if some were right before.
        fair = list(range(len(work.corrections), len(work.items)))
        if len(fair) < FEWEST_ANSWERS and any(map(is_right, state["before"])):
            fair += [result["number"] for result in state["before"]]
        done = {result["number"] for result in results}
        wanted = max(0, SAMPLE_TO_CALIBRATE - len(done.intersection(fair)))
        more = _drawn([place for place in fair if place not in done], wanted)
        results = results + work.ask_model(more, "measure_confidence")
        answered = [
            Answered(work.items[own["number"]], own["answer"], is_right(own), own["logprob"])
            for own in results
            if own["number"] in fair
        ]
        prompt = with_confidence(prompt, answered, embeddings, work.answerer.model.name)
    doubt = prompt.doubt.model_dump() if prompt.doubt else None
    return {"results": results, "doubt": doubt, "usage": work.usage}


def _drawn(places: Sequence[int], most: int) -> list[int]:
    return sorted(random.Random(0).sample(places, min(most, len(places))))
