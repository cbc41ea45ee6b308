"""Infer the answer type from the examples.

Each sign errs towards an open answer, since a wrong list of labels makes right answers impossible.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from induct_learn.core.answers import matching
from induct_learn.core.answers.matching import json_items, label_key, quantity, same_value
from induct_learn.core.answers.parsing import NOTHING, json_text, parse_loose_json, unboxed
from induct_learn.core.answers.types import (
    MOST_LABELS,
    AnswerType,
    Choice,
    Json,
    Label,
    Labels,
    Number,
    Text,
)
from induct_learn.core.errors import InductLearnError, quote
from induct_learn.core.example import Example
from induct_learn.core.schemas import schema_of

LONGEST_LABEL = 80
SAMPLE = 500  # examples, for the signs that read each input
PLENTY = 60  # examples, enough for an open answer to have shown a rare value
NEARLY_ALL = 0.8
OFTEN = 0.05  # in a large file, any rarer sign may be a coincidence

_NUMBER = r"-?(?:0|[1-9][0-9]{0,2}(?:,[0-9]{3})+|[1-9][0-9]{0,99})(?:\.[0-9]+)?"
_DIGITS = r"\d(?:[\d,]*\d)?(?:\.\d+)?"
_DATE_OR_TIME = r"\d[-/.]\d\d?[-/.]\d|\d:\d\d|[a-z] \d\d?, \d{4}"
_YES_OR_NO = r"(?i)yes|no|oui|non|ja|nein|sí|はい|いいえ|是|不"

Examples = list[Example]


def infer_type(examples: Examples, open_ended: bool) -> AnswerType:
    """Return the type that the answers show. `open_ended` forbids a closed list."""
    if not (examples := _distinct(examples)):
        return Text()
    answers = _answers(examples)
    if not open_ended and share(examples, _option_form) >= NEARLY_ALL:
        return complete_type("choice", examples)
    if listing := _list_type(examples, open_ended):
        return listing
    if all(_is_nothing(text) or text.lstrip()[:1] in "{[" for text in answers):
        values = _json_values(answers)
        if len(values) >= NEARLY_ALL * len(answers):
            return Json(schema=schema_of(values))
    if not open_ended:
        _refuse_spaced_sets(answers)
        # Bare letters may name options that are spoken, or listed in a way that we cannot read.
        if answers.keys() - set("ABCDEF") and (labels := _closed_list(examples)):
            return Label(labels=_refuse_objects(labels))
    exact = _form_is_the_task(examples)
    return Number() if _are_numbers(examples) and not exact else Text(exact=exact)


def complete_type(kind: str, examples: Examples) -> AnswerType:
    """Return a type of the declared kind, with its labels, schema or form from the examples."""
    examples = _distinct(examples)
    if kind == "text":
        return Text(exact=_form_is_the_task(examples))
    if kind == "choice":
        forms = Counter(filter(None, map(_option_form, _sample(examples))))
        return Choice(form=max(forms, key=forms.__getitem__, default="(A)"))
    if kind == "json":
        values = _json_values(_answers(examples))
        return Json(schema=schema_of(values)) if values else Json()
    items = (
        item
        for example in examples
        for text in example.accepted
        for item in (items_of(text) if kind == "labels" else json_items(text) or [text])
    )
    labels = sorted(set(_spellings(Counter(filter(str.strip, items))).values()))
    if not 2 <= len(labels) <= MOST_LABELS:
        raise InductLearnError(
            f'`answer="{kind}"` needs from 2 to {MOST_LABELS:,} labels, and the examples show '
            f'{len(labels):,}. List them with `labels=`, or give `answer="text"`.'
        )
    return (Labels if kind == "labels" else Label)(labels=_refuse_objects(labels))


def share(examples: Examples, sign: Callable[[Example], object]) -> float:
    """Return the share of the examples that show a sign, judging a large file by a sample."""
    sample = _sample(examples)
    return len(list(filter(sign, sample))) / max(len(sample), 1)


def _sample(examples: Examples) -> Examples:
    return examples[:: len(examples) // SAMPLE + 1]


def _distinct(examples: Examples) -> Examples:
    """Drop mere repeats, which are no sign that an answer recurs, and examples with no answer."""
    return list({(e.identity, *e.accepted): e for e in examples if e.output}.values())


def _answers(examples: Examples) -> Counter[str]:
    return Counter(e.answer for e in examples)


def _is_nothing(text: str) -> bool:
    return text.casefold() in NOTHING


def _holds(question: str, answer: str) -> bool:
    question, answer = question.casefold(), answer.casefold()
    whole_word = rf"(?<![a-z0-9]){re.escape(answer)}(?![a-z0-9])"
    return answer in question and bool(re.search(whole_word, question))


def _json_values(answers: Iterable[str]) -> list[object]:
    """Return the answers that are objects or arrays, with null if some hold nothing."""
    values = [value for value in map(parse_loose_json, answers) if value is not None]
    return [*values, None] if values and any(map(_is_nothing, answers)) else values


def _option_form(example: Example) -> Any:
    """Return how the answer writes an option of its question, or None if it names none."""
    options, answer = matching.list_options(example.input), example.answer
    label = re.fullmatch(r"\(?([A-Za-z]|\d\d?)\)?", answer)
    is_label = label and (label[1].lower() in options or re.fullmatch(r"\([A-Z]\)", answer))
    # A lone 2 is the option that reads 2 before it is the second option.
    if is_label and not (answer.isdigit() and answer in options.values()):
        first = "1" if answer.strip("()").isdigit() else "a" if answer.islower() else "A"
        return f"({first})" if "(" in answer else first
    if any(same_value(answer, text) for text in options.values()):
        return "text"
    return "(A)" if options and matching.chosen(answer, options) else None


# Labels


def _closed_list(examples: Examples) -> list[str]:
    """Return the answers as labels, or nothing if an answer not yet seen is likely."""
    examples = [Example(e.input, text) for e in examples for text in e.accepted]
    written = _answers(examples)
    if not 2 <= len(written) <= 3 * MOST_LABELS or max(map(len, written)) > LONGEST_LABEL:
        return []
    counts = Counter(map(_spellings(written).__getitem__, written.elements()))
    # The share of answers seen only once estimates the chance that the next one is new. The
    # commonest is left out, as a frequent `none` says nothing about the rest.
    once, others = list(counts.values()).count(1), len(examples) - max(counts.values())
    allowed = max(not any(map(_is_nothing, counts)), others // 20)
    if len(counts) - once < 2 or len(counts) > MOST_LABELS or once > allowed:
        return []
    amounts = {text for text in counts if re.search(_DATE_OR_TIME, text) or quantity(text.lower())}
    if 2 * len(amounts) > len(counts):
        is_closed = _are_codes([e for e in examples if e.answer in amounts])
    else:
        is_closed = not _are_extracted(examples, counts)
    return sorted(counts) if is_closed else []


def _spellings(counts: Counter[str]) -> dict[str, str]:
    """Map each answer to its commonest spelling: a stray `Billing.` is no label of its own."""
    # Symbols that recur, such as m and M, or mW and MW, are meant to differ.
    symbols = {label_key(text) for text in counts if re.fullmatch(r".|[a-z][A-Z].?", text)}
    commonest: dict[str, str] = {}
    spelt = {}
    for text, count in counts.most_common():
        usual = commonest.setdefault(key := label_key(text), text)
        spelt[text] = text if key in symbols and count > 1 else usual
    return spelt


def _are_extracted(examples: Examples, counts: Counter[str]) -> bool:
    """Tell whether the answers are copied from their inputs, like names, which never run out."""
    (first, _), (second, _) = counts.most_common(2)

    def is_copied(example: Example) -> bool:
        # An input that holds another answer too is offering a choice.
        other = second if example.answer == first else first
        return _holds(example.input, example.answer) and not _holds(example.input, other)

    sample = _sample(examples)
    uncopied = _answers(sample).keys() - {e.answer for e in sample if is_copied(e)}
    rest = [e for e in sample if e.answer not in uncopied]
    if len(uncopied) > 1 or share(rest, is_copied) < NEARLY_ALL:
        return False
    are_names = len(examples) < PLENTY and any("@" in text or not text.islower() for text in counts)
    return bool(uncopied) or are_names or min(counts.values()) < 3


def _refuse_objects(labels: list[str]) -> list[str]:
    for label in labels:
        if label.startswith("{") and parse_loose_json(label):
            raise InductLearnError(
                f"The answer {quote(label)} is a JSON object, and no label. Write the labels "
                'alone, and give `answer="labels"` if an answer may be several.'
            )
    return labels


def _refuse_spaced_sets(answers: Iterable[str]) -> None:
    """Stop where every longer answer is only several of the one-word answers."""
    words = set(filter(str.isidentifier, answers))
    longer = [text for text in answers if " " in text]
    if longer and all(len(words & {*listed}) == len(listed) for listed in map(str.split, longer)):
        raise InductLearnError(
            f"The answer {quote(longer[0])} may be a set of labels. If so, separate "
            'them with commas. If not, give `answer="label"` or `answer="text"`.'
        )


# Numbers, and texts whose form counts


def _are_numbers(examples: Examples) -> bool:
    """Tell numbers from codes such as 007, versions such as 1.10, and copied identifiers."""
    answers = _answers(examples)
    if not all(re.fullmatch(_NUMBER, text) for text in answers):
        return False
    fractions = {text.partition(".")[2] for text in answers} - {""}
    widths = set(map(len, fractions))
    may_be_thousands = widths == {3} and any(map(matching.MAY_BE_THOUSANDS.fullmatch, answers))
    if may_be_thousands or ("10" in fractions and 1 in widths):
        return False
    lengths = {len(text) if text.isdigit() else 0 for text in answers}
    are_long = len(lengths) == 1 and min(lengths) >= 5 and len(answers) > 2
    return not (are_long and share(examples, lambda e: _holds(e.input, e.answer)) == 1)


def _are_codes(examples: Examples) -> bool:
    """Tell whether numbers name classes, and are not counts, years or computed amounts."""
    counts = _answers(examples)
    if not all(re.fullmatch(r"\d\d+", code) and count > 1 for code, count in counts.items()):
        return False
    least, most = min(map(int, counts)), max(map(int, counts))
    is_padded = min(counts).startswith("0")
    are_counts = most < 100 and most - least < 2 * len(counts) and not is_padded
    are_years = 1900 <= least <= most <= 2100
    return not (are_counts or are_years) and share(examples, _may_be_computed) < 0.5


def _may_be_computed(example: Example) -> object:
    numbers = re.findall(rf"{_DIGITS}|\b(?:{matching.NUMBER_WORD})\b", example.input.casefold())
    is_priced = re.search(r"[$€£¥%]", example.input)
    return numbers[1:] or is_priced or (numbers and same_value(numbers[0], example.answer))


def _form_is_the_task(examples: Examples) -> bool:
    """Tell whether most answers are a piece of their input with only its spelling changed."""
    # A plain 12 shows neither way whether numbers are being given commas.
    telling = [e for e in _sample(examples) if not re.fullmatch(r"-?[1-9]\d{0,2}", e.answer)]
    return share(telling, _is_respelt) > 0.5


def _is_respelt(example: Example) -> object:
    question, answer = example.input, example.answer
    if answer.strip("[]") in question:
        return False
    if re.fullmatch(r"\W?[\d.,]+", answer) and (number := quantity(answer)):
        values = [found.value for found in map(quantity, re.findall(_DIGITS, question)) if found]
        return re.search(r"\d,\d|^0\d|\.\d*0$", answer) and abs(number.value) in values
    letters, among = (re.sub(r"[\W_]", "", text.casefold()) for text in (answer, question))
    return letters and letters in among


# Lists: a set of labels, items in order or in none, or accepted answers


def is_list_of_texts(answer: str) -> bool:
    return bool(re.match(r"""\[\s*["']""", answer) and json_items(answer))


