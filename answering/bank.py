"""A prompt's bank of examples: which to show for a question, and what they say of its answer.

The classifier for labels is fitted on each question's neighbours alone. That needs no training,
so an edit to the examples counts at once.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from induct_learn.answering import embeddings, tagger
from induct_learn.answering.index import Neighbours, index_of, one_blas_thread
from induct_learn.answering.tagger import Guess
from induct_learn.core.answers.answer_set import have_classes
from induct_learn.core.answers.types import Labels
from induct_learn.core.errors import tell
from induct_learn.core.example import Example
from induct_learn.prompts.fields import PromptFields

MOST_CHARACTERS = 12_000  # of the examples shown for one question
RIDGE = 0.3
LOGISTIC_RIDGE = 0.1
LOGISTIC_STEPS = 30
TAG_SUPPORT = 0.4  # under a half, since ridge regression shrinks every estimate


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
        labels, answers = prompt.labels, [example.answer for example in examples]
        if prompt.answer.type == "text" and have_classes(prompt.answer, answers):
            labels = list(dict.fromkeys(answers))  # they are the labels of an open list
        self._examples = [*examples, *names_as_examples(labels)]
        texts = [example.input for example in self._examples]
        self.index = index_of(texts[: len(examples)], embedder, texts[len(examples) :])
        self._classes = cache(prompt.answer.classes)
        self._tagger_without = lru_cache(1)(partial(tagger.fit, prompt.answer, examples, embedder))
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
        hidden = [self._hidden.get(question.identity, []) for question in questions]
        with one_blas_thread():
            near = self.index.search(texts, hidden)
            guesses: Iterable[Guess | None] = repeat(None)
            if classify or self._stands_in or (doubt and "lead" in (doubt.plain or ())):
                is_json = self._prompt.answer.type == "json"
                guesses = self._tag(texts, hidden) if is_json else map(self._classify, near)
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
        votes = support((self._classes(other.answer) for other in neighbours), ridge_weights(near))
        return Evidence(neighbours, votes, near.nearness, shown, guess, stands)

    def _classify(self, near: Neighbours) -> Guess | None:
        kind, answers = self._prompt.answer, [self._examples[at].answer for at in near.places]
        if isinstance(kind, Labels):
            tags = supported_tags(map(self._classes, answers), ridge_weights(near))
            return Guess(kind.text([tag for tag in kind.labels if tag in tags]))
        if kind.type != "label":
            return None
        names = list(dict.fromkeys(answers))
        targets = np.eye(len(names))[list(map(names.index, answers))]
        scores = near.similarity @ kernel_logistic(near.among.astype(float), targets)
        return Guess(names[scores.argmax()])

    def _tag(self, texts: list[str], hidden: list[list[int]]) -> list[Guess | None]:
        short = list(filter(tagger.can_tag, texts))
        model = short and self._tagger_without(frozenset(chain(*hidden)))
        guesses = model.guesses(self._prompt.answer, short) if model else iter(())
        return [next(guesses, None) if text in short else None for text in texts]


def names_as_examples(labels: Iterable[str]) -> list[Example]:
    """Make each label's name one more example of it, which counts most where it has few."""
    return [Example(re.sub(r"[_-]+", " ", label), label) for label in labels]


def ridge_weights(near: Neighbours) -> Any:
    """Give each neighbour's say in the answer, by kernel ridge regression."""
    kernel = near.among + RIDGE * np.eye(len(near.places))
    return np.linalg.solve(kernel, near.similarity).tolist()


def kernel_logistic(kernel: Any, targets: Any) -> Any:
    """Fit kernel logistic regression, with a row of `targets` for each item."""
    # Böhning's bound on the curvature, with which every step is an improvement.
    step = np.linalg.inv(kernel / 2 + LOGISTIC_RIDGE * np.eye(len(kernel)))
    weights = np.zeros_like(targets)
    for _ in range(LOGISTIC_STEPS):
        raised = np.exp(kernel @ weights)
        chances = raised / raised.sum(axis=1, keepdims=True)
        weights += step @ (targets - chances - LOGISTIC_RIDGE * weights)
    return weights


def support(names: Iterable[Iterable[str]], weights: Sequence[float]) -> dict[str, float]:
    """For each name that a neighbour has, estimate the chance that the question has it too."""
    totals: dict[str, float] = defaultdict(float)
    for own, weight in zip(names, weights, strict=True):
        for name in own:
            totals[name] += weight
    return totals


def supported_tags(tagged: Iterable[Sequence[str]], weights: Sequence[float]) -> list[str]:
    """Pick the tags with enough support, or else the best. "No tag" competes like a tag."""
    totals = support((own or [""] for own in tagged), weights)
    chosen = [name for name, total in totals.items() if total > TAG_SUPPORT]
    return list(filter(None, chosen or [max(totals, key=totals.__getitem__)]))
