"""Answers that list things: a set of labels, items in order or in none, or accepted answers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from induct_learn.core.answers.evidence import (
    NEARLY_ALL,
    Solved,
    are_numbers,
    closed_list,
    form_is_the_task,
    holds,
    sample,
    share,
)
from induct_learn.core.answers.loose_json import container
from induct_learn.core.answers.reading import NOTHING
from induct_learn.core.answers.shapes import schema_of
from induct_learn.core.answers.types import AnswerType, Json, Labels, Text
from induct_learn.core.answers.types.labels import SEPARATOR
from induct_learn.core.answers.types.listed import label_text, unboxed

OFTEN = 0.05  # of the lists: in a large file, any rarer sign may be a coincidence

_OPENS = re.compile(r"yes|no|oui|non|ja|nein|sí|はい|いいえ|是|不", re.I)
_LIST_OF_TEXTS = re.compile(r"""\[\s*["']""")


class Unclear(Exception):
    """The lists can be read in several ways. Its argument is one of them."""


def json_items(answer: str) -> list[str] | None:
    """The items of a JSON list of plain values."""
    items = container(answer) if answer.startswith("[") else None
    if not isinstance(items, list) or any(isinstance(one, dict | list | None) for one in items):
        return None
    return list(map(label_text, items))


def is_list_of_texts(answer: str) -> bool:
    return bool(_LIST_OF_TEXTS.match(answer)) and json_items(answer) is not None


def items_of(answer: str) -> list[str]:
    if (items := json_items(answer)) is not None:
        return items
    if answer.startswith("{"):  # such as {"choices": ["late", "damaged"]}
        return json_items(label_text(unboxed(answer))) or [answer]
    items = [item for item in map(str.strip, SEPARATOR.split(answer)) if item]
    return [] if answer.casefold() in NOTHING else items


def list_type(rows: Sequence[Solved], *, open_ended: bool) -> AnswerType | None:
    """The type of answers that list words, or None if they do not. Raises Unclear."""
    answers = list(dict.fromkeys(row.answer for row in rows))
    if any(re.match(r"(?:\[\s*)?\{|\[\s*\[", text) for text in answers):
        # An export may write one label as it is, and several as an object.
        known = set(answers)
        for answer in answers:
            if answer[0] == "{" and known.intersection(items_of(answer)) - {answer}:
                raise Unclear(answer)
        return None
    lists = {text: items_of(text) for text in answers}
    in_json = next(filter(is_list_of_texts, answers), None)
    several = [row for row in rows if len(lists[row.answer]) > 1]
    words = {item for items in lists.values() for item in items}
    are_words = bool(in_json) or all(re.match(r"\d*[^\W\d]", word) for word in words)
    are_codes = all(map(str.isdecimal, words)) and not are_numbers(rows)
    if not (in_json or (several and (are_words or are_codes))):
        return None

    sizes = set(map(len, lists.values()))
    signs = [(row.question, lists[row.answer]) for row in sample(several)]
    are_copied = share(all(holds(q, one) for one in items) for q, items in signs) >= NEARLY_ALL
    are_shuffles = are_copied and share(_is_shuffle(*sign) for sign in signs) > 1 / 3
    may_be_sorted = are_shuffles or (are_copied and 1 not in sizes)
    are_sequences = share(len(set(items)) < len(items) for _, items in signs) > OFTEN
    # One input that is answered in two orders settles it.
    by_input = ((question, lists[answer]) for question, answer in several if question)
    any_order = in_one_input = not are_shuffles and bool(_in_two_orders(by_input))
    reordered = _in_two_orders(("", lists[row.answer]) for row in several)
    are_tuples = not are_words and len(sizes) == 1  # such as 3,5 and 5,3
    if reordered > OFTEN * len(several) and not (any_order or are_sequences or are_tuples):
        may_be_ranked = may_be_sorted or sizes == {len(words)} or not are_words
        if may_be_ranked and not open_ended:
            raise Unclear(several[0].answer)
        any_order = not may_be_ranked

    combined = not are_tuples and _combine(lists.values(), loosely=bool(in_json))
    if not open_ended and (any_order or (combined and not (are_sequences or may_be_sorted))):
        items = [Solved(row.question, item) for row in rows for item in lists[row.answer]]
        if labels := closed_list(items):
            # A set is written in the labels' order, which would spoil steps or a ranking.
            if 1 not in sizes and not in_one_input:
                for written, listed in lists.items():
                    if listed != sorted(listed):
                        raise Unclear(written)
            return Labels(labels=labels)
    if not in_json and several[0].answer.startswith("["):  # arrays of numbers
        return None
    if not in_json:
        # A combination is no label of its own: the next answer may be another.
        text = Text(exact=form_is_the_task(rows), any_order=any_order)
        return text if any_order or combined else None
    values = list(map(container, answers))
    is_whole = any_order or open_ended or are_sequences or are_shuffles or 0 in sizes
    if is_whole and None not in values:
        return Json(schema=schema_of(values) | ({"uniqueItems": True} if any_order else {}))
    if open_ended:
        return None
    raise Unclear(in_json)


def are_flags(answers: Iterable[str]) -> bool:
    """Tell whether the answers hold a 0 or a 1 for each label, in place of the labels' names."""
    lists = {tuple(items_of(answer.lower())) for answer in answers}
    items = {item.removesuffix(".0") for listed in lists for item in listed}
    # As sets, they would be fewer or shorter.
    lost = sum(map(len, lists)) - sum(map(len, set(map(frozenset, lists))))
    return items <= {"0", "1", "true", "false"} and len(set(map(len, lists))) == 1 and lost > 0


def _in_two_orders(lists: Iterable[tuple[str, Sequence[str]]]) -> int:
    """How many lists have the items of another under the same key, in another order."""
    orders = defaultdict(list)
    for key, items in lists:
        orders[key, frozenset(items)].append(tuple(items))
    return sum(len(seen) for seen in orders.values() if len(set(seen)) > 1)


def _combine(lists: Iterable[Sequence[str]], *, loosely: bool) -> bool:
    """Whether listed items also occur apart, which the parts of `Yes, partly` do not."""
    sets = set(map(frozenset, lists))
    counts = Counter(item for one in sets for item in one)
    alone = {item for one in sets if len(one) == 1 for item in one if not _OPENS.fullmatch(item)}
    enough = any if loosely else all
    several = (one for one in sets if len(one) > 1)
    return any(one & alone or enough(counts[item] > 1 for item in one) for one in several)


def _is_shuffle(question: str, items: Sequence[str]) -> bool:
    """Whether the items are a stretch of the input's words in another order, as after sorting."""
    words, listed = (re.findall(r"\w+", text)[:200] for text in (question, " ".join(items)))
    stretches = (words[at : at + len(listed)] for at in range(len(words) - len(listed) + 1))
    return any(one != listed and sorted(one) == sorted(listed) for one in stretches)
