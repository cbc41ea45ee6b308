"""A prompt's examples at work: which to show for a question, or its answer with no call."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from induct_learn.core.bank import meaning
from induct_learn.core.bank.index import Neighbours, index_of
from induct_learn.core.bank.vote import NO_VOTE, Vote
from induct_learn.core.errors import tell
from induct_learn.core.example import Example
from induct_learn.prompts.fields import PromptFields
from induct_learn.prompts.signals import Evidence
from induct_learn.prompts.voter import Voter

MOST_CHARACTERS = 12_000  # of the examples shown for one question


class Found(NamedTuple):
    shown: Sequence[Example] = ()
    answer: str | None = None  # if the examples alone give it
    evidence: Evidence | None = None


class Bank:
    """A `blind` one never lets an example see itself, so that it can be scored."""

    def __init__(
        self, prompt: PromptFields, named_embeddings: Any, blind: bool = False, model: str = ""
    ) -> None:
        self._use = use = prompt.bank
        self.examples = prompt.all_examples
        self._showable = len(prompt.examples)  # the rest are in every request already
        embeddings = meaning.for_prompt(named_embeddings, use.embeddings)
        self.index = index_of([one.input for one in self.examples], embeddings)
        self.voter = Voter(prompt.answer, self.examples, embeddings)
        self._hidden = defaultdict[tuple[str, ...], list[int]](list)
        for place, one in enumerate(self.examples if blind else ()):
            self._hidden[one.identity].append(place)
        self._unlike_below = (prompt.doubt and prompt.doubt.unlike_below) or -1
        self._has_doubt = bool(prompt.doubt)
        self._without_call = use.without_call and use.without_call.for_model(model)
        # Nearness by other embeddings is on another scale.
        self.is_as_measured = meaning.name_of(embeddings) == use.embeddings
        if prompt.doubt and prompt.doubt.items and not self.is_as_measured:
            tell("With other embeddings than the prompt's own, no answer has a confidence or flag.")
        if use.without_call and use.without_call.measured_on != prompt.digest:
            tell("The prompt was edited, so the examples no longer vote in place of the model.")
            self._without_call = None
        elif not self.is_as_measured:
            self._without_call = None

    def consult(self, questions: Sequence[Example]) -> list[Found]:
        texts = [one.input for one in questions]
        hidden = [self._hidden.get(one.identity, ()) for one in questions]
        near, votes = self.index.search(texts, hidden), [NO_VOTE] * len(texts)
        if self._without_call:
            votes = self.voter.votes(texts, near, hidden)
        return list(map(self._found, near, votes, questions))

    def evidence(self, neighbours: Neighbours) -> Evidence:
        near = [self.examples[at] for at in neighbours.places]
        return Evidence(near, neighbours.weights, neighbours.nearness)

    def _found(self, neighbours: Neighbours, vote: Vote, question: Example) -> Found:
        evidence = self.evidence(neighbours) if self._has_doubt else None
        if (
            (least := self._without_call)
            and not question.media
            and vote.lead >= least.lead
            and vote.nearness >= max(least.nearness, self._unlike_below)
        ):
            return Found((), vote.answer, evidence and evidence._replace(lead=vote.lead))
        places = neighbours.varied(self._use.nearest)
        shown = [self.examples[at] for at in places if at < self._showable]
        while (
            len(shown) > 1 and sum(len(one.input + one.answer) for one in shown) > MOST_CHARACTERS
        ):
            del shown[0]
        return Found(shown, None, evidence)
