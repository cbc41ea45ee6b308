"""Likely mistakes in labelled data: items whose neighbours and answers agree on another label."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any

from induct_learn.answering.classifier import ridge_weights, support
from induct_learn.answering.embeddings import NONE, for_prompt
from induct_learn.answering.exchange import QUESTIONS_AT_ONCE
from induct_learn.answering.index import Index, Neighbours
from induct_learn.answering.scorer import Mark
from induct_learn.core.answers.types.listed import Listed
from induct_learn.core.example import Example
from induct_learn.evals.breakdown import labels_in
from induct_learn.prompts.fields import PromptFields
from induct_learn.prompts.record import Data

LEAST_LEAD = 0.25  # below it, the neighbours and the model often just share a mistake
MOST_VOTERS = 5000  # so that the time grows with the items, and not with their square
NEIGHBOURS_SHOWN = 3


class Dispute(Data):
    origin: str
    input: str
    expected: str
    suggested: str
    lead: float  # of the suggested label in the neighbours' vote
    model_was_asked: bool  # or else a prompt's bank answered, with no call
    neighbours: list[str]  # the nearest inputs that have the suggested label


def find_disputes(
    items: Sequence[Example],
    marked: Sequence[tuple[PromptFields, Sequence[Mark]]],
    examples: Sequence[Example],
    embeddings: Any,
) -> list[Dispute]:
    """The likeliest first. The other items vote, with `examples` and those of the prompts."""
    prompts = [prompt for prompt, _ in marked]
    answer = next((one.answer for one in prompts if isinstance(one.answer, Listed)), None)
    if answer is None or any(one.media for one in items):  # a vote goes by the text alone
        return []

    @cache
    def spelt(text: str) -> str:
        return ", ".join(sorted(labels_in(answer, text))) or "none"

    suspects = {}
    for at, marks in enumerate(zip(*(marks for _, marks in marked), strict=True)):
        answered = [mark for mark in marks if mark.prediction.answer is not None]
        wrong = [mark.prediction for mark in answered if mark.verdict == "wrong"]
        for label, count in Counter(spelt(one.answer or "") for one in wrong).items():
            if 2 * count > len(answered) and label != spelt(items[at].answer):
                asked = (one.source == "model" for one in wrong if spelt(one.answer or "") == label)
                suspects[at] = label, any(asked)
    voters = _voters(items, examples, prompts)
    if not suspects or len(voters) < 2:
        return []

    labels, found = [spelt(one.answer) for one in voters], []
    # Nothing is downloaded for this: with no embeddings named, a bank's own serve, or spelling.
    in_use = next((one.bank.embeddings for one in prompts if one.has_bank), NONE)
    texts = {at: items[at].input for at in suspects}
    for at, near in _neighbours(texts, voters, for_prompt(embeddings, in_use)):
        suggested, model_was_asked = suspects[at]
        votes = support(([labels[place]] for place in near.places), ridge_weights(near))
        lead = votes.pop(suggested, 0) - max([0, *votes.values()])
        if lead >= LEAST_LEAD:
            alike = [voters[place].input for place in near.places if labels[place] == suggested]
            found.append(
                Dispute(
                    origin=items[at].origin,
                    input=items[at].input,
                    expected=items[at].answer,
                    suggested=suggested,
                    lead=round(lead, 3),
                    model_was_asked=model_was_asked,
                    neighbours=alike[:NEIGHBOURS_SHOWN],
                )
            )
    return sorted(found, key=lambda one: (not one.model_was_asked, -one.lead))


def _voters(
    items: Sequence[Example], examples: Sequence[Example], prompts: Sequence[PromptFields]
) -> list[Example]:
    """Each input once, so that a row which is repeated never votes for itself."""
    held = (one for prompt in prompts for one in prompt.all_examples)
    distinct = list({one.input: one for one in (*items, *examples, *held) if one.output}.values())
    is_few = len(distinct) <= MOST_VOTERS
    return distinct if is_few else random.Random(0).sample(distinct, MOST_VOTERS)


def _neighbours(
    texts: Mapping[int, str], voters: Sequence[Example], embeddings: Any
) -> Iterator[tuple[int, Neighbours]]:
    index = Index([one.input for one in voters], embeddings)
    places, each = {one.input: [place] for place, one in enumerate(voters)}, iter(texts)
    while some := list(islice(each, QUESTIONS_AT_ONCE)):
        asked = [texts[at] for at in some]
        yield from zip(
            some, index.search(asked, [places.get(one, ()) for one in asked]), strict=True
        )
