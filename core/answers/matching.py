"""Decide whether an answer says the same as the expected one. In doubt, it does not."""

import re
import unicodedata
from fractions import Fraction
from string import ascii_lowercase
from typing import NamedTuple

from induct_learn.core.answers.json_values import agreement
from induct_learn.core.answers.parsing import (
    MARKER,
    RETRACTION,
    answer_key,
    json_text,
    label_text,
    parse_json,
    parse_loose_json,
    unwrap,
)

# Full-width and typographic signs as plain ones. Not NFKC, which would turn 2² into 22.
_PLAIN_SIGNS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN_SIGNS |= str.maketrans("‘’“”−", "''\"\"-")
_DOUBT = (
    r"\b(?:not|no|never|none|n?either|n?or|maybe|perhaps|possibly|might|may|could|if|unless|but"
    r"|than|least|most|at best|more|less|fewer|over|under|unlikely|false|wrong|incorrect"
    r"|cannot|depends|roughly|approx\w*|probably"
    r"|ou|pas|oder|nicht|kein\w*)\b|n't|[?不没非或]|至少|最多|以上|以下|零下|分之|超过|[多少大小]于|ない|ません|または"
)
# The words around an answer, which is group 1. They may go only if they raise no doubt.
_SURROUNDINGS = (
    r"([^\W\d]+)!",
    r"(.+)です",
    r"(.+?),? \(?(?:because|since) .*",
    r"(?:the )?(?:final |correct )?(?:answer|output|label)(?: is:?|:) (.+)",
    r"(?:sentiment|category|class|classification|result|verdict): (.+)",
    r"\d+\.[. ]*+((?:[KQRBN]?[a-h]?\d?x?[a-h]\d(?:=\w)?|O-O)[+#]?)",  # a chess move's number
    r"\*\*([^*]{1,100})\*\* [-–—] [^\d*]*",
    r"(.+?)\. (?:This|That|It|I hope|Let me know)\b\D{0,300}",
    r"(?:the|this|it)\b[\w' -]{0,80}? (?:is|are) (.+)",
)

# Yes and no. What follows one must be a statement of its own that takes nothing back.
_TRUTH = {"yes": True, "true": True, "no": False, "false": False}
_CLAUSE = (
    r"(?!(?:in|on|to|at|for|with|when|as|up|after|once|some)\b)\S+ (?:\S+ ){0,8}?"
    r"(?:am|is|are|was|were|do|did|has|have|had|can(?:not)?|will|would|\w+n't|\w+(?:s|ed))\b"
    r"|(?:it|that|he|she|they|we|you|i)\b"
    r"|(?:of course|indeed|certainly|definitely|absolutely|exactly|correct|not at all)$"
)
_QUALIFIER = (
    r"\b(?:yes|no|true|false|or|but|if|unless|maybe|wait|sure|part(?:ly|ial\w*)?|mostly|somewhat"
    r"|sometimes|only|except|(?:al)?though|provided|assuming|probably|possibly|perhaps|depend\w*)\b"
)

# Lists
SEPARATOR = r"[,;|\n、，；]|(?<=\w)#(?=\w)|(?:^| )#| / "
_BULLET = r"(?:^| )(?:\d+[.)]|[-*•]) "

# Options
_OPTION_IN_QUESTION = re.compile(
    r"(?:(?P<bracket>[(\[（])|(?<![^\s*,;:?，；：？。]))(?P<name>[A-Za-z]|\d\d?)"
    r"(?(bracket)[)\]）]|(?:[)）、．：]|\*{0,2}(?:[.:]| -)(?=[\s*])))\*{0,2}"
)
_OPTION_IN_ANSWER = re.compile(
    r"(?i:(?:option|choice|letter|选项)\s*)?"
    r"[(\[]?([A-Za-z]|\d\d?)(?:[)\]][.:,]?|[.:](?!\w)|、| [-–—] | (?=\()|$)(.*)",
    re.S,
)
# Words after a label that take it back or add another.
_SECOND_CHOICE = (
    r"\([A-Za-z]\)|\b[B-HJ]\b|^\W*[A-Za-z]\W*$|\b(?:and|[Oo]ption) [AI]\b"
    r"|(?i:\b(?:or|maybe|perhaps|possibly|wrong|incorrect|(?:is|but) not|isn't)\b|^\W*and\b)|\?|或"
)

