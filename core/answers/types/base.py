"""What the answer types share."""

from abc import abstractmethod
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, PrivateAttr

from induct_learn.core.answers.markup import json_text
from induct_learn.core.answers.reading import InvalidAnswer
from induct_learn.core.files.values import quote


class Base(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    _python: Any = PrivateAttr(None)  # the Python type that it was declared with, if any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Base) and self.model_dump() == other.model_dump()

    def giving(self, python: Any) -> Self:
        """The same type, whose values are of that Python type."""
        copy = self.model_validate(self.model_dump(by_alias=True))
        copy._python = python
        return copy

    @abstractmethod
    def json_schema(self, question: str) -> dict[str, Any]:
        """The schema of the value alone, fit to nest under a key."""

    @abstractmethod
    def parse(self, given: Any, question: str) -> Any:
        """The value that a JSON value or a text stands for. Raises if there is none."""

    def credit(self, answer_text: str, expected_text: str, question: str) -> float:
        """1.0 for equal answers, and otherwise partial credit or 0."""
        return float(self.shown(answer_text, question) == self.shown(expected_text, question))

    def plain(self, value: Any) -> Any:
        """The value as JSON data."""
        return value

    def text(self, value: Any) -> str:
        return str(self.plain(value))

    def spelt(self, answer_text: str, question: str) -> str:
        """An example's answer in this type's form. Raises if it does not fit."""
        return self.text(self.parse(answer_text, question))

    def shown(self, answer_text: str, question: str) -> Any:
        """The JSON value that a demonstration shows. One that does not fit is shown as it is."""
        try:
            return self._stored(answer_text, question)
        except InvalidAnswer:
            return answer_text

    def _stored(self, answer_text: str, question: str) -> Any:
        """Read an answer that was written down, as JSON data. Raises if it does not fit."""
        return self.plain(self.parse(answer_text, question))


def is_not(given: Any, wanted: str) -> InvalidAnswer:
    return InvalidAnswer(f"{quote(json_text(given))} is not {wanted}")
