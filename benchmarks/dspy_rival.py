"""DSPy's KNNFewShot and MIPROv2, on our model and with our grading."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import dspy
from dspy import lm15

from induct_learn import Example, Prediction
from induct_learn.core.answers.types import Misfit
from induct_learn.core.bank import meaning
from induct_learn.core.calls.caller import Caller
from induct_learn.core.message import Message, system
from induct_learn.core.request import Request
from induct_learn.core.settings import Settings
from induct_learn.core.usage import NO_USAGE
from induct_learn.prompts.describe import describe

THREADS = 16
_of_this_answer: ContextVar[list | None] = ContextVar("usage", default=None)


class Engine:
    """Sends DSPy's requests through the same code as ours, which also counts and keeps them."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.used = settings, []

    def complete(self, request: lm15.Request) -> lm15.Response:
        turns = [system(request.system), *(Message(m.role, (m.text,)) for m in request.messages)]
        [reply] = Caller(self.settings.model, self.settings).batch([Request(turns)])
        own = _of_this_answer.get()
        (self.used if own is None else own).append(reply.usage)
        message = lm15.Message.assistant(reply.text or " ")
        finish = "length" if reply.problem else "stop"
        return lm15.Response(None, request.model, message, finish, lm15.Usage())


def learn(way: str, job, settings: Settings):
    def read(text: object, question: str) -> str | None:
        try:
            return job.answer.text(job.answer.parse(str(text), question))
        except Misfit:
            return None

    def metric(gold, given, trace=None) -> bool:
        found = Prediction(read(given.answer, gold.question), "", "answered")
        return job.is_right(found, Example(gold.question, gold.answer))

    engine = Engine(settings)
    dspy.configure(lm=dspy.BaseLM("shared", engine=engine, cache=False, num_retries=0))
    told = f"Task: {job.phrase}\n{describe(job.answer)}".strip()
    signature = dspy.Signature("question -> answer", told)
    examples = [
        dspy.Example(question=one.input, answer=one.answer).with_inputs("question")
        for one in job.examples
    ]
    if way == "dspy-knn":
        embedder = dspy.Embedder(lambda texts: meaning.embed(meaning.ENGLISH, texts), caching=False)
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
