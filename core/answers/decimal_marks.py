"""Read a column of numbers one way: `1,250` is 1.25 beside `2,5`, and 1250 beside `2.5`."""

import re
from dataclasses import replace
from decimal import Decimal

from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.files.values import UnclearNumber, quote

_NUMBER = re.compile(r"([^\d\[]{0,20})(\d[\d.,]{0,99}\d)(\D*)")
_BY_MARK = {
    ".": re.compile(r"(?:[1-9]\d?\d?(?:,\d{3})+|\d+)(?:\.\d+)?"),
    ",": re.compile(r"(?:[1-9]\d?\d?(?:\.\d{3})+|\d+)(?:,\d+)?"),
}


def hides_decimal_commas(examples: list[Example]) -> bool:
    """Tell whether the answers are bare numbers, of which one such as `1,250` may be 1.25."""
    answers = [example.answer for example in examples]
    has_unclear = any(isinstance(answer, UnclearNumber) and "," in answer for answer in answers)
    return has_unclear and all(re.fullmatch(r"-?[\d.,]+", answer) for answer in answers)


def with_decimal_points(examples: list[Example]) -> list[Example]:
    """Rewrite the answers if their column has decimal commas. Stop where that cannot be told."""
    shown, unclear = set[str](), list[Example]()
    for example in examples:
        if number := _NUMBER.fullmatch(example.answer):
            marks = [mark for mark, form in _BY_MARK.items() if form.fullmatch(number[2])]
            if len(marks) == 1:
                shown.update(marks)
            elif marks and not number[2].isdecimal():
                unclear.append(example)
    for example in unclear:
        if len(shown) == 2 or (not shown and isinstance(example.output, UnclearNumber)):
            raise InductLearnError(
                f"{example.origin}: {quote(example.answer)} may have a decimal mark or a thousands "
                "separator, and its column does not show which. Use one decimal mark throughout, "
                "and write one number so that it shows, such as 4,0 or 4.0. If the answers are no "
                'numbers, learn with `answer="text"`.'
            )
    return list(map(_with_point, examples)) if shown == {","} else examples


def _with_point(example: Example) -> Example:
    number = _NUMBER.fullmatch(example.answer)
    if not number or not _BY_MARK[","].fullmatch(number[2]) or number[2].isdecimal():
        return example
    # Without its last zeros, 1.250 cannot be taken for thousands again.
    value = Decimal(number[2].replace(".", "").replace(",", ".")).normalize()
    return replace(example, output=f"{number[1]}{value:f}{number[3]}")
