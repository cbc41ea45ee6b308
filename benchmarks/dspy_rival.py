"""DSPy's BootstrapFewShot with ChainOfThought, on our model and with our grading."""

import dspy
from dspy import lm15

from induct_learn import Example, Prediction
from induct_learn.core.answers.inference import settle
from induct_learn.core.answers.matching import matches
from induct_learn.core.calls.caller import Caller
from induct_learn.core.message import Message, system
from induct_learn.core.request import Request
from induct_learn.core.settings import Settings
from induct_learn.core.usage import Usage
from induct_learn.prompts.describe import describe


class Engine:
    """Sends DSPy's requests through the same code as ours, which also counts them."""

    def __init__(self, settings: Settings) -> None:
        self.caller = Caller(None, settings)

    def complete(self, request: lm15.Request) -> lm15.Response:
        messages = [Message(turn.role, (turn.text,)) for turn in request.messages]
        [reply] = self.caller.batch([Request([system(request.system), *messages])])
        if reply.failed:
            raise SystemExit(reply.problem)
        message = lm15.Message.assistant(reply.text or " ")
        finish = "length" if reply.problem else "stop"
        return lm15.Response(None, request.model, message, finish, lm15.Usage())

    def in_use(self):
        return dspy.context(lm=dspy.BaseLM("shared", engine=self, cache=False, num_retries=0))


def learn(
    examples: list[Example], task: str, settings: Settings, **options
) -> tuple[dspy.Module, Usage]:
    # It is told what our methods are told: the short phrase and what answers look like.
    told = f"Task: {task}\n{describe(settle(examples, None)[0])}".strip()
    program = dspy.ChainOfThought(dspy.Signature("question -> answer", told))
    trainset = [
        dspy.Example(question=one.input, answer=one.output).with_inputs("question")
        for one in examples
    ]
    optimiser = dspy.BootstrapFewShot(
        metric=lambda gold, given, trace=None: matches(given.answer, gold.answer, gold.question),
        max_errors=len(examples) + 1,
        **options,
    )
    engine = Engine(settings)
    with engine.in_use():
        return optimiser.compile(program, trainset=trainset), engine.caller.used


def answer(program: dspy.Module, question: str, settings: Settings) -> Prediction:
    engine = Engine(settings)
    with engine.in_use():
        try:
            result = program(question=question)
        except dspy.AdapterParseError:
            return Prediction(None, "", "unanswered", usage=engine.caller.used)
    return Prediction(result.answer, str(result.reasoning), "answered", usage=engine.caller.used)
