"""Any text."""

import re
import unicodedata
from typing import Any, Literal

from induct_learn.core.answers.json_values import overlap
from induct_learn.core.answers.markers import read_marked
from induct_learn.core.answers.markup import parse_json
from induct_learn.core.answers.matching import fold, matches
from induct_learn.core.answers.reading import PLACEHOLDER, REFUSAL, STOCK_REFUSAL, InvalidAnswer
from induct_learn.core.answers.types.base import Base, is_not
from induct_learn.core.answers.types.labels import SEPARATOR
from induct_learn.core.answers.types.listed import label_text
from induct_learn.core.files.values import trimmed

RESULT_WORDS = 5

_RESULT = re.compile(r"\S\s+#### ?([^\n#]+)\Z")
_MAY_MARK_A_RESULT = re.compile(r"####|answer|\\boxed|réponse|respuesta|antwort|答", re.I)


class Text(Base):
    type: Literal["text"] = "text"
    exact: bool = False  # letter case, spacing and punctuation count
    any_order: bool = False  # it lists items, and their order does not count

    def json_schema(self, question: str) -> dict[str, Any]:
        return {"type": "string"}

    def parse(self, given: Any, question: str) -> str:
        text = "" if given is None else label_text(given)
        if not text.strip():
            raise InvalidAnswer("it gave no answer")
        refuses = STOCK_REFUSAL.fullmatch(text) and not REFUSAL.search(question)
        if refuses or PLACEHOLDER.fullmatch(text):
            raise is_not(text, "an answer")
        return trimmed(text)

    def spelt(self, answer_text: str, question: str) -> str:
        return answer_text

    _stored = spelt

    def credit(self, answer_text: str, expected_text: str, question: str) -> float:
        if self.any_order:
            return overlap(self._items(answer_text), self._items(expected_text))
        if self.exact:
            return float(_composed(answer_text) == _composed(expected_text))
        accepted = filter(None, (expected_text, result_of(expected_text)))
        return float(any(matches(answer_text, one, question) for one in accepted))

    def _items(self, text: str) -> set[str]:
        return set(map(_composed if self.exact else fold, SEPARATOR.split(text))) - {""}


def result_of(worked: str) -> str | None:
    """The result that a worked answer marks at its end, as with `#### 5` or `\\boxed{5}`."""
    if not _MAY_MARK_A_RESULT.search(worked) or parse_json(worked) is not None:
        return None
    if found := _RESULT.search(worked):
        return found[1].strip()
    reading = read_marked(worked)
    if reading and reading.answer and (reading.reasoning or "\\boxed" in worked):
        is_short = len(reading.answer.split()) <= RESULT_WORDS
        if is_short and not re.search(r"\w", worked.rpartition(reading.answer)[2]):
            return reading.answer
    return None


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()
