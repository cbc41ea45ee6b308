"""What the examples show about their answers. Each sign errs towards an open answer."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from induct_learn.core.answers.matching import same_value
from induct_learn.core.answers.options import chosen, list_options
from induct_learn.core.answers.quantities import MAY_BE_THOUSANDS, WORDS, quantity
from induct_learn.core.answers.reading import NOTHING
from induct_learn.core.answers.types.choice import Form
from induct_learn.core.answers.types.listed import MOST_LABELS, label_key

T = TypeVar("T")

LONGEST_LABEL = 80
SAMPLE = 500  # examples, for the signs that read each input
NEARLY_ALL = 0.8
PLENTY = 60  # examples, enough for an open answer to have shown a rare value

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,2}(?:,[0-9]{3})+|[1-9][0-9]{0,99})(?:\.([0-9]+))?")
_NUMBER_INSIDE = re.compile(rf"\d[\d,]*(?:\.\d+)?|\b(?:{'|'.join(filter(str.isalpha, WORDS))})\b")
_OPTION = re.compile(r"(\(?)([A-Za-z]|\d\d?)\)?")
_DATE_OR_TIME = re.compile(r"\d[-/.]\d\d?[-/.]\d|\d:\d\d|[a-z] \d\d?, \d{4}")


class Solved(NamedTuple):
    question: str
    answer: str


def sample(items: Sequence[T]) -> Sequence[T]:
    return items[:: len(items) // SAMPLE + 1]


def share(signs: Iterable[object]) -> float:
    seen = list(map(bool, signs))
    return sum(seen) / len(seen) if seen else 0.0


def spellings(answers: Iterable[str]) -> dict[str, str]:
    """Each answer's commonest spelling: a stray `Billing.` is no label beside `billing`."""
    counts = Counter(answers)
    groups = defaultdict(list)
    for answer, _ in counts.most_common():
        groups[label_key(answer)].append(answer)
    spelt: dict[str, str] = {}
    for group in groups.values():
        # Symbols that recur, such as m and M, or mW and MW, are meant to differ.
        are_symbols = any(re.fullmatch(r".|[a-z][A-Z].?", one) for one in group)
        spelt |= {one: one if are_symbols and counts[one] > 1 else group[0] for one in group}
    return spelt


