"""Which rows of a file are most worth a person's check. No call is made to find out."""

import random
from collections.abc import Iterable
from typing import Any

import numpy as np

from induct_learn.answering.bank import Bank
from induct_learn.answering.cascade import embedder_for
from induct_learn.answering.confidence import chance, signals
from induct_learn.answering.index import Index
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.prompts.fields import PromptFields

CONSIDERED = 5000  # rows, which are drawn at random from a larger file
DOUBTFUL_PER_PICK = 4


def pick(prompt: PromptFields, questions: Iterable[Example], count: int, named: Any) -> set[int]:
    """Give the places of varied rows, among the most doubtful if the prompt has a confidence."""
    held = {("",), *(example.identity for example in prompt.all_examples)}
    places = {question.identity: place for place, question in enumerate(questions)}
    texts = [identity[0] for identity in places if identity not in held]
    if not texts:
        raise InductLearnError("There is nothing to pick: each row is empty, or in the prompt.")
    texts = random.Random(0).sample(texts, min(len(texts), CONSIDERED))
    if prompt.has_bank and (curve := prompt.doubt and prompt.doubt.plain):
        bank = Bank(prompt, named)

        def confidence(text: str) -> float:
            """Give the confidence that the classifier's guess would have as the model's answer."""
            [evidence] = bank.search([Example(text)], classify=True)
            guess = evidence.guess.answer if evidence.guess else ""
            return chance(curve, signals(prompt.answer, text, guess, evidence))

        texts = sorted(texts, key=confidence)[: DOUBTFUL_PER_PICK * count]
    known = [example.input for example in prompt.all_examples]
    vectors = Index(texts, embedder_for(prompt, named, texts), known).vectors
    similarity, examples = np.split(vectors @ vectors[: len(texts)].T, [len(texts)])
    # Greedy facility location: each pick adds most to the rows' nearness to a pick or an example.
    covered, chosen = examples.max(0, initial=0), list[int]()
    for _ in texts[:count]:
        totals = np.array([np.maximum(row, covered).sum() for row in similarity])
        totals[chosen] = -1
        chosen.append(best := int(totals.argmax()))
        covered = np.maximum(covered, similarity[best])
    return {places[texts[at],] for at in chosen}