def items_of(answer: str) -> list[str]:
    """Split an answer that may be a list, such as `a, b` or `{"choices": ["a", "b"]}`."""
    if answer.startswith("{"):
        return json_items(json_text(unboxed(answer))) or [answer]
    return [] if _is_nothing(answer) else matching.split_list(answer)


def _list_type(examples: Examples, open_ended: bool) -> AnswerType | None:
    """Return the type of answers that list words or codes, or None if they do not."""
    answers = _answers(examples)
    if any(re.match(r"(?:\[\s*)?\{|\[\s*\[", text) for text in answers):
        # An export may write one label as it is, and several as an object.
        for text, example in {e.answer: e for e in examples}.items():
            if text[0] == "{" and (answers.keys() & items_of(text)) - {text}:
                raise _unclear(example)
        return None
    lists = {text: items_of(text) for text in answers}
    in_json = next((e for e in examples if is_list_of_texts(e.answer)), None)
    several = [e for e in examples if lists[e.answer][1:]]
    words = set().union(*lists.values())
    are_words = in_json or all(re.match(r"\d*[^\W\d]", word) for word in words)
    are_codes = all(map(str.isdecimal, words)) and not _are_numbers(examples)
    sizes = set(map(len, lists.values()))
    are_tuples = not are_words and len(sizes) == 1  # such as 3,5 and 5,3
    if not (in_json or (several and (are_words or are_codes) and not are_tuples)):
        return None

    def reordered(key: Callable[[Example], object]) -> int:
        """Count the lists that have the items of another with the same key, in another order."""
        orders = defaultdict(list)
        for example in several:
            orders[key(example), frozenset(lists[example.answer])].append(lists[example.answer])
        return sum(len(seen) for seen in orders.values() if min(seen) != max(seen))

    copied = share(several, lambda e: all(_holds(e.input, item) for item in lists[e.answer]))
    are_shuffles = copied >= NEARLY_ALL and share(several, _is_shuffle) > 1 / 3
    may_be_sorted = are_shuffles or (copied >= NEARLY_ALL and 1 not in sizes)
    repeat_items = share(several, lambda e: max(Counter(lists[e.answer]).values()) > 1) > OFTEN
    # One input that is answered in two orders settles it.
    any_order = is_proven = not are_shuffles and reordered(lambda e: e.identity) > 0
    if not (is_proven or repeat_items) and reordered(lambda e: None) > OFTEN * len(several):
        any_order = not (may_be_sorted or sizes == {len(words)} or not are_words)
        if not (any_order or open_ended):  # It may be a ranking.
            raise _unclear(several[0])

    combine = _combine(lists.values(), any if in_json else all)
    if not open_ended and (any_order or (combine and not (repeat_items or may_be_sorted))):
        items = [Example(e.input, item) for e in examples for item in lists[e.answer]]
        if labels := _closed_list(items):
            # A set is written in the labels' order, which would spoil steps or a ranking.
            unsorted = [e for e in several if lists[e.answer] != sorted(lists[e.answer])]
            if unsorted and 1 not in sizes and not is_proven:
                raise _unclear(unsorted[0])
            return Labels(labels=labels)
    if not in_json:
        # A combination is no label of its own: the next answer may be another.
        is_text = (any_order or combine) and not several[0].answer.startswith("[")
        return Text(exact=_form_is_the_task(examples), any_order=any_order) if is_text else None
    values = list(map(parse_loose_json, answers))
    if None not in values and (
        any_order or open_ended or repeat_items or are_shuffles or 0 in sizes
    ):
        return Json(schema=schema_of(values) | ({"uniqueItems": True} if any_order else {}))
    if open_ended:
        return None
    raise _unclear(in_json)


