"""Answering the corrections, and a sample of the other examples, before and after the change."""

import random
from collections.abc import Sequence
from typing import Any

from langgraph.runtime import Runtime

from induct_learn.core.prediction import Prediction
from induct_learn.nodes.improving.state import ImproveState
from induct_learn.nodes.improving.work import Work
from induct_learn.nodes.state import is_right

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
    sample = _drawn(others, SAMPLE if work.is_calibrated else SAMPLE_TO_CALIBRATE)
    return {"results": work.ask_model(mistakes + sample, "check_corrections"), "usage": work.usage}


def _drawn(places: Sequence[int], most: int) -> list[int]:
    return sorted(random.Random(0).sample(places, min(most, len(places))))