# Numbers
MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d?\d?\.\d\d0")  # 1.000 is a thousand in much of the world
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_SMALL.split())} | {
    f"{tens}{joint}{ones}" if value else tens: 10 * place + value
    for place, tens in enumerate(_TENS.split(), 2)
    for value, ones in enumerate(_SMALL.split()[:10])
    for joint in "- "
}
NUMBER_WORD = f"{_SMALL} {_TENS}".replace(" ", "|")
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
_MULTIPLIER = (
    r"\b(?:(?:hundred|thousand|[mb]illi(?:on|ard)|trillion|dozen|third|quarter|fourth|fifth|tenth)"
    r"\w*|half|halves|lakh|crore|squared|cubed|factorial|pi|plus|minus|negative|below|and|to|bce?"
    r"|january|february|march|april|june|july|august|september|october|november|december"
    r"|[ap]m|[bm]l?n|mi[lo]|megam?|grand|per mille|basis points?"
    rf"|[a-fh-kn-rt-z]|{NUMBER_WORD})\b|[万萬亿億百半多π²³½¼¾]|千(?![米克])"
)
_BEFORE_A_NUMBER = (
    r"(?:\b(?:is|are|was|were|be|has|have|had|equals?|costs?|needs?|takes?|makes?|gets?|pays?|paid"
    r"|spent|made|\w\w+ed|total of) |^\w+ ?= ?|[^\W\d负負第之a-z](?<=[\u3040-\u9fff]) ?)$"
)


def matches(answer: str, expected: str, question: str = "") -> bool:
    """Tell whether `answer` equals `expected`. The question supplies the options, if any."""
    answer, expected = answer.strip(), expected.strip()
    # Where the task is to reformat the input, an echo would pass as equivalent.
    if not expected or answer in ("", expected, question.strip()):
        return bool(answer) and answer == expected
    given, wanted = parse_json(unwrap(answer)), parse_json(unwrap(expected))
    if given is not None and type(given) is type(wanted):
        return given == wanted and agreement(given, wanted, {}) == 1  # true is not 1
    if (key := answer_key(wanted)) and len(wanted) == 1:
        expected = json_text(wanted[key])
    expected, question = _clean(expected), question.translate(_PLAIN_SIGNS)
    return any(
        _same_choice(form, expected, question) for form in forms_of(answer, question) if form
    )


def forms_of(answer: str, question: str) -> list[str]:
    """Return the answer, then what is left of it without the words around it."""
    answer = _clean(answer)
    forms = [answer]
    if " " in answer and fold(answer) in fold(question):
        return forms
    if marker := MARKER.match(answer):
        forms.append(answer[marker.end() :])
    for pattern in _SURROUNDINGS:
        if found := re.fullmatch(pattern, answer, re.I):
            around = f"{answer[: found.start(1)]} {answer[found.end(1) :]}".lower()
            if not (re.search(_DOUBT, around) or RETRACTION.search(around)):
                forms.append(found[1])
    return list(map(unwrap, forms))


def fold(text: str) -> str:
    """Remove what is mere spelling. In a unit, letter case is not: 5 MW is not 5 mW."""
    text = re.sub(r"(\d ?[kKMGT])B(?=(?:ps)?\b)", r"\1byte", unwrap(text))
    text = re.sub(r"(\d ?)M(?=(?:[A-ZΩ][a-z]?|[gm]|eV|b(?:yte)?(?:ps)?)?\b)", r"\1mega", text)
    return re.sub(r"(?<=[^\W_])[.。]$", "", " ".join(text.casefold().split()))


