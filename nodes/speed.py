"""How quickly a model on this machine reads, which decides how wide a race it can afford."""

import logging
import time
import uuid
from collections.abc import Sequence
from math import ceil

from induct_learn.core.calls.caller import Caller
from induct_learn.core.example import Example
from induct_learn.core.message import Request, estimate_tokens, user
from induct_learn.core.settings import Settings

ON_THIS_MACHINE = ("local", "ollama")
FEWEST_CALLS = 30  # under a tighter limit, learning is short anyway
SLOW = 80  # tokens a second
CHARACTERS_TIMED = 1000
# What learning reads with no cache, by whether the model is slow: so many examples, and tokens.
USUALLY_READ = {False: (1000, 18_000), True: (260, 8_000)}
WRITING = 1.4  # the whole time, for each second of reading

logger = logging.getLogger(__name__)


def timer(settings: Settings) -> Caller:
    """Make a caller that has the answering model only read. A journal's reply takes no time."""
    return Caller(settings.answering_model, settings.but(max_tokens=1, journal=None))


def reads_slowly(examples: Sequence[Example], caller: Caller) -> bool:
    """Time the model if it runs here, and say how long learning will take."""
    if caller.model.provider not in ON_THIS_MACHINE or caller.budget.calls_left < FEWEST_CALLS:
        return False
    text = "\n".join(example.input for example in examples[:200])
    for length in 0, CHARACTERS_TIMED:  # the first call loads the model
        start, unseen = time.monotonic(), uuid.uuid4().hex[:8]  # which no cache holds
        [reply] = caller.batch([Request([user(unseen, text[:length])])], "timing_the_model")
    if not (speed := reply.usage.input_tokens / (time.monotonic() - start)):
        return False
    each = estimate_tokens([user(e.input, e.answer) for e in examples]) / len(examples)
    count, tokens = USUALLY_READ[speed < SLOW]
    logger.info(
        f"{caller.model.name} reads {speed:.0f} tokens a second here, so learning may take "
        f"{ceil(WRITING * (count * (each + 20) + tokens) / speed / 60)} min."
        + " The prompts that it compares are kept short, to suit that."
        * (speed < SLOW)
    )
    return speed < SLOW
