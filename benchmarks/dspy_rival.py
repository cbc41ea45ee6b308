"""DSPy's BootstrapFewShot with ChainOfThought, on our model and with our grading."""

import dspy
from dspy import lm15

from induct_learn import Example, Prediction
from induct_learn.core.answers.matching import matches
from induct_learn.core.message import Message, system
from induct_learn.core.models.model import Model
from induct_learn.core.settings import Settings
from induct_learn.core.usage import Budget, Usage
from induct_learn.prompts.formats import describe_answers


class Engine:
    """Sends DSPy's requests through the same code as ours, which also counts them."""

    def __init__(self, settings: Settings) -> None:
        self.model = Model(None, settings)
        self.budget = Budget()

    def complete(self, request: lm15.Request) -> lm15.Response:
        messages = [Message(turn.role, (turn.text,)) for turn in request.messages]
        reply = self.model.call([system(request.system), *messages], self.budget)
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
    told = f"Task: {task}\n{describe_answers([one.output for one in examples])}".strip()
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
        return optimiser.compile(program, trainset=trainset), engine.budget.spent


def answer(program: dspy.Module, question: str, settings: Settings) -> Prediction:
    engine = Engine(settings)
    with engine.in_use():
        try:
            result = program(question=question)
        except dspy.AdapterParseError:
            return Prediction(None, "", "unanswered", usage=engine.budget.spent)
    return Prediction(result.answer, str(result.reasoning), "answered", usage=engine.budget.spent)
