"""A cascade: a classifier learns from the model's answers, and answers the rows that it safely can.

`audit.py` decides. Its choices follow from the rows and the replies alone, so a resumed run makes
them again from the journal, and neither pays twice nor gets a second try at an audit.
"""

import logging
import math
import random
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, islice
from typing import Any

import numpy as np

from induct_learn.answering import embeddings
from induct_learn.answering.audit import FEW_LABELS, RISK, Classifier, settle
from induct_learn.answering.bank import names_as_examples
from induct_learn.answering.exchange import Exchange, predictions_from, requests_in
from induct_learn.answering.index import BYTES_AT_ONCE, Index, one_blas_thread
from induct_learn.answering.traces import AnswerTracer
from induct_learn.core.calls.caller import Caller
from induct_learn.core.calls.journal import Entry
from induct_learn.core.calls.retry import FAILURES_IN_A_ROW
from induct_learn.core.errors import InductLearnError, Outage
from induct_learn.core.example import Example, kinds_in
from induct_learn.core.message import Reply, Request
from induct_learn.core.prediction import Prediction
from induct_learn.core.usage import NO_USAGE, describe_cost
from induct_learn.prompts.fields import PromptFields

BLOCK = 20_000  # distinct rows, whose features are in memory at once
LANDMARKS = 2000  # rows. Any row's features are its similarities to these
EXAMPLES_AT_ONCE = 500
JITTER, SPREAD = 0.01, 3

logger = logging.getLogger(__name__)


def check_cascade(prompt: PromptFields, target: float, model: str, media: set[Any]) -> None:
    """Refuse a cascade that cannot work, with the reason."""
    if not 0 < target < 1:
        problem = "takes a share between 0 and 1, such as 0.95"
    elif not prompt.labels:
        problem = f"needs labels or tags for its classifier, and the answer is {prompt.answer.type}"
    elif media:
        problem = "cannot take audio, images or documents, as its classifier reads only text"
    elif prompt.is_classified_for(model):
        problem = "has nothing to save, as this prompt's classifier already answers for this model"
    else:
        return
    raise InductLearnError(f"`cascade=` {problem}.")


def embedder_for(prompt: PromptFields, named: Any, texts: Sequence[str]) -> Any:
    """Take the prompt's own embeddings, or choose by the rows if it has none."""
    if prompt.has_bank:
        return embeddings.for_prompt(named, prompt.bank.embeddings)
    return embeddings.choose(named, texts)


