"""Settle the answer type from the examples, and put their answers in its form."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from induct_learn.core.answers import evidence, lists
from induct_learn.core.answers.decimal_marks import hides_decimal_commas, with_decimal_points
from induct_learn.core.answers.declared import Declared
from induct_learn.core.answers.evidence import NEARLY_ALL, Solved, sample, share
from induct_learn.core.answers.lists import json_items
from induct_learn.core.answers.loose_json import container
from induct_learn.core.answers.markup import parse_json
from induct_learn.core.answers.reading import NOTHING
from induct_learn.core.answers.shapes import schema_of
from induct_learn.core.answers.types import (
    AnswerType,
    Choice,
    InvalidAnswer,
    Json,
    Label,
    Labels,
    Number,
    Text,
)
from induct_learn.core.answers.types.listed import MOST_LABELS
from induct_learn.core.answers.types.text import result_of
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.files.values import quote
from induct_learn.core.media.base import Media


def settle(
    examples: list[Example], declared: Declared, *, open_ended: bool = False
) -> tuple[AnswerType, list[Example]]:
    """The answer type, and the same examples with their answers in its form.

    `open_ended` forbids inferring a closed list.
    """
    if declared is not None:
        answer = _complete(declared, examples) if isinstance(declared, str) else declared
        return answer, conform(examples, answer, strict=True)
    # Beside a judge or a format of their own, the user may want the working too.
    if not open_ended or any("####" in (one.output or "") for one in examples):
        examples = _without_working(examples)
    if hides_decimal_commas(examples):
        examples = with_decimal_points(examples)
    others = [Solved(one.input, text) for one in examples for text in one.also_accepted]
    try:
        answer = _infer(_rows(examples), others, open_ended)
    except lists.Unclear as unclear:
        raise _unclear(str(unclear), examples) from None
    if isinstance(answer, Json):
        # Sound JSON fits the schema that it gave, and validating all of it would be slow.
        return answer, [
            conform([example], answer, strict=True)[0]
            if parse_json(example.output or "[]") is None
            else example
            for example in examples
        ]
    return answer, examples if isinstance(answer, Text) else conform(examples, answer)


def refuse_conflicts(examples: list[Example], answer: AnswerType) -> list[Example]:
    """The examples with each input once. Its repeats must have an equal answer."""
    kept: dict[tuple[str, tuple[Media, ...]], Example] = {}
    for example in examples:
        first = kept.setdefault((example.input, example.media), example)
        if not (_covers(first, example, answer) and _covers(example, first, answer)):
            raise InductLearnError(
                f"{first.origin} and {example.origin} have the same input but different answers, "
                f"{_show_answers(first)} and {_show_answers(example)}. Correct or delete one."
            )
    return list(kept.values())


def _accepted(example: Example) -> tuple[str, ...]:
    return (example.output or "", *example.also_accepted)


def _covers(one: Example, other: Example, answer: AnswerType) -> bool:
    return one is other or all(
        any(mine == text or answer.credit(mine, text, one.input) == 1 for mine in _accepted(one))
        for text in _accepted(other)
    )


def _show_answers(example: Example) -> str:
    return "/".join(map(quote, _accepted(example)))


def _rows(examples: list[Example]) -> list[Solved]:
    """An example that is merely repeated is no sign that its answer recurs."""
    seen = dict.fromkeys((one.input, one.media, one.output) for one in examples)
    return [Solved(question, output) for question, _, output in seen if output]


def _without_working(examples: list[Example]) -> list[Example]:
    answered = [one.output for one in examples if one.output]
    if share(map(result_of, sample(answered))) <= 0.5:
        return examples
    return [replace(one, output=result_of(one.output or "") or one.output) for one in examples]


def conform(examples: list[Example], answer: AnswerType, *, strict: bool = False) -> list[Example]:
    """Put the answers in the type's form. One that does not fit stays, or if `strict` is named."""
    if isinstance(answer, Number):
        examples = with_decimal_points(examples)
    if isinstance(answer, Labels) and lists.are_flags(example.answer for example in examples):
        raise InductLearnError(
            f"{examples[0].origin}: {quote(examples[0].answer)} is a flag for each label, and no "
            'set of labels. Write the names of the labels that apply, or give `answer="json"`.'
        )

    known_forms = cache(partial(_forms, answer))

    def forms(text: str, example: Example) -> list[str]:
        try:
            return known_forms(text, example.input if isinstance(answer, Choice) else "")
        except InvalidAnswer as misfit:
            if strict:
                raise _does_not_fit(example, text, answer, misfit) from None
            return [text]

    def put(example: Example) -> Example:
        if example.output is None:
            return example
        first, *others = dict.fromkeys(
            form for text in _accepted(example) for form in forms(text, example)
        )
        return replace(example, output=first, also_accepted=tuple(others))

    return list(map(put, examples))


