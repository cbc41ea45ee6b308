"""The ways of using a job's examples. All get the same model, phrase, type and grading."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from induct_learn import Example, Prediction, Prompt
from induct_learn import learn as learn_prompt
from induct_learn.answering.embeddings import ENGLISH, embed
from induct_learn.answering.exchange import Exchange, predictions_from, requests_in
from induct_learn.answering.index import Index
from induct_learn.core.answers.types import AnswerType
from induct_learn.core.calls.caller import Caller
from induct_learn.core.message import estimate_tokens
from induct_learn.core.models.model import Model
from induct_learn.core.settings import Settings
from induct_learn.core.usage import NO_USAGE, Usage

NEAREST = 8


class Job(NamedTuple):
    name: str
    phrase: str
    answer: AnswerType
    examples: list[Example]
    test: list[Example]

    def is_right(self, prediction: Prediction, item: Example) -> bool:
        given, expected = prediction.answer or "", item.answer
        if self.answer.type == "json":  # the data's own rule
            given, expected = given.casefold(), expected.casefold()
        return bool(given) and self.answer.credit(given, expected, item.input) == 1


class Learned(NamedTuple):
    answer: Callable[[list[Example]], list[Prediction]]
    usage: Usage = NO_USAGE
    shared_share: float = 0  # of the tokens sent, that are a prefix long enough to be cached
    choice: str = ""


def learn(way: str, job: Job, settings: Settings, out: Path) -> Learned | None:
    """None where the way does not suit the job."""
    if way.startswith("dspy"):
        import dspy_rival

        return Learned(*dspy_rival.learn(way, job, settings))
    if way == "nearest":
        return Learned(lambda items: _with_nearest(job, items, settings))
    if way == "classifier":
        return _classifier(job) if job.answer.type in ("label", "labels") else None
    options, answerer = (
        {"journal": settings.journal, "budget": settings.budget},
        settings.answering_model,
    )
    if way == "pasted":
        prompt = Prompt(task=job.phrase, answer=job.answer, demonstrations=job.examples)
    else:
        models = {"model": settings.model, "answer_model": settings.answer_model}
        prompt = learn_prompt(job.examples, job.phrase, method=way, **models, **options)
        prompt.save(out / f"{job.name}.{way}.yaml")
    record = prompt.learned
    return Learned(
        lambda items: prompt.batch(items, model=answerer, **options),
        record.usage if record else NO_USAGE,
        _shared_share(prompt, job.test, Model(answerer, settings).name),
        record.check.chosen if record and record.check else "",
    )


def _shared_share(prompt: Prompt, items: list[Example], model: str) -> float:
    sent = list(Exchange(prompt, model=model).requests(items))
    prefix, whole = estimate_tokens(prompt.messages()), [estimate_tokens(r.messages) for r in sent]
    return prefix * len(whole) / sum(whole) if prefix >= 1024 and whole else 0


def _with_nearest(job: Job, items: list[Example], settings: Settings) -> list[Prediction]:
    index = Index([one.input for one in job.examples], ENGLISH)
    exchanges = [
        Exchange(Prompt(task=job.phrase, answer=job.answer, demonstrations=shown[::-1]))
        for found in index.search([one.input for one in items])
        for shown in [[job.examples[at] for at in found.places[:NEAREST]]]
    ]
    prepared = [
        step for own, item in zip(exchanges, items, strict=True) for step in own.prepare([item])
    ]
    replies = Caller(settings.answering_model, settings).batch(list(requests_in(prepared)))
    return list(predictions_from(prepared, replies))


def _classifier(job: Job) -> Learned:
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.preprocessing import MultiLabelBinarizer

    def vectors(examples: list[Example]):
        return embed(ENGLISH, [one.input for one in examples])

    model = LogisticRegression(C=100, max_iter=2000)  # unit vectors need little shrinking
    binariser, targets = MultiLabelBinarizer(), [one.answer for one in job.examples]
    if several := job.answer.type == "labels":
        model = OneVsRestClassifier(model.set_params(class_weight="balanced"))  # each is rare
        targets = binariser.fit_transform([job.answer.classes(text) for text in targets])
    model.fit(vectors(job.examples), targets)

    def answer(items: list[Example]) -> list[Prediction]:
        found = model.predict(vectors(items))
        texts = map(", ".join, binariser.inverse_transform(found)) if several else map(str, found)
        return [Prediction(text, "", "answered") for text in texts]

    return Learned(answer)