def _combine(lists: Iterable[list[str]], enough: Callable[[Any], bool]) -> bool:
    """Tell whether listed items also occur apart, which the parts of `Yes, partly` do not."""
    sets = set(map(frozenset, lists))
    counts = Counter(item for items in sets for item in items)
    alone = {item for item in counts if {item} in sets and not re.fullmatch(_YES_OR_NO, item)}
    several = (items for items in sets if len(items) > 1)
    return any(items & alone or enough(counts[item] > 1 for item in items) for items in several)


def _is_shuffle(example: Example) -> bool:
    """Tell whether the answer is a stretch of the input's words in another order, as if sorted."""
    words, listed = (re.findall(r"\w+", text)[:200] for text in (example.input, example.answer))
    stretches = (words[start : start + len(listed)] for start in range(len(words)))
    return any(stretch != listed and sorted(stretch) == sorted(listed) for stretch in stretches)


def _unclear(example: Example) -> InductLearnError:
    return InductLearnError(
        f"{example.origin or 'An example'}: the answer {quote(example.answer)} is a list, and the "
        'examples do not show what it means. Give `answer="labels"` for a set of labels in any '
        'order, `answer="json"` for a JSON list whose order counts, or `answer="text"` for another '
        "list whose order counts, or for a JSON list of which any one item is a right answer."
    )
