"""A number."""

import math
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal

from induct_learn.core.answers.matching import fold, forms_of
from induct_learn.core.answers.quantities import NUMERAL, quantity, stated_quantity
from induct_learn.core.answers.types.base import Base, is_not
from induct_learn.core.answers.types.listed import label_text, unboxed


class Number(Base):
    type: Literal["number"] = "number"
    whole: bool = False

    def json_schema(self, question: str) -> dict[str, Any]:
        return {"type": "integer" if self.whole else "number"}

    def parse(self, given: Any, question: str) -> int | float:
        value = unboxed(given)
        said = label_text(value).strip()
        exact = _exact(said) if not isinstance(value, str) or "e" in said.lower() else None
        number = _written(said, question) if exact is None else exact
        return self._value(number, said)

    def text(self, value: Any) -> str:
        return f"{Decimal(repr(value)):f}".removesuffix(".0")

    def spelt(self, answer_text: str, question: str) -> str:
        if (number := _exact(answer_text)) is None:
            return super().spelt(answer_text, question)
        self._value(number, answer_text)
        return answer_text  # 2.50 stays as it was typed

    def _stored(self, answer_text: str, question: str) -> int | float:
        """A stored answer, in which a point is always a decimal point."""
        exact = _exact(answer_text)
        return _narrowest(_written(answer_text, question) if exact is None else exact)

    def _value(self, number: Fraction, said: str) -> int | float:
        if self.whole and number.denominator != 1:
            raise is_not(said, "a whole number")
        return float(number) if self._python is float else _narrowest(number)


def _narrowest(number: Fraction) -> int | float:
    return int(number) if number.denominator == 1 else float(number)


def _exact(text: str) -> Fraction | None:
    return Fraction(text) if NUMERAL.fullmatch(text) and math.isfinite(float(text)) else None


def _written(said: str, question: str) -> Fraction:
    for form in map(fold, forms_of(said, question)):
        found = quantity(form) or stated_quantity(form, question)
        if found and found.is_ambiguous:
            raise is_not(said, "a plain number: its point may mark thousands")
        if found and found.stands_without_unit(question):
            return found.value
    raise is_not(said, "a plain number")