def label_key(text: str) -> str:
    """Return what the spellings of one label share: `Card arrival.` is `card_arrival`."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(re.sub(r"(?<=\w)[_-](?=[^\W\d])", " ", text).split()).rstrip(".。") or text


def _clean(text: str) -> str:
    text = unwrap(unicodedata.normalize("NFC", text).translate(_PLAIN_SIGNS))
    return re.sub(r"\\(?=\$\d)|(?<=\d)\\(?=%)", "", text).replace("{,}", ",")  # LaTeX numbers


def _same_choice(answer: str, expected: str, question: str) -> bool:
    options = list_options(question)
    if (wanted := chosen(expected, options)) and (given := chosen(answer, options)):
        return bool(given & wanted)
    label, rest = _split_label(expected)
    if label.isalpha() and not rest and label not in options:
        named, remark = _split_label(answer)
        # Without options to go by, "C. elegans" is not option C.
        labelled = "(" in expected or ")" in answer[:3]
        return named == label and (
            not remark or (labelled and not re.search(_SECOND_CHOICE, remark))
        )
    return same_value(answer, expected, question)


def same_value(answer: str, expected: str, question: str = "") -> bool:
    """Compare two texts as signs, a yes or no, a number, a word or a list."""
    answer, expected = fold(answer), fold(expected)
    if answer == expected or not any(map(str.isalnum, expected)):
        return answer.replace(" ", "") == expected.replace(" ", "")
    if expected in _TRUTH:
        word, *rest = re.split(r"[,.!]| [-–—] ", answer, maxsplit=1)
        remark = "".join(rest).strip(" !")
        is_qualified = remark and (re.search(_QUALIFIER, remark) or not re.match(_CLAUSE, remark))
        return not is_qualified and _TRUTH.get(unwrap(word)) == _TRUTH[expected]
    if wanted := quantity(expected):
        if expected in _WORDS and answer in re.findall(r"\d+", question):
            return False  # The task may be to spell that number out.
        if given := stated_quantity(answer, question):
            return given.equals(wanted, question)
        if "," not in expected:  # 3,5 may also be a list
            return False
    if expected.count(" ") < 2 and re.sub(r"^(?:the|an?) (?=\w\w)", "", answer) == expected:
        return True
    return len(items := _sequence(expected)) > 1 and _sequence(answer) == items


# Lists


def json_items(text: str) -> list[str] | None:
    """Return the items of a JSON list of plain values, or None for any other text."""
    items = parse_loose_json(text)
    if not isinstance(items, list) or any(isinstance(item, dict | list | None) for item in items):
        return None
    return list(map(label_text, items))


def split_list(text: str, separator: str = SEPARATOR) -> list[str]:
    """Return the items of a JSON list, or of a text that is split at the separator."""
    if (items := json_items(text)) is not None:
        return items
    return [piece.strip() for piece in re.split(separator, text) if piece and piece.strip()]


def _sequence(text: str) -> list[str]:
    """Split a text at its bullets, or else at its commas, or else at its spaces."""
    if re.match(rf"{_BULLET}\w", text):
        return split_list(text, rf",?{_BULLET}")
    if re.search(r"[,;、]", text):
        return list(map(unwrap, split_list(text, r"[,;、](?: and (?!.*[,;、]))?")))
    return split_list(text, " ")


# Options


def list_options(question: str) -> dict[str, str]:
    """Return the question's last run of options, as text by lower-case label."""
    found = list(_OPTION_IN_QUESTION.finditer(question))
    # Labels that start lines come first: an option may hold an "(a) ... (b) ..." of its own.
    leading = [
        label
        for label in found
        if question[max(0, label.start() - 12) : label.start()].rstrip(" \t*-")[-1:] in "\n"
    ]
    run, inline = _last_run(leading), _last_run(found)
    if not run or (inline[:1] == run[:1] and len(inline) > len(run)):
        run = inline
    # Numbered lines are as often steps or facts as they are options.
    if not run and re.search(r"(?i)option|choice|choose|which|select|pick|选|選", question):
        run = _last_run(found, numbered=True)
    options, end = {}, len(question)
    for label in reversed(run):
        line = question[label.end() : end].strip().partition("\n")[0].strip()
        options[label["name"].lower()] = line.removesuffix(" or").rstrip(",;，；").strip() or line
        end = label.start()
    return dict(reversed(options.items()))


def _last_run(found: list[re.Match[str]], numbered: bool = False) -> list[re.Match[str]]:
    """Return the last labels that count up from A, or from 1."""
    runs, best = {}, []
    for label in found:
        name = label["name"].lower()
        place = int(name) - 1 if numbered and name.isdigit() else ascii_lowercase.find(name)
        # One run per style, so that "vitamin C." inside option (B) does not start option C.
        style = re.sub(r"\w", "", label[0]), label[0].isupper(), name.isdigit()
        if place == 0:
            runs[style] = [label]
        elif place == len(runs.get(style, ())):
            best = runs[style]
            best.append(label)
    return best


def chosen(answer: str, options: dict[str, str]) -> set[str]:
    """Return the labels that an answer names: one, none, or several that share a text."""

    def labels_of(text: str) -> set[str]:
        exact = {label for label in options if text == options[label]}
        return exact or {label for label in options if same_value(text, options[label])}

    by_text = labels_of(answer)
    label, rest = _split_label(answer)
    # A lone "2" is the option that reads 2 before it is the second option.
    if label not in options or (by_text and (rest or answer.isdigit())):
        return by_text
    if rest and (described := labels_of(rest) or labels_of(rest.strip("()"))):
        return described & {label}
    return set() if re.search(_SECOND_CHOICE, rest) else {label}


