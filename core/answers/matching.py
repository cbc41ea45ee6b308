"""Decide whether an answer says the same as the expected one. In doubt, it does not."""

import json
import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from induct_learn.core.answers.markup import answer_key, json_text, parse_json, unwrap
from induct_learn.core.answers.options import chosen, is_remark, list_options, split_label
from induct_learn.core.answers.reading import RETRACTION

Matcher = Callable[[str, str], bool]
"""A user's own comparison, called with the answer and then the expected answer."""

# Not NFKC, which would turn 2² into 22.
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {
    ord(fancy): ord(plain) for fancy, plain in zip("‘’“”−", "''\"\"-", strict=True)
}
_TRUTH = {"yes": True, "true": True, "no": False, "false": False}
_DOUBT = re.compile(
    r"\b(?:not|no|never|none|n?either|n?or|maybe|perhaps|possibly|might|may|could|if|unless|but"
    r"|than|least|most|at best|more|less|fewer|over|under|unlikely|false|wrong|incorrect"
    r"|cannot|depends"
    r"|ou|pas|oder|nicht|kein\w*)\b|n't|[?不没非或]|至少|最多|以上|以下|零下|分之|超过|[多少大小]于|ない|ません|または"
)
_LEAD_IN = re.compile(r"(?:the )?(?:final |correct )?(?:answer|output|label)(?: is:?|:) ", re.I)
_FIELD_NAME = re.compile(r"(?:sentiment|category|class|classification|result|verdict): ", re.I)
_REMARK = re.compile(r"\. (?:This|That|It|I hope|Let me know)\b\D{0,300}$")
_BOLD_THEN_REMARK = re.compile(r"\*\*([^*]{1,100})\*\* [-–—] [^\d*]*$")
_REASON = re.compile(r" \(?(?:because|since) ", re.I)
_CHESS_MOVE_NUMBER = re.compile(r"\d+\.[. ]*(?=(?:[KQRBN]?[a-h]?\d?x?[a-h]\d(?:=\w)?|O-O)[+#]?$)")

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_SMALL.split())}
_WORDS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_WORDS |= {
    f"{tens}{joint}{ones}": _WORDS[tens] + _WORDS[ones]
    for tens in _TENS.split()
    for ones in _SMALL.split()[1:10]
    for joint in "- "
}
_QUANTITY = re.compile(
    r"(?P<sign>[-+]?)(?P<currency>[$€£¥]?) ?"
    r"(?P<digits>-?(?:\d+/0*[1-9]\d*|(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+))"
    r"(?P<unit>(?: ?(?:[^\W\d]|[%°$€£¥])(?:[^\W\d]|[ /,-])*)?)"
)
_MEASURE = re.compile(
    r"[%$€£¥]|°[cf]?|[kmc]?g|[kmc]m|ml|lb|oz|ft|mph|km/h|min|hour|minute|second|day|week|month"
    r"|year|degree|mile|(?:kilo|centi|milli)?(?:met(?:er|re)|lit(?:er|re)|gram)"
)
_CHANGES_THE_VALUE = re.compile(
    r"\b(?:(?:hundred|thousand|[mb]illi(?:on|ard)|trillion|dozen|third|quarter|fourth|fifth|tenth)"
    r"\w*|half|halves|lakh|crore|squared|cubed|factorial|pi|plus|minus|negative|below|and|to|bce?"
    r"|january|february|march|april|june|july|august|september|october|november|december"
    rf"|[ap]m|[bm]n|[a-fh-kn-rt-z]|{'|'.join([*_SMALL.split(), *_TENS.split()])})\b"
    r"|[万萬亿億百半多π²³½¼¾]|千(?![米克])"
)
_STATES_A_NUMBER = re.compile(
    r"(?:\b(?:is|are|was|were|be|has|have|had|equals?|costs?|needs?|takes?|makes?|gets?|pays?|paid"
    r"|spent|made|\w\w+ed|total of) |^\w+ ?= ?|[^\W\d负負第之a-z](?<=[\u3040-\u9fff]) ?)$"
)


class _Quantity(NamedTuple):
    value: Fraction
    digits: str
    unit: str


