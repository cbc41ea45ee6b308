"""DSPy's KNNFewShot and MIPROv2, with typed outputs, on our model and with our grading."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Literal

import dspy
from dspy import lm15
from pydantic import create_model
from pydantic_core import to_jsonable_python

from induct_learn import Example, Prediction
from induct_learn.answering.embeddings import ENGLISH, embed
from induct_learn.core.answers.types import AnswerType
from induct_learn.core.calls.caller import Caller
from induct_learn.core.errors import InvalidAnswer
from induct_learn.core.message import Message, Request, system
from induct_learn.core.schemas import with_nulls
from induct_learn.core.settings import Settings
from induct_learn.core.usage import NO_USAGE

THREADS = 16
_of_this_answer: ContextVar[list | None] = ContextVar("usage", default=None)


class Engine:
    """Sends DSPy's requests through the same code as ours, which also counts and keeps them."""

    supports_response_schema, supported_params = True, ("response_format",)

    def __init__(self, settings: Settings, answer: AnswerType) -> None:
        self.settings, self.answer, self.used = settings, answer, []

    def complete(self, request: lm15.Request) -> lm15.Response:
        turns = [system(request.system), *(Message(m.role, (m.text,)) for m in request.messages)]
        schema = (request.config.response_format or {}).get("schema")
        if schema and "answer" in schema["properties"]:  # decoded as for every other way
            schema["properties"]["answer"] = with_nulls(self.answer.json_schema(""))
        [reply] = Caller(self.settings.model, self.settings).batch([Request(turns, schema)])
        own = _of_this_answer.get()
        (self.used if own is None else own).append(reply.usage)
        message = lm15.Message.assistant(reply.text or " ")
        finish = "length" if reply.problem else "stop"
        return lm15.Response(None, request.model, message, finish, lm15.Usage())


def python_type(answer: AnswerType) -> object:
    if answer.type == "json":
        fields = dict.fromkeys(answer.json_schema("")["properties"], (str | None, None))
        return create_model("Details", **fields)
    if answer.type in ("label", "labels"):
        label = Literal[tuple(answer.labels)]
        return label if answer.type == "label" else list[label]
    return (int if answer.whole else float) if answer.type == "number" else str


def learn(way: str, job, settings: Settings):
    def read(value: object, question: str) -> str | None:
        try:
            return job.answer.text(job.answer.parse(to_jsonable_python(value), question))
        except InvalidAnswer:
            return None

    def metric(gold, given, trace=None) -> bool:
        found = Prediction(read(given.answer, gold.question), "", "answered")
        return job.is_right(found, Example(gold.question, read(gold.answer, gold.question)))

    engine = Engine(settings, job.answer)
    model = dspy.BaseLM("shared", engine=engine, cache=False, num_retries=0)
    dspy.configure(lm=model, adapter=dspy.JSONAdapter())
    signature = dspy.Signature("question -> answer", f"Task: {job.phrase}")
    signature = signature.with_updated_fields("answer", python_type(job.answer))
    examples = [
        dspy.Example(question=one.input, answer=value).with_inputs("question")
        for one in job.examples
        for value in [job.answer.shown(one.answer, one.input)]
    ]
    if way == "dspy-knn":
        embedder = dspy.Embedder(lambda texts: embed(ENGLISH, texts), caching=False)
        # Its default bootstraps the neighbours again for every question, at several calls each.
        optimiser = dspy.KNNFewShot(8, examples, embedder, max_bootstrapped_demos=0)
        program = optimiser.compile(dspy.Predict(signature))
    else:
        optimiser = dspy.MIPROv2(
            metric, auto=None, num_candidates=4, num_threads=THREADS, max_errors=10**6
        )
        held = min(24, len(examples) // 2)
        program = optimiser.compile(
            dspy.ChainOfThought(signature),
            trainset=examples[held:],
            valset=examples[:held],
            num_trials=5,
            minibatch=False,
        )

    def answer_one(item: Example) -> Prediction:
        _of_this_answer.set(used := [])
        try:
            text = read(program(question=item.input).answer, item.input)
        except dspy.AdapterParseError:
            text = None
        return Prediction(text, "", "answered" if text else "unanswered", usage=sum(used, NO_USAGE))

    def answer(items: list[Example]) -> list[Prediction]:
        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(answer_one, items))

    return answer, sum(engine.used, NO_USAGE)