def _forms(answer: AnswerType, text: str, question: str) -> list[str]:
    """Where one value is the answer, a list holds the accepted ones."""
    is_a_label = isinstance(answer, Label) and answer.lookup(text)
    if is_a_label or isinstance(answer, Labels | Json):
        return [answer.spelt(text, question)]
    if not isinstance(answer, Text):
        text = result_of(text) or text
        return [answer.spelt(one, question) for one in json_items(text) or [text]]
    if not lists.is_list_of_texts(text):
        return [text]
    items = lists.items_of(text)
    return [", ".join(items)] if answer.any_order else [*items, text]


def _does_not_fit(
    example: Example, text: str, answer: AnswerType, why: InvalidAnswer
) -> InductLearnError:
    advice = "Correct the example, or the type."
    if isinstance(answer, Label) and all(map(answer.lookup, lists.items_of(text))):
        advice = 'If an answer may be several labels or none, give `answer="labels"`.'
    return InductLearnError(
        f"{example.origin or 'An example'}: the answer does not fit the type {answer.type}: "
        f"{why}. {advice}"
    )


def _complete(kind: str, examples: list[Example]) -> AnswerType:
    rows = _rows(examples if kind in ("text", "json") else _without_working(examples))
    if kind == "text":
        return _text(rows)
    if kind == "choice":
        return Choice(form=evidence.option_form(rows, declared=True) or "(A)")
    if kind == "json":
        values = _json_values(rows)
        return Json(schema=schema_of(values)) if values else Json()
    split = lists.items_of if kind == "labels" else lambda text: json_items(text) or [text]
    others = [text for one in examples for text in one.also_accepted]
    texts = (item for text in (*(row.answer for row in rows), *others) for item in split(text))
    labels = sorted(set(evidence.spellings(filter(str.strip, texts)).values()))
    if not 2 <= len(labels) <= MOST_LABELS:
        raise InductLearnError(
            f'`answer="{kind}"` needs from 2 to {MOST_LABELS:,} labels, and the examples show '
            f'{len(labels):,}. List them with `labels=`, or give `answer="text"`.'
        )
    _refuse_objects(labels)
    return Labels(labels=labels) if kind == "labels" else Label(labels=labels)


def _infer(rows: list[Solved], others: list[Solved], open_ended: bool) -> AnswerType:
    """`others` are the answers that are accepted beside those of the rows."""
    if not rows:
        return Text()
    if not open_ended and (form := evidence.option_form(rows)):
        return Choice(form=form)
    if listing := lists.list_type(rows, open_ended=open_ended):
        return listing
    if all(_is_nothing(row.answer) or row.answer.lstrip()[:1] in ("{", "[") for row in rows):
        values = _json_values(rows)
        if len(values) >= NEARLY_ALL * len({row.answer for row in rows}):
            return Json(schema=schema_of(values))
    if not open_ended:
        _refuse_spaced_sets([row.answer for row in rows])
    # Bare letters may name options that are spoken, or listed in a way that we cannot read.
    stays_open = open_ended or all(re.fullmatch(r"[A-F]", row.answer) for row in rows)
    if not stays_open and (labels := evidence.closed_list(rows + others)):
        _refuse_objects(labels)
        return Label(labels=labels)
    text = _text(rows)
    return Number() if evidence.are_numbers(rows) and not text.exact else text


def _refuse_objects(labels: list[str]) -> None:
    for label in labels:
        if label.startswith("{") and container(label):
            raise InductLearnError(
                f"The answer {quote(label)} is a JSON object, and no label. Write the labels "
                'alone, and give `answer="labels"` if an answer may be several.'
            )


def _refuse_spaced_sets(answers: Sequence[str]) -> None:
    """Stop where every longer answer is only several of the one-word answers."""
    words = set(filter(str.isidentifier, answers))
    longer = [answer.split() for answer in answers if " " in answer]
    if longer and all(len(words.intersection(listed)) == len(listed) for listed in longer):
        raise InductLearnError(
            f"The answer {quote(' '.join(longer[0]))} may be a set of labels. If so, separate "
            'them with commas. If not, give `answer="label"` or `answer="text"`.'
        )


def _text(rows: Sequence[Solved]) -> Text:
    return Text(exact=evidence.form_is_the_task(rows))


def _json_values(rows: Sequence[Solved]) -> list[object]:
    """The answers that are objects or arrays, with null if some hold nothing."""
    texts = dict.fromkeys(row.answer for row in rows)
    values: list[object] = [value for value in map(container, texts) if value is not None]
    return [*values, None] if values and any(map(_is_nothing, texts)) else values


def _is_nothing(text: str) -> bool:
    return text.casefold() in NOTHING


def _unclear(answer: str, examples: list[Example]) -> InductLearnError:
    origin = next(one.origin for one in examples if one.output == answer) or "An example"
    others = 'or `answer="text"` if the order counts'
    if json_items(answer):
        others = (
            '`answer="json"` if the whole list is the answer and its order counts, or '
            '`answer="text"` if any one of its items is a right answer'
        )
    return InductLearnError(
        f"{origin}: the answer {quote(answer)} is a list, and the examples do not show what it "
        f'means. Give `answer="labels"` for a set of labels in any order, {others}.'
    )