def matches(answer: str, expected: str, question: str = "") -> bool:
    """Tell whether `answer` equals `expected`. The question supplies the options, if any."""
    answer, expected = answer.strip(), expected.strip()
    if not answer or not expected or answer == expected:
        return bool(answer) and answer == expected
    # Where the task is to reformat the input, an echo would pass as equivalent.
    if answer == question.strip():
        return False
    given, wanted = parse_json(unwrap(answer)), parse_json(unwrap(expected))
    if given is not None and type(given) is type(wanted):
        return _same_json(given, wanted)
    if isinstance(given, dict) and (key := answer_key(given)):
        answer = json_text(given[key])
    if isinstance(wanted, dict) and len(wanted) == 1 and (key := answer_key(wanted)):
        expected = json_text(wanted[key])
    expected, question = _clean(expected), question.translate(_NARROW)
    return any(_same_choice(form, expected, question) for form in _forms(answer, question) if form)


def _clean(text: str) -> str:
    text = unwrap(unicodedata.normalize("NFC", text).translate(_NARROW))
    return re.sub(r"\\(?=\$\d)|(?<=\d)\\(?=%)", "", text).replace("{,}", ",")  # LaTeX numbers


def _fold(text: str) -> str:
    text = " ".join(unwrap(text).casefold().split())
    return text[:-1] if text.endswith((".", "。")) and text[-2:-1].isalnum() else text


def _forms(answer: str, question: str) -> list[str]:
    """Return the answer, then what is left of it without the words around it."""
    answer = _clean(answer)
    forms = [answer]
    if _fold(answer) in _fold(question) and " " in answer:
        return forms
    if answer.endswith("!") and answer[:-1].isalpha():
        forms.append(answer[:-1])
    if lead := _LEAD_IN.match(answer) or _CHESS_MOVE_NUMBER.match(answer):
        forms.append(answer[lead.end() :])
    if (reason := _REASON.search(answer)) and not re.search(r"\b(?:or|but)\b", answer):
        forms.append(forms[-1].partition(reason[0])[0].rstrip(","))
    if (field := _FIELD_NAME.match(answer)) and not _DOUBT.search(answer.lower()):
        forms.append(answer[field.end() :])
    if (bold := _BOLD_THEN_REMARK.match(answer)) and not _DOUBT.search(answer.lower()):
        forms.append(bold[1])
    remark = _REMARK.search(answer)
    if remark and not _DOUBT.search(remark[0].lower()) and not RETRACTION.search(remark[0]):
        forms.append(answer[: remark.start()])
    statement = re.fullmatch(r"(?:the|this|it)\b[\w' -]{0,80}? (?:is|are) (.+)", answer, re.I)
    if statement and not _DOUBT.search(answer[: statement.start(1)].lower()):
        forms.append(statement[1])
    return [unwrap(form) for form in forms]


def _same_choice(answer: str, expected: str, question: str) -> bool:
    options = list_options(question)
    wanted = chosen(expected, options, _same_value) if options else set()
    if wanted and (given := chosen(answer, options, _same_value)):
        return bool(given & wanted)
    label, rest = split_label(expected)
    if label.isalpha() and not rest and label not in options:
        named, remark = split_label(answer)
        # Without options to go by, "C. elegans" is not option C.
        labelled = "(" in expected or ")" in answer[:3]
        return named == label and (not remark or (labelled and is_remark(remark)))
    return _same_value(answer, expected, question)


def _same_value(answer: str, expected: str, question: str = "") -> bool:
    answer, expected = _fold(answer), _fold(expected)
    if answer == expected:
        return True
    if not any(char.isalnum() for char in expected):
        return answer.replace(" ", "") == expected.replace(" ", "")
    if expected in _TRUTH:
        return _truth(answer) == _TRUTH[expected]
    if wanted := _quantity(expected):
        if expected in _WORDS and answer in re.findall(r"\d+", question):
            return False  # The task may be to spell that number out.
        given = _quantity(answer) or _stated_quantity(answer, question)
        return given is not None and _same_quantity(given, wanted, question)
    if expected.count(" ") < 2 and re.sub(r"^(?:the|an?) (?=\w\w)", "", answer) == expected:
        return True
    return len(items := _items(expected)) > 1 and _items(answer) == items


