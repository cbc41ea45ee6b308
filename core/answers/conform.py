"""Settle the examples' answer type, and put their answers in its form."""

import re
from dataclasses import replace
from decimal import Decimal
from functools import cache

from induct_learn.core.answers.declared import Declared
from induct_learn.core.answers.infer_type import (
    Examples,
    complete_type,
    infer_type,
    is_list_of_texts,
    items_of,
    share,
)
from induct_learn.core.answers.matching import json_items
from induct_learn.core.answers.parsing import parse_json
from induct_learn.core.answers.prose import without_working
from induct_learn.core.answers.types import AnswerType, Label, Text
from induct_learn.core.errors import InductLearnError, InvalidAnswer, quote
from induct_learn.core.example import Example
from induct_learn.core.files.values import UnclearNumber

_AMOUNT = re.compile(r"([^\d\[]{0,20})(\d[\d.,]{0,99}\d)(\D*)")
_WITH_POINT = re.compile(r"(?:[1-9]\d?\d?(?:,\d{3})+|\d+)(?:\.\d+)?")
_WITH_COMMA = re.compile(r"(?:[1-9]\d?\d?(?:\.\d{3})+|\d+)(?:,\d+)?")


def settle(
    examples: Examples, declared: Declared, *, open_ended: bool = False
) -> tuple[AnswerType, Examples]:
    """Return the answer type, and the same examples with their answers in its form.

    `open_ended` forbids inferring a closed list.
    """
    if isinstance(declared, str):
        results = examples if declared in ("text", "json") else _results(examples)
        declared = complete_type(declared, results)
    if declared:
        return declared, conform(examples, declared, strict=True)
    # Beside a judge or a format of their own, the user may want the working too.
    if not open_ended or any("####" in e.answer for e in examples):
        examples = _results(examples)
    may_be_decimals = any(isinstance(e.answer, UnclearNumber) and "," in e.answer for e in examples)
    if may_be_decimals and all(re.fullmatch(r"-?[\d.,]+", e.answer) for e in examples):
        examples = _with_decimal_points(examples)
    answer = infer_type(examples, open_ended)
    if answer.type == "json":
        # Sound JSON fits the schema that it gave, and validating all of it would be slow.
        return answer, [
            conform([e], answer, strict=True)[0] if e.output and parse_json(e.output) is None else e
            for e in examples
        ]
    return answer, examples if answer.type == "text" else conform(examples, answer)


def conform(examples: Examples, answer: AnswerType, *, strict: bool = False) -> Examples:
    """Put the answers in the type's form. One that does not fit stays, or if `strict` is named."""
    if answer.type == "number":
        examples = _with_decimal_points(examples)
    if answer.type == "labels":
        _refuse_flags(examples)

    @cache
    def forms(text: str, question: str) -> list[str]:
        # Where one value is the answer, a list holds the accepted ones.
        if answer.type in ("labels", "json") or (isinstance(answer, Label) and answer.lookup(text)):
            return [answer.spelt(text, question)]
        if not isinstance(answer, Text):
            text = without_working(text)
            return [answer.spelt(item, question) for item in json_items(text) or [text]]
        if not is_list_of_texts(text):
            return [text]
        return [", ".join(items_of(text))] if answer.any_order else [*items_of(text), text]

    def conformed(example: Example) -> Example:
        accepted = []
        for text in example.accepted:
            try:
                accepted += forms(text, example.input if answer.type == "choice" else "")
            except InvalidAnswer as reason:
                if strict:
                    advice = "Correct the example, or the type."
                    if isinstance(answer, Label) and all(map(answer.lookup, items_of(text))):
                        advice = (
                            'If an answer may be several labels or none, give `answer="labels"`.'
                        )
                    raise InductLearnError(
                        f"{example.origin or 'An example'}: the answer does not fit the type "
                        f"{answer.type}: {reason}. {advice}"
                    ) from None
                accepted.append(text)
        first, *others = dict.fromkeys(accepted)
        return replace(example, output=first, also_accepted=tuple(others))

    return [e if e.output is None else conformed(e) for e in examples]


def refuse_conflicts(examples: Examples, answer: AnswerType) -> Examples:
    """Return the examples with each input once. Raises if its repeats have different answers."""

    def covers(example: Example, other: Example) -> bool:
        return all(
            any(answer.credit(own, text, example.input) == 1 for own in example.accepted)
            for text in other.accepted
            if text not in example.accepted
        )

    kept: dict[object, Example] = {}
    for example in examples:
        first = kept.setdefault(example.identity, example)
        if not (covers(first, example) and covers(example, first)):
            answers = " and ".join("/".join(map(quote, e.accepted)) for e in (first, example))
            raise InductLearnError(
                f"{first.origin} and {example.origin} have the same input but different answers, "
                f"{answers}. Correct or delete one."
            )
    return list(kept.values())


def _results(examples: Examples) -> Examples:
    """Cut worked answers to their results, if most answers are worked."""
    answered = [e for e in examples if e.output]
    if share(answered, lambda e: without_working(e.answer) != e.answer) <= 0.5:
        return examples
    return [replace(e, output=e.output and without_working(e.output)) for e in examples]


def _refuse_flags(examples: Examples) -> None:
    """Stop where the answers hold a 0 or a 1 for each label, in place of the labels' names."""
    lists = [items_of(text.lower()) for text in {e.answer for e in examples}]
    items = {item.removesuffix(".0") for listed in lists for item in listed}
    if items <= {"0", "1", "true", "false"} and len(set(map(len, lists))) == 1 and lists[0][1:]:
        raise InductLearnError(
            f"{examples[0].origin}: {quote(examples[0].answer)} is a flag for each label, and no "
            'set of labels. Write the names of the labels that apply, or give `answer="json"`.'
        )


def _with_decimal_points(examples: Examples) -> Examples:
    """Read a column of numbers one way: `1,250` is 1.25 beside `2,5`, and 1250 beside `2.5`."""
    marks, unclear, rewritten = set(), [], list(examples)
    for place, example in enumerate(examples):
        amount = _AMOUNT.fullmatch(example.answer)
        if not amount or amount[2].isdecimal():
            continue
        before, digits, after = amount.groups()
        point, comma = _WITH_POINT.fullmatch(digits), _WITH_COMMA.fullmatch(digits)
        if point and comma:
            unclear.append(example)
        elif point or comma:
            marks.add("." if point else ",")
        if comma:
            # Without its last zeros, 1.250 cannot be taken for thousands again.
            value = Decimal(digits.replace(".", "").replace(",", ".")).normalize()
            rewritten[place] = replace(example, output=f"{before}{value:f}{after}")
    for example in unclear:
        if len(marks) == 2 or (not marks and isinstance(example.output, UnclearNumber)):
            raise InductLearnError(
                f"{example.origin}: {quote(example.answer)} may have a decimal mark or a thousands "
                "separator, and its column does not show which. Use one decimal mark throughout, "
                "and write one number so that it shows, such as 4,0 or 4.0. If the answers are no "
                'numbers, learn with `answer="text"`.'
            )
    return rewritten if marks == {","} else examples