@dataclass
class Cascade:
    """Answers one list of questions. It logs what it saved and promises, as `facts` has it."""

    exchange: Exchange
    caller: Caller
    tracer: AnswerTracer
    target: float
    on_row: Callable[[object], None] = lambda row: None

    def batch(self, questions: Sequence[Example]) -> list[Prediction]:
        """Answer as `Prompt.batch` does: after a stop, the questions that are left have failed."""
        check_cascade(
            self.exchange.prompt, self.target, self.caller.model.name, kinds_in(questions)
        )
        try:
            return self.answer(questions)
        except InductLearnError as stop:
            if not any(found.answer for found in self._found.values()):
                raise
            logger.warning(f"{stop} The questions that are left have the status 'failed'.")
            failed = Prediction(None, "", "failed", str(stop), needs_review=True)
            return [self._found.get(question.input, failed) for question in questions]

    def answer(self, questions: Iterable[Example]) -> list[Prediction]:
        prompt, inputs = self.exchange.prompt, [question.input for question in questions]
        self._found: dict[str, Prediction] = {}  # it never holds a guess that was not audited
        # The empty and the corrected need no call, and are no part of the promise.
        free = {("",), *(known.identity for known in prompt.all_examples if known.corrected)}
        copies = Counter(text for text in inputs if Example(text).identity not in free)
        self._send(list(set(inputs) - copies.keys()))
        # Shuffled, so that each block has its share of every label, even in a sorted file.
        texts = random.Random(0).sample(list(copies), len(copies))
        logger.info(f"Reading {len(texts):,} rows for the classifier.")
        blocks = math.ceil(len(texts) / BLOCK)
        most_wrong = 0.0
        draws = np.random.default_rng(0)
        with self.caller.cache() as self._cache, one_blas_thread():
            if texts:
                classifier, features = classifier_for(
                    prompt, self.caller.settings.embeddings, texts
                )
            for start in range(blocks):
                block = texts[start::blocks]
                counts, ask = np.array([copies[text] for text in block]), partial(self._ask, block)
                answers, chances, wrong = settle(
                    classifier, features(block), counts, ask, self.target, RISK / blocks, draws
                )
                self._accept(block, answers, chances)
                most_wrong += wrong
        asked = [self._found[text].usage for text in texts if self._found[text].source == "model"]
        saved, paid = len(texts) - len(asked), sum(asked, NO_USAGE).known_cost
        bound = math.floor(1000 - 1000 * most_wrong / max(copies.total(), 1)) / 1000
        self.facts = {"asked": len(asked), "saved_calls": saved, "bound": bound}
        each = f", and {100 * self.target:g}% of each label's rows"
        logger.info(
            f"Asked the model about {len(asked):,} of {len(texts):,} distinct rows, which saved "
            f"{saved:,} calls ({describe_cost(paid and paid * saved / len(asked))}). With 95% "
            f"confidence, at least {bound:.1%} of the answers are what it would have said"
            f"{each if len(prompt.labels) <= FEW_LABELS else ''}."
        )
        return [self._found[text] for text in inputs]

    def _send(self, texts: list[str]) -> list[Request]:
        """Keep the model's answers, even those that came before a stop. Give the requests."""
        prepared = list(self.tracer.prepare(self.exchange.prepare, map(Example, texts)))
        requests, replies = list(requests_in(prepared)), list[Reply]()
        try:
            replies += self.caller.stream(requests, self.on_row, True)
        finally:
            if len(replies) == len(requests):
                self._found.update(zip(texts, predictions_from(prepared, replies), strict=True))
        return requests

    def _ask(self, block: list[str], rows: Any) -> tuple[Any, Any]:
        """Ask about a round's rows. One that gets no answer disagrees with any guess."""
        texts, answers, failed = [block[row] for row in rows], [], 0
        for text, request in zip(texts, self._send(texts), strict=True):
            # It stays so when a rerun gets the answer, or all the later rounds would change.
            mark, found = b"no answer" + self._cache.key(request), self._found[text]
            if not (found.answer or self._cache.entries.get(mark)):
                self._cache.entries[mark] = Entry(Reply("", NO_USAGE))
                failed += found.status == "failed"
            answers.append(None if self._cache.entries.get(mark) else found.answer)
        if failed == len(texts) >= FAILURES_IN_A_ROW:  # unseen by a caller that sent them at once
            raise Outage(f"Stopped, as a whole round of calls failed. The last: {found.error}")
        return _encoded(self.exchange.prompt, answers), np.array(answers, bool)

    def _accept(self, block: list[str], answers: Any, chances: Any) -> None:
        """Give each row a confidence, and each unasked one its guess."""
        prompt, cache = self.exchange.prompt, self._cache
        # What an earlier run has paid for is the model's own answer, and so can only help.
        unasked = [text for text in block if text not in self._found]
        requests = self.exchange.requests(map(Example, unasked))
        is_paid = (cache.is_final(cache.find(cache.key(sent), sent), sent) for sent in requests)
        self._send(list(compress(unasked, is_paid)))
        for text, labels, chance in zip(block, answers, chances.tolist(), strict=True):
            if not (found := self._found.get(text)):
                value = prompt.answer.parse(list(compress(prompt.labels, labels)), text)
                answer = prompt.answer.text(value)
                found = Prediction(answer, "", "answered", value=value, source="examples")
                self.on_row(found)
            if found.answer and found.confidence is None:
                is_doubtful = chance < prompt.doubt.review_below if prompt.doubt else None
                found = replace(
                    found, confidence=chance, needs_review=found.needs_review or is_doubtful
                )
            self._found[text] = found
        # A guess is traced too, so that a reviewer can correct it.
        guessed = [text for text in unasked if self._found[text].source == "examples"]
        guesses = map(self._found.__getitem__, guessed)
        traced: Any = self.tracer.prepare(lambda _: guesses, map(Example, guessed))
        self._found.update(zip(guessed, traced, strict=True))


def classifier_for(
    prompt: PromptFields, named: Any, texts: list[str]
) -> tuple[Classifier, Callable[[list[str]], Any]]:
    """Fit a classifier for such texts to the prompt's examples. Give it, and its features."""
    index = Index(texts[:LANDMARKS], embedder_for(prompt, named, texts))

    def features(texts: list[str]) -> Any:
        parts = embeddings.batches(texts, BYTES_AT_ONCE)
        rows = (row for part in parts for row in (index.embedded(part) @ index.vectors.T) ** 2)
        return np.fromiter(rows, (np.float32, len(index.vectors)), len(texts))  # with no copy

    # The first term alone gives kernel ridge regression, by Nyström's approximation. The second
    # lets an answer spread through the rows that are not asked, to those that are like them.
    kernel, identity = (index.vectors @ index.vectors.T) ** 2, np.eye(len(index.vectors))
    covariance = np.linalg.inv(kernel + JITTER * identity) + SPREAD * identity
    classifier = Classifier(covariance, len(prompt.labels), prompt.answer.type == "labels")
    known = iter([*prompt.all_examples, *names_as_examples(prompt.labels)])
    while part := list(islice(known, EXAMPLES_AT_ONCE)):
        answers = _encoded(prompt, [example.answer for example in part])
        classifier.learn(features([example.input for example in part]), answers)
    return classifier, features


def _encoded(prompt: PromptFields, answers: Sequence[str | None]) -> Any:
    """Give each answer as a row of booleans, one for each label."""
    rows = [np.isin(prompt.labels, prompt.answer.classes(text) if text else []) for text in answers]
    return np.reshape(rows, (-1, len(prompt.labels)))