def _same_json(given: object, wanted: object) -> bool:
    def canonical(value: object) -> str:
        return json.dumps(value, sort_keys=True, default=number)

    def number(value: Decimal) -> int | float:
        return int(float(value)) if float(value).is_integer() else float(value)

    # Python alone would take true for 1.
    return given == wanted and canonical(given) == canonical(wanted)


def _truth(answer: str) -> bool | None:
    """Read "yes", "no!" and "no, it does not", but neither "no idea" nor "yes, or no"."""
    word, *rest = re.split(r"[,.!]| [-–—] ", answer, maxsplit=1)
    if rest and re.search(r"\b(?:yes|no|true|false|or|but|if|unless|maybe|wait|sure)\b", rest[0]):
        return None
    return _TRUTH.get(unwrap(word))


def _items(text: str) -> list[str]:
    if isinstance(values := parse_json(text), list):
        return [json_text(value) for value in values]
    if re.match(r"(?:1[.)]|[-*•]) \w", text):
        return [item.strip(" ,") for item in re.split(r"(?:^| )(?:\d+[.)]|[-*•]) ", text)[1:]]
    items = [item.strip() for item in re.split(r"[,;、]", text)]
    if len(items) == 1:
        return text.split()
    return [unwrap(item) for item in (*items[:-1], items[-1].removeprefix("and "))]


def _quantity(text: str) -> _Quantity | None:
    if len(text) > 200:
        return None
    first, space, rest = text.partition(" ")
    if text in _WORDS:
        text = str(_WORDS[text])
    elif first in _WORDS and rest.endswith("s"):
        text = f"{_WORDS[first]}{space}{rest}"
    if not (found := _QUANTITY.fullmatch(text)):
        return None
    unit = found["unit"].strip()
    unit = {"percent": "%", "dollars": "$", "euros": "€"}.get(unit, unit)
    unit = unit.removesuffix("s") if len(unit) > 2 else unit
    # Letters that touch the digits make 5k, 3x or 2nd, unless they are a known unit.
    touching = found["unit"][:1].isascii() and found["unit"][:1].isalpha()
    if _CHANGES_THE_VALUE.search(unit) or touching:
        unit = unit if _MEASURE.fullmatch(unit) else f"×{unit}"
    if _DOUBT.search(found["unit"]) or (found["sign"] and found["digits"][0] == "-"):
        return None
    value = Fraction(found["sign"] + found["digits"].replace(",", ""))
    if found["currency"] and unit != found["currency"]:
        unit += found["currency"]
    return _Quantity(value, found["digits"].lstrip("-"), unit)


def _stated_quantity(sentence: str, question: str) -> _Quantity | None:
    """Read the only number of a plain statement such as "there are 6 apples"."""
    if len(sentence) > 200 or _DOUBT.search(sentence) or sentence in _fold(question):
        return None
    sentence = sentence.replace("**", "")
    start = re.search(r"[-+]?[$€£¥]?\.?\d", sentence)
    if start and _STATES_A_NUMBER.search(sentence[: start.start()]):
        return _quantity(sentence[start.start() :])
    return None


def _same_quantity(given: _Quantity, wanted: _Quantity, question: str) -> bool:
    if given.value != wanted.value:
        return False
    if given.digits != wanted.digits and _spelling_matters(given, wanted, question):
        return False
    if given.unit and wanted.unit:
        return given.unit == wanted.unit
    if wanted.unit:
        return bool(_MEASURE.fullmatch(wanted.unit))
    return not given.unit.startswith("×")


def _spelling_matters(given: _Quantity, wanted: _Quantity, question: str) -> bool:
    """Spot codes (0101), fractions to reduce or convert, and versions (1.10)."""
    if re.match(r"0\d", wanted.digits):
        return True
    if "/" in given.digits:
        return "/" in wanted.digits or given.digits in question
    if given.unit or wanted.unit:
        return False
    tenth_release = any(number.digits.endswith(".10") for number in (given, wanted))
    return tenth_release or bool(re.search(r"version|release", question, re.I))
