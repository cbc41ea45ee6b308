"""A prompt's examples at work: which to show for a question, or its answer with no call."""

import logging
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from induct_learn.core.bank import meaning
from induct_learn.core.bank.index import Neighbours, index_of
from induct_learn.core.bank.vote import vote
from induct_learn.core.example import Example
from induct_learn.prompts.fields import PromptFields

MOST_CHARACTERS = 12_000  # of the examples shown for one question

logger = logging.getLogger(__name__)


class Found(NamedTuple):
    shown: Sequence[Example] = ()
    answer: str | None = None  # if the examples alone give it


class Bank:
    def __init__(self, prompt: PromptFields, named_embeddings: Any) -> None:
        self._use = use = prompt.bank
        self.examples = [*prompt.examples, *prompt.demonstrations]
        self._labels = [one.answer for one in self.examples]
        self._showable = len(prompt.examples)  # the rest are in every request already
        embeddings = meaning.for_prompt(named_embeddings, use.embeddings)
        self.index = index_of([one.input for one in self.examples], embeddings)
        self._without_call = use.without_call
        if use.without_call and use.without_call.measured_on != prompt.digest:
            _tell("The prompt was edited, so the model answers every row and the edit holds.")
            self._without_call = None
        elif meaning.name_of(embeddings) != use.embeddings:
            self._without_call = None

    def consult(self, questions: Sequence[Example]) -> list[Found]:
        searched = self.index.search([one.input for one in questions])
        return list(map(self._found, searched, questions))

    def _found(self, neighbours: Neighbours, question: Example) -> Found:
        if (least := self._without_call) and not question.audio:
            label, lead, nearness = vote(neighbours, self._labels)
            if lead >= least.lead and nearness >= least.nearness:
                return Found(answer=label)
        places = neighbours.varied(self._use.nearest)
        shown = [self.examples[at] for at in places if at < self._showable]
        while (
            len(shown) > 1 and sum(len(one.input + one.answer) for one in shown) > MOST_CHARACTERS
        ):
            del shown[0]
        return Found(shown)


@cache
def _tell(message: str) -> None:
    logger.info(message)
