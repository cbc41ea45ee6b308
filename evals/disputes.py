"""Likely mistakes in labelled data: items whose neighbours and answers agree on another label."""

import random
from collections.abc import Sequence
from functools import cache
from typing import Any

from induct_learn.answering.bank import ridge_weights, support
from induct_learn.answering.embeddings import NONE, for_prompt
from induct_learn.answering.index import Index
from induct_learn.answering.prompt import Prompt
from induct_learn.answering.scorer import Mark
from induct_learn.evals.grid import Task
from induct_learn.evals.metrics import first_listed, group_by, labels_in
from induct_learn.evals.results import Dispute

LEAST_LEAD = 0.25  # below it, the neighbours and the model often just share a mistake
MOST_VOTERS = 5000  # so that the time grows with the items, and not with their square
NEIGHBOURS_SHOWN = 3


def find_disputes(
    task: Task, marked: Sequence[tuple[Prompt, list[Mark]]], embeddings: Any
) -> list[Dispute]:
    """List the likely mistakes, likeliest first. `marked` has each prompt's marks on the test."""
    prompts = [prompt for prompt, _ in marked]
    answer = first_listed(prompt.answer for prompt in prompts)
    if not answer or any(item.media for item in task.test):  # a vote goes by the text alone
        return []

    @cache
    def label_of(text: str | None) -> str:
        return ", ".join(sorted(labels_in(answer, text))) or "none"

    suspects = []  # items to which most results gave one and the same other label
    for item, *marks in zip(task.test, *(marks for _, marks in marked), strict=True):
        wrong = [mark.prediction for mark in marks if mark.verdict == "wrong"]
        answered = sum(mark.prediction.answer is not None for mark in marks)
        for label, same in group_by(wrong, lambda given: label_of(given.answer)).items():
            if 2 * len(same) > answered and label != label_of(item.answer):
                suspects.append((item, label, any(given.source == "model" for given in same)))

    # Each input votes once, so that a row which is repeated never votes for itself.
    held = (example for prompt in prompts for example in prompt.all_examples)
    known = {row.input: row.answer for row in (*task.test, *task.examples, *held) if row.output}
    if not suspects or len(known) < 2:
        return []
    voters = list(known)
    if len(voters) > MOST_VOTERS:
        voters = random.Random(0).sample(voters, MOST_VOTERS)
    labels = [label_of(known[text]) for text in voters]

    # Nothing is downloaded for this: with no embeddings named, a bank's own serve, or n-grams.
    in_use = next((prompt.bank.embeddings for prompt in prompts if prompt.has_bank), NONE)
    texts = [item.input for item, *_ in suspects]
    own_places = {text: [at] for at, text in enumerate(voters)}
    index = Index(voters, for_prompt(embeddings, in_use))
    nearest = index.search(texts, [own_places.get(text, ()) for text in texts])
    disputes = []
    for (item, label, model_was_asked), near in zip(suspects, nearest, strict=True):
        votes = support(([labels[at]] for at in near.places), ridge_weights(near))
        lead = votes.pop(label, 0) - max([0, *votes.values()])
        if lead >= LEAST_LEAD:
            alike = [voters[at] for at in near.places if labels[at] == label]
            disputes.append(
                Dispute(
                    origin=item.origin,
                    input=item.input,
                    expected=item.answer,
                    suggested=label,
                    lead=round(lead, 3),
                    model_was_asked=model_was_asked,
                    neighbours=alike[:NEIGHBOURS_SHOWN],
                )
            )
    return sorted(disputes, key=lambda dispute: (not dispute.model_was_asked, -dispute.lead))
