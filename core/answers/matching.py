"""Decide whether an answer says the same as the expected one. In doubt, it does not."""

import re
import unicodedata
from collections.abc import Callable

from induct_learn.core.answers.json_values import agreement
from induct_learn.core.answers.markers import MARKER
from induct_learn.core.answers.markup import answer_key, json_text, parse_json, unwrap
from induct_learn.core.answers.options import chosen, is_remark, list_options, split_label
from induct_learn.core.answers.quantities import WORDS, quantity, same_quantity, stated_quantity
from induct_learn.core.answers.reading import DOUBT, RETRACTION

Matcher = Callable[[str, str], bool]
"""A user's own comparison, called with the answer and then the expected answer."""

# Not NFKC, which would turn 2² into 22.
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {
    ord(fancy): ord(plain) for fancy, plain in zip("‘’“”−", "''\"\"-", strict=True)
}
_TRUTH = {"yes": True, "true": True, "no": False, "false": False}
_MEGA = re.compile(r"(?<=\d)( ?)M(?=(?:[A-ZΩ][a-z]?|[gm]|eV|b(?:yte)?(?:ps)?)?\b)")
_BYTES = re.compile(r"(?<=\d)( ?[kKMGT])B(?=(?:ps)?\b)")
# What follows a yes or a no must be a statement of its own that takes nothing back.
_STATEMENT = re.compile(
    r"(?!(?:in|on|to|at|for|with|when|as|up|after|once|some)\b)\S+ (?:\S+ ){0,8}?"
    r"(?:am|is|are|was|were|do|did|has|have|had|can(?:not)?|will|would|\w+n't|\w+(?:s|ed))\b"
    r"|(?:it|that|he|she|they|we|you|i)\b"
    r"|(?:of course|indeed|certainly|definitely|absolutely|exactly|correct|not at all)$"
)
_QUALIFIED = re.compile(
    r"\b(?:yes|no|true|false|or|but|if|unless|maybe|wait|sure|part(?:ly|ial\w*)?|mostly|somewhat"
    r"|sometimes|only|except|(?:al)?though|provided|assuming|probably|possibly|perhaps|depend\w*)\b"
)
# The words around an answer, which is group 1. They may go only if they raise no doubt.
_SURROUNDINGS = [
    re.compile(pattern, re.I)
    for pattern in (
        r"([^\W\d]+)!",
        r"(.+)です",
        r"(?:the )?(?:final |correct )?(?:answer|output|label)(?: is:?|:) (.+)",
        r"(?:sentiment|category|class|classification|result|verdict): (.+)",
        r"\d+\.[. ]*+((?:[KQRBN]?[a-h]?\d?x?[a-h]\d(?:=\w)?|O-O)[+#]?)",  # a chess move's number
        r"\*\*([^*]{1,100})\*\* [-–—] [^\d*]*",
        r"(.+?)\. (?:This|That|It|I hope|Let me know)\b\D{0,300}",
        r"(?:the|this|it)\b[\w' -]{0,80}? (?:is|are) (.+)",
    )
]
_REASON = re.compile(r",? \(?(?:because|since) ", re.I)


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
        return given == wanted and agreement(given, wanted, {}) == 1  # true is not 1
    if isinstance(given, dict) and (key := answer_key(given)):
        answer = json_text(given[key])
    if isinstance(wanted, dict) and len(wanted) == 1 and (key := answer_key(wanted)):
        expected = json_text(wanted[key])
    expected, question = _clean(expected), question.translate(_NARROW)
    return any(
        _same_choice(form, expected, question) for form in forms_of(answer, question) if form
    )


def _clean(text: str) -> str:
    text = unwrap(unicodedata.normalize("NFC", text).translate(_NARROW))
    return re.sub(r"\\(?=\$\d)|(?<=\d)\\(?=%)", "", text).replace("{,}", ",")  # LaTeX numbers


def fold(text: str) -> str:
    """The text without what is mere spelling. In a unit, case is not: 5 MW is not 5 mW."""
    text = _MEGA.sub(r"\1mega", _BYTES.sub(r"\1byte", unwrap(text)))
    text = " ".join(text.casefold().split())
    return text[:-1] if text.endswith((".", "。")) and text[-2:-1].isalnum() else text


def forms_of(answer: str, question: str) -> list[str]:
    """Return the answer, then what is left of it without the words around it."""
    answer = _clean(answer)
    forms = [answer]
    if fold(answer) in fold(question) and " " in answer:
        return forms
    if marker := MARKER.match(answer):
        forms.append(answer[marker.end() :])
    if _REASON.search(answer) and not re.search(r"\b(?:or|but)\b", answer):
        forms.append(_REASON.split(forms[-1])[0])
    for pattern in _SURROUNDINGS:
        if found := pattern.fullmatch(answer):
            around = f"{answer[: found.start(1)]} {answer[found.end(1) :]}".lower()
            if not (DOUBT.search(around) or RETRACTION.search(around)):
                forms.append(found[1])
    return [unwrap(form) for form in forms]


def _same_choice(answer: str, expected: str, question: str) -> bool:
    options = list_options(question)
    wanted = chosen(expected, options, same_value) if options else set()
    if wanted and (given := chosen(answer, options, same_value)):
        return bool(given & wanted)
    label, rest = split_label(expected)
    if label.isalpha() and not rest and label not in options:
        named, remark = split_label(answer)
        # Without options to go by, "C. elegans" is not option C.
        labelled = "(" in expected or ")" in answer[:3]
        return named == label and (not remark or (labelled and is_remark(remark)))
    return same_value(answer, expected, question)


def same_value(answer: str, expected: str, question: str = "") -> bool:
    answer, expected = fold(answer), fold(expected)
    if answer == expected:
        return True
    if not any(char.isalnum() for char in expected):
        return answer.replace(" ", "") == expected.replace(" ", "")
    if expected in _TRUTH:
        return _truth(answer) == _TRUTH[expected]
    if wanted := quantity(expected):
        if expected in WORDS and answer in re.findall(r"\d+", question):
            return False  # The task may be to spell that number out.
        given = quantity(answer) or stated_quantity(answer, question)
        if given or "," not in expected:  # 3,5 may also be a list
            return given is not None and same_quantity(given, wanted, question)
    if expected.count(" ") < 2 and re.sub(r"^(?:the|an?) (?=\w\w)", "", answer) == expected:
        return True
    return len(items := _items(expected)) > 1 and _items(answer) == items


def _truth(answer: str) -> bool | None:
    """Read "yes", "no!" and "no, it does not", but neither "no idea" nor "yes, in part"."""
    word, *rest = re.split(r"[,.!]| [-–—] ", answer, maxsplit=1)
    remark = "".join(rest).strip(" !")
    if remark and (_QUALIFIED.search(remark) or not _STATEMENT.match(remark)):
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
