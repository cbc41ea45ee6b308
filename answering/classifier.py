"""The classifier: what a prompt's examples alone give for a label, tags or copied fields."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from induct_learn.answering import tagger
from induct_learn.answering.index import Hidden, Neighbours, built_once
from induct_learn.core.answers.answer_set import classes
from induct_learn.core.answers.json_values import is_filled
from induct_learn.core.answers.markup import parse_json
from induct_learn.core.answers.types import AnswerType, InvalidAnswer, Json, Label, Labels
from induct_learn.core.example import Example
from induct_learn.core.schemas import kinds

RIDGE = 0.3
LOGISTIC_RIDGE = 0.1
LOGISTIC_STEPS = 30
TAG_SUPPORT = 0.4  # under a half, since ridge regression shrinks every estimate
LEAST_COPIED = 0.8  # of the examples, for the job to be one of copying
FEWEST_COPIED = 12


class Guess(NamedTuple):
    """The classifier's answer to one question."""

    answer: str
    lead: float = 0  # of copied fields, over the next best reading


def ridge_weights(near: Neighbours) -> list[float]:
    """Give each neighbour's say in the answer, by kernel ridge regression on these alone.

    Fitting for each question needs no training, so an edit to the examples counts at once.
    """
    kernel = near.among + RIDGE * np.eye(len(near.places))
    weights: list[float] = np.linalg.solve(kernel, near.similarity).tolist()
    return weights


def kernel_logistic(
    kernel: Any, targets: Any, ridge: Any, steps: int = LOGISTIC_STEPS, start: Any = 0
) -> Any:
    """Fit kernel logistic regression, with a row of `targets` and a `ridge` for each item."""
    # Böhning's bound on the curvature, with which every step is an improvement.
    step, weights = np.linalg.inv(kernel / 2 + np.diag(ridge)), np.zeros_like(targets)
    for _ in range(steps):
        raised = np.exp(start + kernel @ weights)
        chances = raised / raised.sum(axis=1, keepdims=True)
        weights += step @ (targets - chances - ridge[:, np.newaxis] * weights)
    return weights


def likeliest_label(near: Neighbours, labels: Sequence[str]) -> str:
    """Classify a question by its neighbours, which have these labels."""
    names = list(dict.fromkeys(labels))
    targets, ridge = (
        np.eye(len(names))[list(map(names.index, labels))],
        np.full(len(labels), LOGISTIC_RIDGE),
    )
    scores = near.similarity @ kernel_logistic(near.among.astype(float), targets, ridge)
    return names[int(scores.argmax())]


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


class Classifier:
    def __init__(self, answer: AnswerType, examples: Sequence[Example], embeddings: Any) -> None:
        self._answer, self._examples, self._embeddings = answer, examples, embeddings
        self._classes = cache(partial(classes, answer))

    def guesses(
        self, questions: Sequence[str], near: Sequence[Neighbours], hidden: Hidden
    ) -> list[Guess | None]:
        """Classify each question, giving None where the classifier has no answer."""
        if isinstance(self._answer, Label | Labels):
            return list(map(self._on_labels, near))
        guesses: list[Guess | None] = [None] * len(questions)
        short = [at for at, question in enumerate(questions) if tagger.can_tag(question)]
        if isinstance(self._answer, Json) and short:
            left_out = {place for own in hidden for place in own}
            if model := self._tagger_without(left_out) if left_out else self._tagger:
                for at, spans in zip(short, model.read([questions[n] for n in short]), strict=True):
                    guesses[at] = self._on_fields(spans)
        return guesses

    def votes(self, near: Neighbours) -> dict[str, float]:
        """Give the neighbours' support for each label or field that they have."""
        named = (self._classes(self._examples[at].answer) for at in near.places.tolist())
        return support(named, ridge_weights(near))

    def _on_labels(self, neighbours: Neighbours) -> Guess:
        answers = [self._examples[at].answer for at in neighbours.places.tolist()]
        if isinstance(self._answer, Labels):
            tags = supported_tags(map(self._classes, answers), ridge_weights(neighbours))
            return Guess(self._answer.text([tag for tag in self._answer.labels if tag in tags]))
        return Guess(likeliest_label(neighbours, answers))

    def _on_fields(self, spans: tagger.Spans) -> Guess | None:
        data, lead = dict[str, Any](), spans.lead
        for name, field in self._fields.items():
            found = spans.values.get(name, [])
            if "array" in kinds(field):
                data[name] = found
            else:
                data[name] = max(found, key=len, default=None)
                lead = lead if len(found) < 2 else 0
        required = self._schema.get("required", ())
        given = {name: value for name, value in data.items() if value or name in required}
        try:
            return Guess(self._answer.text(self._answer.parse(given, "")), lead)
        except InvalidAnswer:
            return None

    @cached_property
    def _schema(self) -> dict[str, Any]:
        return self._answer.json_schema("")

    @cached_property
    def _fields(self) -> dict[str, Any]:
        return dict(self._schema.get("properties", {}))

    @cached_property
    def _tagger(self) -> tagger.Tagger | None:
        return self._tagger_without(set())

    def _tagger_without(self, hidden: set[int]) -> tagger.Tagger | None:
        kept = (example for at, example in enumerate(self._examples) if at not in hidden)
        examples = sorted(kept, key=lambda example: not example.corrected)
        key = "tagger", *self._fields, *((example.input, example.answer) for example in examples)
        return built_once(key, self._embeddings, partial(self._new_tagger, examples))

    def _new_tagger(self, examples: list[Example]) -> tagger.Tagger | None:
        """Fit it on as many of the first examples as it can take."""
        found, passed_over, room = [], 0, tagger.MOST_WORDS
        for example in examples:
            if not (fields := self._fields_of_words(example)):
                passed_over += 1
            elif (room := room - len(fields)) < 0:
                break
            else:
                found.append(tagger.Tagged(example.input, fields))
        is_copying = len(found) >= max(FEWEST_COPIED, LEAST_COPIED * (len(found) + passed_over))
        return tagger.Tagger(found, self._embeddings) if is_copying else None

    def _fields_of_words(self, example: Example) -> list[str] | None:
        if not (
            tagger.can_tag(example.input) and isinstance(data := parse_json(example.answer), dict)
        ):
            return None
        values = {
            name: list(map(str, value if isinstance(value, list) else [value]))
            for name, value in data.items()
            if is_filled(value)
        }
        is_declared = values.keys() <= self._fields.keys()
        return tagger.fields_of_words(example.input, values) if is_declared else None
