"""Any set of labels from a closed list."""

import json
import re
from functools import cached_property
from typing import Any, Literal

from induct_learn.core.answers.json_values import overlap
from induct_learn.core.answers.reading import NOTHING, InvalidAnswer
from induct_learn.core.answers.types.base import is_not
from induct_learn.core.answers.types.listed import Listed, label_key, label_text, unboxed

SEPARATOR = re.compile(r"[,;|\n、，；]|(?<=\w)#(?=\w)|(?:^| )#| / ")

_LONGEST = 8  # pieces, in a label that has separators of its own
_PLAIN = re.compile(r"(?!\d+[.)] )\w(?:.*\S)?")
_BETWEEN = re.compile(rf"({SEPARATOR.pattern}| and )")


class Labels(Listed):
    type: Literal["labels"] = "labels"

    def json_schema(self, question: str) -> dict[str, Any]:
        return {"type": "array", "items": {"type": "string", "enum": list(self.labels)}}

    def parse(self, given: Any, question: str) -> list[Any]:
        return [self._values.get(label, label) for label in self.named(given)]

    def plain(self, value: Any) -> list[str]:
        return [label_text(one) for one in value]

    def text(self, value: Any) -> str:
        labels = self.plain(value)
        if self._needs_brackets if labels else self.lookup("none"):
            return json.dumps(labels, ensure_ascii=False)
        return ", ".join(labels) or "none"

    def credit(self, answer_text: str, expected_text: str, question: str) -> float:
        given, wanted = (
            {self.lookup(item) or label_key(item) for item in self.items(text)}
            for text in (answer_text, expected_text)
        )
        return overlap(given, wanted)

    def named(self, given: Any) -> list[str]:
        """The labels that a JSON value or a text names, in the list's order."""
        if given is None:
            raise InvalidAnswer("null is not a list of labels")
        labels = set()
        for item in self.items(given):
            if not (label := self.lookup(item)):
                raise is_not(item, "one of the labels")
            labels.add(label)
        return sorted(labels, key=self.labels.index)

    @cached_property
    def _needs_brackets(self) -> bool:
        """Whether some label would not come back whole from a list with commas."""
        return any(SEPARATOR.search(one) or not _PLAIN.fullmatch(one) for one in self.labels)

    def items(self, given: Any) -> list[str]:
        if isinstance(given, str) and given in self.labels:
            return [given]
        value = unboxed(given)
        if isinstance(value, list):
            items = list(map(label_text, value))
        else:
            items = self._split(label_text(value).strip())
        nothing = len(items) == 1 and label_key(items[0]) in NOTHING
        return [] if nothing and not self.lookup(items[0]) else items

    def _split(self, text: str) -> list[str]:
        if self.lookup(text):
            return [text]
        # Pieces stand at the even places, with what separates them in between.
        pieces, items, at = _BETWEEN.split(re.sub(r"(?s)^\[(.*)\]$", r"\1", text)), [], 0
        while at < len(pieces):
            ends = range(min(len(pieces), at + 2 * _LONGEST - 1), at + 1, -2)
            joined = (end for end in ends if self.lookup("".join(pieces[at:end])))
            end = next(joined, at + 1)
            items.append(re.sub(r"^\s*(?:[-*•]|\d+[.)]) ", "", "".join(pieces[at:end])).strip())
            at = end + 1
        return [item for item in items if item]
