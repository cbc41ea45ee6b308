"""A list of questions to a list of predictions, where a stop does not throw away paid answers."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.message import Message
from induct_learn.core.models.model import Reply
from induct_learn.core.prediction import Prediction

# Not `failed`, since trying again would not help.
EMPTY = Prediction(None, "", "unanswered", "the input is empty, so it was not sent")

logger = logging.getLogger(__name__)


class Batch:
    def __init__(
        self, questions: Iterable[str | Example], request: Callable[[Example], list[Message]]
    ) -> None:
        if isinstance(questions, str):  # it would be asked letter by letter
            raise InductLearnError("A batch takes a list of questions. For one, use ask.")
        self._questions = [_as_example(one, place) for place, one in enumerate(questions)]
        # All are built first, so that a bad one is refused before any is paid for.
        self.requests = [request(one) for one in self._questions if not one.is_empty]
        self.replies: list[Reply] = []

    @contextmanager
    def keeping_answers(self) -> Iterator[None]:
        try:
            yield
        except InductLearnError as stop:
            if len(self.replies) < len(self.requests) or all(one.failed for one in self.replies):
                raise
            logger.warning("%s The questions that are left have the status 'failed'.", stop)

    def predictions(self, read: Callable[[Reply, Example], Prediction]) -> list[Prediction]:
        replies = iter(self.replies)
        return [EMPTY if one.is_empty else read(next(replies), one) for one in self._questions]


def _as_example(question: object, place: int) -> Example:
    if isinstance(question, Example):
        return question
    if not isinstance(question, str | None):
        raise InductLearnError(
            f"questions[{place}] is a {type(question).__name__}. Give text or an Example."
        )
    return Example(question or "", origin=f"questions[{place}]")
