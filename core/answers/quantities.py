"""Numbers as people write them: with separators, a unit or a few words around them."""

import re
from fractions import Fraction
from typing import NamedTuple

from induct_learn.core.answers.reading import DOUBT

NUMERAL = re.compile(r"-?(?:0|[1-9][0-9]{0,308})(?:\.[0-9]{1,340})?(?:[eE][-+]?[0-9]{1,3})?")
MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d?\d?\.\d\d0")

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
WORDS = {word: value for value, word in enumerate(_SMALL.split())}
WORDS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
WORDS |= {
    f"{tens}{joint}{ones}": WORDS[tens] + WORDS[ones]
    for tens in _TENS.split()
    for ones in _SMALL.split()[1:10]
    for joint in "- "
}
_QUANTITY = re.compile(
    r"(?P<sign>[-+]?)(?P<currency>[$€£¥]?) ?"
    r"(?P<digits>-?(?:\d+/0*[1-9]\d*|(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+"
    r"|(?P<decimal_comma>(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+),\d+)))"
    r"(?P<unit>(?:(?:,? )?(?:[^\W\d]|[%°$€£¥])(?:[^\W\d]|[ /,-])*)?)"
)
_MEASURE = re.compile(
    r"[%$€£¥]|°[cf]?|[kmc]?g|[kmc]m|ml|lb|oz|ft|mph|km/h|min|hour|minute|second|day|week|month"
    r"|year|degree|mile|(?:kilo|centi|milli)?(?:met(?:er|re)|lit(?:er|re)|gram)"
)
_CHANGES_THE_VALUE = re.compile(
    r"\b(?:(?:hundred|thousand|[mb]illi(?:on|ard)|trillion|dozen|third|quarter|fourth|fifth|tenth)"
    r"\w*|half|halves|lakh|crore|squared|cubed|factorial|pi|plus|minus|negative|below|and|to|bce?"
    r"|january|february|march|april|june|july|august|september|october|november|december"
    r"|[ap]m|[bm]l?n|mi[lo]|megam?|grand|per mille|basis points?"
    rf"|[a-fh-kn-rt-z]|{'|'.join([*_SMALL.split(), *_TENS.split()])})\b"
    r"|[万萬亿億百半多π²³½¼¾]|千(?![米克])"
)
_STATES_A_NUMBER = re.compile(
    r"(?:\b(?:is|are|was|were|be|has|have|had|equals?|costs?|needs?|takes?|makes?|gets?|pays?|paid"
    r"|spent|made|\w\w+ed|total of) |^\w+ ?= ?|[^\W\d负負第之a-z](?<=[\u3040-\u9fff]) ?)$"
)


class Quantity(NamedTuple):
    value: Fraction
    digits: str
    unit: str

    @property
    def is_ambiguous(self) -> bool:
        """Whether it is written like 1.000, which is a thousand in much of the world."""
        return bool(MAY_BE_THOUSANDS.fullmatch(self.digits))

    def stands_without_unit(self, question: str) -> bool:
        """55 litres is 55, but 5 million is not 5, and 0.5% is 0.5 only as a percentage."""
        if self.unit == "%" and not re.search(r"%|per ?cent", question, re.I):
            return self.value.denominator == 1 and abs(self.value) != 1
        return not self.unit.startswith("×")


def quantity(text: str) -> Quantity | None:
    if len(text) > 200:
        return None
    first, space, rest = text.partition(" ")
    if text in WORDS:
        text = str(WORDS[text])
    elif first in WORDS and rest.endswith("s"):
        text = f"{WORDS[first]}{space}{rest}"
    if not (found := _QUANTITY.fullmatch(text)):
        return None
    unit = re.sub(r"^(?:%|per ?cent|pct).*", "%", found["unit"].strip(", "))
    unit = {"dollars": "$", "euros": "€"}.get(unit, unit)
    unit = unit.removesuffix("s") if len(unit) > 2 else unit
    # Letters that touch the digits make 5k, 3x or 2nd, unless they are a known unit.
    touching = found["unit"][:1].isascii() and found["unit"][:1].isalpha()
    if _CHANGES_THE_VALUE.search(unit) or touching or (found["currency"] and unit == "m"):
        unit = unit if _MEASURE.fullmatch(unit) else f"×{unit}"
    if DOUBT.search(found["unit"]) or (found["sign"] and found["digits"][0] == "-"):
        return None
    digits = found["digits"]
    if found["decimal_comma"]:
        digits = digits.replace(".", "").replace(",", ".")
    value = Fraction(found["sign"] + digits.replace(",", ""))
    if found["currency"] and unit != found["currency"]:
        unit += found["currency"]
    return Quantity(value, digits.lstrip("-"), unit)


def stated_quantity(sentence: str, question: str) -> Quantity | None:
    """Read the only number of a plain statement such as "there are 6 apples"."""
    if len(sentence) > 200 or DOUBT.search(sentence) or sentence in question.casefold():
        return None
    sentence = sentence.replace("**", "")
    start = re.search(r"[-+]?[$€£¥]?\.?\d", sentence)
    if start and _STATES_A_NUMBER.search(sentence[: start.start()]):
        return quantity(sentence[start.start() :])
    return None


def same_quantity(given: Quantity, wanted: Quantity, question: str) -> bool:
    if given.value != wanted.value:
        return False
    if given.digits != wanted.digits and _spelling_matters(given, wanted, question):
        return False
    if given.unit and wanted.unit:
        return given.unit == wanted.unit
    if wanted.unit:
        return bool(_MEASURE.fullmatch(wanted.unit)) and wanted.stands_without_unit(question)
    return given.stands_without_unit(question)


def _spelling_matters(given: Quantity, wanted: Quantity, question: str) -> bool:
    """Spot codes (0101), fractions to reduce or convert, and versions (1.10)."""
    if re.match(r"0\d", wanted.digits) or given.is_ambiguous or wanted.is_ambiguous:
        return True
    if "/" in given.digits:
        return "/" in wanted.digits or given.digits in question
    if given.unit or wanted.unit:
        return False
    tenth_release = any(number.digits.endswith(".10") for number in (given, wanted))
    return tenth_release or bool(re.search(r"version|release", question, re.I))
