"""Multiple choice: the options that a question lists, and which one an answer names."""

import re
import string
from collections.abc import Callable

_LABEL = re.compile(
    r"(?:[(\[（](?P<wrapped>[A-Za-z]|\d\d?)[)\]）]"
    r"|(?<![^\s*,;:?，；：？。])(?P<plain>[A-Za-z]|\d\d?)"
    r"(?:[)）、．：]|\*{0,2}(?:[.:]| -)(?=[\s*])))"
    r"\*{0,2}"
)
_ASKS_TO_CHOOSE = re.compile(r"option|choice|choose|which|select|pick|选|選", re.I)
_LEAD_IN = re.compile(r"(?:option|choice|letter|选项)\s*", re.I)
_NAMED = re.compile(
    r"[(\[]?(?P<label>[A-Za-z]|\d\d?)(?:[)\]][.:,]?|[.:](?!\w)|、| [-–—] | (?=\()|$)(?P<rest>.*)",
    re.S,
)
_ANOTHER_LABEL = re.compile(r"\([A-Za-z]\)|\b[B-HJ]\b|^\W*[A-Za-z]\W*$|\b(?:and|[Oo]ption) [AI]\b")
_DOUBT = re.compile(
    r"\b(?:or|maybe|perhaps|possibly|wrong|incorrect|(?:is|but) not|isn't)\b|^\W*and\b|\?|或", re.I
)


def list_options(question: str) -> dict[str, str]:
    """Return the question's last run of options, as text by lower-case label."""
    found = list(_LABEL.finditer(question))
    letters = list(string.ascii_lowercase)
    # Labels that start lines come first: an option may hold an "(a) ... (b) ..." of its own.
    leading = [label for label in found if _starts_line(question, label.start())]
    run = _last_run(leading, letters)
    inline = _last_run(found, letters)
    if not run or (inline[:1] == run[:1] and len(inline) > len(run)):
        run = inline
    # Numbered lines are as often steps or facts as they are options.
    if not run and _ASKS_TO_CHOOSE.search(question):
        run = _last_run(found, [str(number) for number in range(1, 100)])
    ends = [*(label.start() for label in run[1:]), len(question)]
    return {
        _name(label): _option_text(question[label.end() : end])
        for label, end in zip(run, ends, strict=False)
    }


def chosen(answer: str, options: dict[str, str], same: Callable[[str, str], bool]) -> set[str]:
    """Return the labels that an answer names: one, none, or several that share a text."""

    def labels_of(text: str) -> set[str]:
        exact = {label for label, option in options.items() if text == option}
        return exact or {label for label, option in options.items() if same(text, option)}

    by_text = labels_of(answer)
    label, rest = split_label(answer)
    if label not in options:
        return by_text
    # A lone "2" is the option that reads 2 before it is the second option.
    if by_text and (rest or answer.isdigit()):
        return by_text
    if not rest:
        return {label}
    if described := labels_of(rest) or labels_of(rest.strip("()")):
        return described & {label}
    return {label} if is_remark(rest) else set()


def split_label(answer: str) -> tuple[str, str]:
    """Split "(B) Lilting" into "b" and "Lilting". The label is empty if there is none."""
    lead_in = _LEAD_IN.match(answer)
    named = _NAMED.match(answer.replace("**", ""), lead_in.end() if lead_in else 0)
    return (named["label"].lower(), named["rest"].strip()) if named else ("", answer)


def is_remark(rest: str) -> bool:
    """Tell whether the words after a label neither take it back nor add another."""
    return not (_DOUBT.search(rest) or _ANOTHER_LABEL.search(rest))


def _name(label: re.Match[str]) -> str:
    return (label["wrapped"] or label["plain"]).lower()


def _starts_line(text: str, position: int) -> bool:
    return text[max(0, position - 12) : position].rstrip(" \t*-")[-1:] in ("", "\n")


def _style(label: re.Match[str]) -> tuple[str, bool]:
    return "".join(char for char in label[0] if not char.isalnum()), label[0].isupper()


def _last_run(found: list[re.Match[str]], names: list[str]) -> list[re.Match[str]]:
    # One run per style, so that "vitamin C." inside option (B) does not start option C.
    runs: dict[tuple[str, bool], list[re.Match[str]]] = {}
    best: list[re.Match[str]] = []
    for label in found:
        if _name(label) == names[0]:
            runs[_style(label)] = [label]
            continue
        run = runs.get(_style(label), [])
        if 0 < len(run) < len(names) and _name(label) == names[len(run)]:
            run.append(label)
            best = run
    return best


def _option_text(text: str) -> str:
    line = text.strip().partition("\n")[0].strip()
    return line.removesuffix(" or").rstrip(",;，；").strip() or line