def _split_label(answer: str) -> tuple[str, str]:
    """Split "(B) Lilting" into "b" and "Lilting". The label is empty if there is none."""
    named = _OPTION_IN_ANSWER.match(answer.replace("**", ""))
    return (named[1].lower(), named[2].strip()) if named else ("", answer)


def is_option(text: str, question: str) -> bool:
    """Tell whether the text is only a yes, a no, or one of the question's options."""
    text, options = unwrap(text), list_options(question)
    label, rest = _split_label(text)
    return text.lower() in _TRUTH or (label in options and rest in ("", unwrap(options[label])))


# Numbers


class Quantity(NamedTuple):
    """A number as it was written. A unit that changes the value starts with a times sign."""

    value: Fraction
    digits: str
    unit: str

    def stands_without_unit(self, question: str) -> bool:
        """Tell whether the unit may go: 55 litres is 55, but 5 million is not 5."""
        if self.unit == "%" and not re.search(r"(?i)%|per ?cent", question):
            return self.value.denominator == 1 and abs(self.value) != 1
        return not self.unit.startswith("×")

    def equals(self, wanted: "Quantity", question: str) -> bool:
        if self.value != wanted.value:
            return False
        if self.digits != wanted.digits and self._spelling_matters(wanted, question):
            return False
        if not wanted.unit:
            return self.stands_without_unit(question)
        if self.unit:
            return self.unit == wanted.unit
        return bool(_MEASURE.fullmatch(wanted.unit)) and wanted.stands_without_unit(question)

    def _spelling_matters(self, wanted: "Quantity", question: str) -> bool:
        """Spot codes (0101), fractions to reduce or convert, and versions (1.10)."""
        both = self.digits, wanted.digits
        if re.match(r"0\d", wanted.digits) or any(map(MAY_BE_THOUSANDS.fullmatch, both)):
            return True
        if "/" in self.digits:
            return "/" in wanted.digits or self.digits in question
        is_tenth = any(digits.endswith(".10") for digits in both)
        is_version = is_tenth or re.search(r"(?i)version|release", question)
        return bool(is_version) and not (self.unit or wanted.unit)


def quantity(text: str) -> Quantity | None:
    """Read a folded text that is one number, with any currency and unit."""
    word = text.partition(" ")[0] if text.endswith("s") else text  # "six", or "six apples"
    if word in _WORDS:
        text = text.replace(word, str(_WORDS[word]), 1)
    if len(text) > 200 or not (found := _QUANTITY.fullmatch(text)):
        return None
    sign, currency, digits, decimal_comma, after = found.groups()
    if re.search(_DOUBT, after) or (sign and digits[0] == "-"):
        return None
    unit = re.sub(r"^(?:%|per ?cent|pct).*", "%", after.strip(", "))
    unit = {"dollars": "$", "euros": "€"}.get(unit) or re.sub(r"(?<=..)s$", "", unit)
    # Letters that touch the digits make 5k, 3x or 2nd, unless they are a known unit.
    multiplies = (
        re.search(_MULTIPLIER, unit) or re.match("[a-z]", after) or (currency and unit == "m")
    )
    if multiplies and not _MEASURE.fullmatch(unit):
        unit = f"×{unit}"
    if decimal_comma:
        digits = digits.replace(".", "").replace(",", ".")
    value = Fraction(sign + digits.replace(",", ""))
    return Quantity(value, digits.lstrip("-"), unit.removesuffix(currency) + currency)


def stated_quantity(text: str, question: str) -> Quantity | None:
    """Read a number, or the only one in a plain statement such as "there are 6 apples"."""
    if (number := quantity(text)) or re.search(_DOUBT, text) or text in question.casefold():
        return number
    parts = re.match(r"(\D{1,200}?)([-+]?[$€£¥]?\.?\d.*)", text.replace("**", ""))
    return quantity(parts[2]) if parts and re.search(_BEFORE_A_NUMBER, parts[1]) else None


def read_number(text: str, question: str) -> Fraction | None:
    """Return the number that an answer states, unless its words or its point leave a doubt."""
    for form in forms_of(text, question):
        found = stated_quantity(fold(form), question)
        if found and found.stands_without_unit(question):
            return None if MAY_BE_THOUSANDS.fullmatch(found.digits) else found.value
    return None
