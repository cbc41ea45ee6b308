"""Which examples a bank may hold, and which are kept back for the race."""

import logging
import random
from collections import Counter
from itertools import accumulate

from induct_learn.core.answers.answer_set import classes
from induct_learn.core.answers.types import AnswerType
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.settings import Settings
from induct_learn.prompts.fields import MOST_EXAMPLES

MANY_EXAMPLES = 30
FEWEST_HELD_OUT = 16
MOST_HELD_OUT = 48
MOST_PRACTISED = 40  # more would leave a race too few of its calls
MOST_BYTES = 12_000_000

logger = logging.getLogger(__name__)


def are_many(examples: int, n: int) -> bool:
    """Whether there are enough for a race, beside the `n` that are practised on."""
    return examples >= max(MANY_EXAMPLES, 2 * n) and n <= MOST_PRACTISED


def may_have_bank(examples: list[Example], settings: Settings) -> bool:
    suits = bool(examples) and all(one.output and not one.media for one in examples)
    if settings.bank == "yes" and not suits:
        raise InductLearnError('`bank="yes"` needs text examples with answers. Leave it out.')
    return suits


def within_limits(numbers: list[int], examples: list[Example]) -> list[int]:
    """The numbers come in an order that covers the answers, so the first are the ones to keep."""
    sizes = (len((examples[n - 1].input + examples[n - 1].answer).encode()) for n in numbers)
    fitting = min(sum(total <= MOST_BYTES for total in accumulate(sizes)), MOST_EXAMPLES)
    if fitting < len(numbers):
        limit = f"{MOST_EXAMPLES:,} examples or {MOST_BYTES // 10**6} MB"
        logger.warning("A bank holds at most %s, so only %s are used.", limit, f"{fitting:,}")
    return numbers[: max(fitting, 1)]


def hold_out(spares: list[int], examples: list[Example], answer: AnswerType) -> list[int]:
    """Draw the race's items label by label in turn, so that a rare one has more than its share.

    A label gives over half of its examples, or its last one, only when nothing else is left.
    """
    labels = rarest_labels(answer, [example.answer for example in examples])
    totals, drawn = Counter(labels), Counter[str]()

    def turn(number: int) -> tuple[bool, bool, int]:
        drawn[label := labels[number - 1]] += 1
        return drawn[label] == totals[label], 2 * drawn[label] > totals[label], drawn[label]

    wanted = min(max(len(examples) // 4, FEWEST_HELD_OUT), MOST_HELD_OUT)
    return sorted(random.Random(0).sample(spares, len(spares)), key=turn)[:wanted]


def rarest_labels(answer: AnswerType, answers: list[str]) -> list[str]:
    """Give each answer's label, or its rarest tag. It is empty for other types of answer."""
    if answer.type not in ("label", "labels"):
        return [""] * len(answers)
    named = {text: classes(answer, text) for text in set(answers)}
    counts = Counter(label for text in answers for label in named[text])
    return [min(named[text], key=counts.__getitem__, default="") for text in answers]
