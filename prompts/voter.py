"""The answer that a prompt's examples give by themselves: a label, tags or copied fields."""

from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import Any

from induct_learn.core.answers.answer_set import classes
from induct_learn.core.answers.json_values import is_filled
from induct_learn.core.answers.markup import parse_json
from induct_learn.core.answers.types import AnswerType, Json, Label, Labels, Misfit
from induct_learn.core.bank import tagger
from induct_learn.core.bank.index import Hidden, Neighbours, built_once
from induct_learn.core.bank.vote import FEWEST_TRIALS, NO_VOTE, Vote, best, tags
from induct_learn.core.example import Example
from induct_learn.core.schemas import kinds

LEAST_COPIED = 0.8  # of the examples, for the job to be one of copying


class Voter:
    def __init__(self, answer: AnswerType, examples: Sequence[Example], embeddings: Any) -> None:
        self._answer, self._examples, self._embeddings = answer, examples, embeddings
        self._answers = [one.answer for one in examples]
        self._tags = cache(partial(classes, answer))

    def votes(
        self, questions: Sequence[str], near: Sequence[Neighbours], hidden: Hidden
    ) -> list[Vote]:
        if isinstance(self._answer, Label):
            return list(map(self._on_label, near))
        if isinstance(self._answer, Labels):
            return [self._on_tags(self._answer, neighbours) for neighbours in near]
        votes = [NO_VOTE] * len(questions)
        short = [at for at, one in enumerate(questions) if tagger.can_tag(one)]
        if isinstance(self._answer, Json) and short and self._tagger:
            read = self._tagger.read([questions[at] for at in short], [hidden[at] for at in short])
            for at, spans in zip(short, read, strict=True):
                votes[at] = self._on_fields(spans, near[at].nearness)
        return votes

    def _on_label(self, neighbours: Neighbours) -> Vote:
        labels = [self._answers[at] for at in neighbours.places.tolist()]
        return Vote(*best(neighbours.chances(labels)), neighbours.nearness)

    def _on_tags(self, answer: Labels, neighbours: Neighbours) -> Vote:
        tagged = (self._tags(self._answers[at]) for at in neighbours.places.tolist())
        chosen, lead = tags(tagged, neighbours.weights)
        text = answer.text([one for one in answer.labels if one in chosen])
        return Vote(text, lead, neighbours.nearness)

    def _on_fields(self, spans: tagger.Spans, nearness: float) -> Vote:
        data, lead = dict[str, Any](), spans.lead
        for name, field in self._fields.items():
            found = spans.values.get(name, [])
            if "array" in kinds(field):
                data[name] = found
            else:
                data[name] = max(found, key=len, default=None)
                lead = lead if len(found) < 2 else 0
        required = self._schema.get("required", ())
        given = {name: one for name, one in data.items() if one or name in required}
        try:
            return Vote(self._answer.text(self._answer.parse(given, "")), lead, nearness)
        except Misfit:
            return NO_VOTE

    @cached_property
    def _schema(self) -> dict[str, Any]:
        return self._answer.json_schema("")

    @cached_property
    def _fields(self) -> dict[str, Any]:
        return dict(self._schema.get("properties", {}))

    @cached_property
    def _tagger(self) -> tagger.Tagger | None:
        key = "tagger", *((one.input, one.answer, one.corrected) for one in self._examples)
        return built_once((key, *self._fields), self._embeddings, self._new_tagger)

    def _new_tagger(self) -> tagger.Tagger | None:
        """From as many examples as it can take, and corrections before the rest."""
        places = sorted(range(len(self._examples)), key=lambda at: not self._examples[at].corrected)
        found, passed_over, room = [], 0, tagger.MOST_WORDS
        for place in places:
            if not (fields := self._fields_of_words(self._examples[place])):
                passed_over += 1
            elif (room := room - len(fields)) < 0:
                break
            else:
                found.append(tagger.Tagged(place, self._examples[place].input, fields))
        is_copying = len(found) >= max(FEWEST_TRIALS, LEAST_COPIED * (len(found) + passed_over))
        return tagger.Tagger(found, self._embeddings) if is_copying else None

    def _fields_of_words(self, one: Example) -> list[str] | None:
        if not (tagger.can_tag(one.input) and isinstance(data := parse_json(one.answer), dict)):
            return None
        values = {
            name: list(map(str, value if isinstance(value, list) else [value]))
            for name, value in data.items()
            if is_filled(value)
        }
        is_declared = values.keys() <= self._fields.keys()
        return tagger.fields_of_words(one.input, values) if is_declared else None
