"""One label of a closed list."""

import re
from typing import Any, Literal

from induct_learn.core.answers.matching import matches
from induct_learn.core.answers.reading import HEDGE, REFUSAL, RETRACTION
from induct_learn.core.answers.types.base import is_not
from induct_learn.core.answers.types.listed import Listed, label_key, label_text, unboxed

FEW = 30  # labels, few enough to compare an answer with each

_SETS_ASIDE = re.compile(
    r"\b(?:than|instead|unlike|unlikely|but|never|cannot|maybe|perhaps|might|whether|wrong"
    r"|incorrect|except|beyond|outside|rules? out|ruled out|opposite)\b|\?",
    re.I,
)
_SETTLES_ON = r"(?:^|\b(?:is|are|be|as|under|to)(?: the)?:? )[\"“]{}[.,]?[\"”]"
_EXPLANATION = re.compile(r"\n|[.:] | [-–—] | \(|,? (?=because |since )|, (?=as )")
_TAKES_BACK = re.compile(
    r"^\W*(?:or|and|but|not?|only|if|also|partly|partially|in|to|at|with|unless)\b|\?"
    r"|\b(?:maybe|perhaps|might|instead|unlikely|ruled? out|(?:is|be) (?:wrong|incorrect))\b"
    r"|(?:not|n't) (?:appl|fit|relevant|right|correct|sure|the (?:right|answer|case))",
    re.I,
)


class Label(Listed):
    type: Literal["label"] = "label"

    def json_schema(self, question: str) -> dict[str, Any]:
        return {"type": "string", "enum": list(self.labels)}

    def parse(self, given: Any, question: str) -> Any:
        label = isinstance(given, str) and self.lookup(given)
        if not label:
            value = unboxed(given)
            said = label_text(value[0] if isinstance(value, list) and len(value) == 1 else value)
            if value is None or not (label := self.lookup(said) or self._meant(said, question)):
                raise is_not(said, "one of the labels")
        return self._values.get(label, label)

    def plain(self, value: Any) -> str:
        return label_text(value)

    def _meant(self, said: str, question: str) -> str | None:
        near = self.labels if len(self.labels) <= FEW else self._mentioned(said)
        meant = [label for label in near if matches(said, label, question)]
        if len(meant) == 1:
            return meant[0]
        # The marker 答えは takes a closing です for its own.
        polite = self.lookup(f"{said}です")
        return polite or self._explained(said) or self.settled_on(said, question)

    def _mentioned(self, text: str) -> list[str]:
        """The labels in the text, apart from those inside a longer one."""
        text = label_key(text)
        keys = [key for key in self._by_key if key in text]
        named = []
        for key in sorted(keys, key=len, reverse=True):
            text, count = re.subn(rf"(?<!\w){re.escape(key)}(?!\w)", "\0", text)
            named += [self._by_key[key]] if count else []
        return named

    def _explained(self, said: str) -> str | None:
        """A label, then an explanation that names no other and raises no doubt."""
        opening, *rest = _EXPLANATION.split(said.strip(), maxsplit=1)
        label, why = self.lookup(opening), "".join(rest)
        doubted = _TAKES_BACK.search(why) or RETRACTION.search(why)
        if not label or doubted or len(why.split()) < 2:
            return None
        return label if set(self._mentioned(why)) <= {label} else None

    def settled_on(self, sentence: str, question: str) -> str | None:
        """Small models close with `It can be filed as "billing"` and leave out the marker."""
        said = sentence.replace(question.rstrip(".?!"), "")
        said = re.split(r'(?<=["”]),? (?:since|because|as) ', said)[0]  # a reason may hedge freely
        named = self._mentioned(said)
        if len(named) != 1 or named[0].casefold() in question.casefold():
            return None
        rest, quoted = re.subn(_SETTLES_ON.format(re.escape(named[0])), "", said, flags=re.I)
        doubted = any(sign.search(rest) for sign in (HEDGE, RETRACTION, REFUSAL, _SETS_ASIDE))
        return named[0] if quoted and not doubted else None