def closed_list(rows: Sequence[Solved]) -> list[str]:
    """The answers as labels, or nothing if an answer not yet seen is likely."""
    written = Counter(row.answer for row in rows)
    if not 2 <= len(written) <= 3 * MOST_LABELS or max(map(len, written)) > LONGEST_LABEL:
        return []
    spelt = spellings(written.elements())
    counts = Counter(spelt[row.answer] for row in rows)
    # The share of answers seen only once estimates the chance that the next one is new. The
    # commonest is left out, as a frequent `none` says nothing about the rest.
    once, others = list(counts.values()).count(1), len(rows) - max(counts.values())
    finds_nothing = any(answer.casefold() in NOTHING for answer in counts)
    rare = max(0 if finds_nothing else 1, others // 20)
    if len(counts) - once < 2 or len(counts) > MOST_LABELS or once > rare:
        return []
    amounts = {one for one in counts if _DATE_OR_TIME.search(one) or quantity(one.casefold())}
    if 2 * len(amounts) > len(counts):
        return sorted(counts) if _are_codes([row for row in rows if row.answer in amounts]) else []
    return [] if _are_extracted(rows, counts) else sorted(counts)


def _are_extracted(rows: Sequence[Solved], counts: Counter[str]) -> bool:
    """Whether the answers are copied out of their inputs, as names are, which never run out."""
    signs = defaultdict(list)
    commonest = [label for label, _ in counts.most_common(2)]
    for question, answer in sample(rows):
        # An input that holds another answer too is offering a choice.
        other = commonest[answer == commonest[0]]
        signs[answer].append(holds(question, answer) and not holds(question, other))
    uncopied = [answer for answer, copied in signs.items() if not any(copied)]
    copied = (sign for answer, seen in signs.items() if answer not in uncopied for sign in seen)
    if len(uncopied) > 1 or share(copied) < NEARLY_ALL:
        return False
    are_names = len(rows) < PLENTY and any("@" in one or not one.islower() for one in counts)
    return bool(uncopied) or are_names or min(counts.values()) < 3


def holds(question: str, answer: str) -> bool:
    question, answer = question.casefold(), answer.casefold()
    whole_word = rf"(?<![a-z0-9]){re.escape(answer)}(?![a-z0-9])"
    return answer in question and bool(re.search(whole_word, question))


def are_numbers(rows: Sequence[Solved]) -> bool:
    """Not codes such as 007, versions such as 1.9 and 1.10, or numbers copied as identifiers."""
    answers = {row.answer for row in rows}
    if not all(map(_NUMBER.fullmatch, answers)):
        return False
    fractions = {answer.partition(".")[2] for answer in answers} - {""}
    widths = set(map(len, fractions))
    may_be_thousands = widths == {3} and any(map(MAY_BE_THOUSANDS.fullmatch, answers))
    if may_be_thousands or ("10" in fractions and 1 in widths):
        return False
    lengths = {len(row.answer) if row.answer.isdigit() else 0 for row in rows}
    could_start_with_zero = len(lengths) == 1 and min(lengths) >= 5 and len(answers) > 2
    return not (could_start_with_zero and all(holds(*row) for row in sample(rows)))


def _are_codes(rows: Sequence[Solved]) -> bool:
    """Whether numbers name classes. Counts run on from small numbers, and sums need operands."""
    counts = Counter(row.answer for row in rows)
    widths = set(map(len, counts))
    if not all(map(str.isdecimal, counts)) or min(counts.values()) < 2 or min(widths) < 2:
        return False
    least, most = min(map(int, counts)), max(map(int, counts))
    is_padded = any(code.startswith("0") for code in counts)
    are_counts = most < 100 and most - least < 2 * len(counts) and not is_padded
    if are_counts or 1900 <= least <= most <= 2100:  # or years
        return False
    return share(map(_comes_from_the_input, sample(rows))) < 0.5


def _comes_from_the_input(row: Solved) -> bool:
    numbers = _NUMBER_INSIDE.findall(row.question.casefold())
    is_priced = re.search(r"[$€£¥%]", row.question)
    return len(numbers) > 1 or bool(is_priced) or any(same_value(n, row.answer) for n in numbers)


def form_is_the_task(rows: Sequence[Solved]) -> bool:
    """Whether most answers are a piece of their input with only its spelling changed."""
    # A plain 12 shows neither way whether numbers are being given commas.
    telling = (row for row in sample(rows) if not re.fullmatch(r"-?[1-9]\d{0,2}", row.answer))
    return share(map(_is_respelt, telling)) > 0.5


def _is_respelt(row: Solved) -> bool:
    question, answer = row
    if re.fullmatch(r"\W?[\d.,]+", answer) and (number := quantity(answer)):
        inside = [one.rstrip(",") for one in _NUMBER_INSIDE.findall(question) if one[0].isdigit()]
        values = [found.value for found in map(quantity, inside) if found]
        is_dressed = re.search(r"\d,\d|^0\d|\.\d*0$", answer)
        return bool(is_dressed) and abs(number.value) in values and answer not in question
    letters, among = (re.sub(r"[\W_]", "", text.casefold()) for text in (answer, question))
    return bool(letters) and letters in among and answer.strip("[]") not in question


def option_form(rows: Sequence[Solved], *, declared: bool = False) -> Form | None:
    """How the answers write an option, if they are options. A stray row is allowed for."""
    forms: Counter[Form | None] = Counter(_option_form(*row) for row in sample(rows))
    named = forms.total() - forms.pop(None, 0)
    if not forms or (not declared and named < NEARLY_ALL * len(sample(rows))):
        return None
    return forms.most_common(1)[0][0]


def _option_form(question: str, answer: str) -> Form | None:
    options, named = list_options(question), _OPTION.fullmatch(answer)
    if answer in options.values() and not (named and named[2].isalpha()):
        return "text"
    if named and (named[2].lower() in options or re.fullmatch(r"\([A-Z]\)", answer)):
        if named[2].isdigit():
            return "(1)" if named[1] else "1"
        if named[2].islower():
            return "(a)" if named[1] else "a"
        return "(A)" if named[1] else "A"
    if not options or not chosen(answer, options, same_value):
        return None
    return "text" if any(same_value(answer, one) for one in options.values()) else "(A)"
