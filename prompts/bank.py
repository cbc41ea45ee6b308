"""A prompt's examples at work: which to show for a question, and what they say of its answer."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from induct_learn.core.bank import meaning
from induct_learn.core.bank.index import Neighbours, index_of, one_blas_thread
from induct_learn.core.errors import tell
from induct_learn.core.example import Example
from induct_learn.prompts.classifier import Classifier, Guess
from induct_learn.prompts.fields import PromptFields
from induct_learn.prompts.signals import Evidence

MOST_CHARACTERS = 12_000  # of the examples shown for one question


class Found(NamedTuple):
    shown: Sequence[Example] = ()
    answer: str | None = None  # if the classifier answers in the model's place
    evidence: Evidence | None = None


class Bank:
    """A `blind` one never lets an example see itself, so that it can be scored."""

    def __init__(
        self, prompt: PromptFields, named_embeddings: Any, blind: bool = False, model: str = ""
    ) -> None:
        self._prompt, examples = prompt, prompt.all_examples
        embeddings = meaning.for_prompt(named_embeddings, prompt.bank.embeddings)
        # A label's name is one more example of it, which counts most where it has few.
        labels = prompt.labels
        if prompt.answer.type == "text":  # whose answers may be labels of an open list
            labels = [text for text, n in Counter(e.answer for e in examples).items() if n > 1]
        names = [re.sub(r"[_-]+", " ", label) for label in labels]
        self.index = index_of([example.input for example in examples], embeddings, names)
        self._examples = [*examples, *map(Example, names, labels)]
        self._classifier = Classifier(prompt.answer, self._examples, embeddings)
        self._hidden = defaultdict[tuple[str, ...], list[int]](list)
        for place, example in enumerate(examples if blind else ()):
            self._hidden[example.identity].append(place)
        # Nearness by other embeddings is on another scale.
        self.is_as_measured = meaning.name_of(embeddings) == prompt.bank.embeddings
        if prompt.doubt and prompt.doubt.items and not self.is_as_measured:
            tell("With other embeddings than the prompt's own, no answer has a confidence or flag.")
        self._answers = self.is_as_measured and prompt.is_classified_for(model)

    def consult(self, questions: Sequence[Example], classify: bool = False) -> list[Found]:
        """Find each question's neighbours. `classify` adds a guess where none would be needed."""
        texts, doubt = [question.input for question in questions], self._prompt.doubt
        hidden = [self._hidden.get(question.identity, ()) for question in questions]
        with one_blas_thread():
            near = self.index.search(texts, hidden)
            guesses: list[Guess | None] = [None] * len(texts)
            if classify or self._answers or (doubt and "lead" in (doubt.plain or ())):
                guesses = self._classifier.guesses(texts, near, hidden)
            return list(map(self._found, questions, near, guesses))

    def _found(self, question: Example, neighbours: Neighbours, guess: Guess | None) -> Found:
        near, doubt = [self._examples[at] for at in neighbours.places], self._prompt.doubt
        evidence = Evidence(near, neighbours.weights, neighbours.nearness, guess)
        is_unlike = question.media or (doubt and doubt.is_unlike(evidence.nearness))
        if self._answers and guess and not is_unlike:
            return Found((), guess.answer, evidence)
        # The demonstrations, which come after the examples, are in every request already.
        places, examples = neighbours.varied(self._prompt.bank.nearest), self._prompt.examples
        shown = [examples[at] for at in places if at < len(examples)]
        while len(shown) > 1 and sum(len(e.input + e.answer) for e in shown) > MOST_CHARACTERS:
            del shown[0]
        return Found(shown, None, evidence)
