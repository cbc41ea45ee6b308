"""A prompt's bank of examples: which to show for a question, and what they say of its answer."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from induct_learn.answering import embeddings
from induct_learn.answering.classifier import Classifier, Guess
from induct_learn.answering.index import Neighbours, index_of, one_blas_thread
from induct_learn.core.answers.answer_set import have_classes
from induct_learn.core.errors import tell
from induct_learn.core.example import Example
from induct_learn.prompts.fields import PromptFields

MOST_CHARACTERS = 12_000  # of the examples shown for one question


class Evidence(NamedTuple):
    """What the bank has on one question."""

    neighbours: Sequence[Example]
    votes: Mapping[str, float]  # for each label or field, about the chance that the answer has it
    nearness: float  # the similarity of the nearest
    shown: Sequence[Example] = ()  # to the model
    guess: Guess | None = None  # of the classifier, where it was asked
    guess_stands: bool = False  # in place of the model's answer


class Bank:
    """Searches a prompt's examples. With `leave_one_out`, an example never finds itself."""

    def __init__(
        self, prompt: PromptFields, named: Any, leave_one_out: bool = False, model: str = ""
    ) -> None:
        self._prompt, examples = prompt, prompt.all_examples
        embedder = embeddings.for_prompt(named, prompt.bank.embeddings)
        # A label's name is one more example of it, which counts most where it has few.
        labels, answers = prompt.labels, [example.answer for example in examples]
        if prompt.answer.type == "text" and have_classes(prompt.answer, answers):
            labels = list(dict.fromkeys(answers))  # they are the labels of an open list
        names = [re.sub(r"[_-]+", " ", label) for label in labels]
        self.index = index_of([example.input for example in examples], embedder, names)
        self._examples = [*examples, *map(Example, names, labels)]
        self._classifier = Classifier(prompt.answer, self._examples, embedder)
        self._hidden = defaultdict[tuple[str, ...], list[int]](list)
        for place, example in enumerate(examples if leave_one_out else ()):
            self._hidden[example.identity].append(place)
        # Nearness by other embeddings is on another scale.
        self.is_as_measured = embeddings.name_of(embedder) == prompt.bank.embeddings
        if prompt.doubt and prompt.doubt.items and not self.is_as_measured:
            tell("With other embeddings than the prompt's own, no answer has a confidence or flag.")
        self._stands_in = self.is_as_measured and prompt.is_classified_for(model)

    def search(self, questions: Sequence[Example], classify: bool = False) -> list[Evidence]:
        """Find each question's neighbours. `classify` adds a guess where none would be needed."""
        texts, doubt = [question.input for question in questions], self._prompt.doubt
        hidden = [self._hidden.get(question.identity, ()) for question in questions]
        with one_blas_thread():
            near = self.index.search(texts, hidden)
            guesses: list[Guess | None] = [None] * len(texts)
            if classify or self._stands_in or (doubt and "lead" in (doubt.plain or ())):
                guesses = self._classifier.guesses(texts, near, hidden)
            return list(map(self._evidence, questions, near, guesses))

    def _evidence(self, question: Example, near: Neighbours, guess: Guess | None) -> Evidence:
        # The demonstrations, which come after the examples, are in every request already.
        examples, doubt = self._prompt.examples, self._prompt.doubt
        shown = [
            examples[at] for at in near.varied(self._prompt.bank.nearest) if at < len(examples)
        ]
        while len(shown) > 1 and sum(len(e.input + e.answer) for e in shown) > MOST_CHARACTERS:
            del shown[0]
        neighbours = [self._examples[at] for at in near.places]
        is_unlike = question.media or (doubt and doubt.is_unlike(near.nearness))
        stands = self._stands_in and not is_unlike
        return Evidence(
            neighbours, self._classifier.votes(near), near.nearness, shown, guess, stands
        )
