"""Answer verification: a chain that ends on the wrong answer would teach the mistake."""

from collections.abc import Sequence

from induct_learn.core.answers.extraction import read_reply
from induct_learn.core.answers.grading import Verdict
from induct_learn.core.answers.matching import matches
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.message import user
from induct_learn.core.models.model import Model
from induct_learn.core.models.steps import Call, Step
from induct_learn.core.settings import Settings
from induct_learn.nodes.state import Attempt, PredictionData, State, example_of, passed
from induct_learn.prompts.templates import fill


def answer_verification(state: State, settings: Settings) -> Step[State]:
    drafts = state["drafts"]
    pairs = [(one["prediction"], example_of(one["item"], state)) for one in drafts]
    verdicts = yield from verify(pairs, settings)
    verified: list[Attempt] = [
        {**draft, "verdict": verdict} for draft, verdict in zip(drafts, verdicts, strict=True)
    ]
    if state["repaired"] is None:
        return {"attempts": state["attempts"] + verified}
    if len(passed(verified)) > len(passed(state["attempts"])):
        return {"attempts": verified, "induced": state["repaired"], "repaired": None}
    note = "The repaired instruction passed no more examples, so the first one stays."
    return {"repaired": None, "notes": [*state["notes"], note]}


def verify(
    pairs: Sequence[tuple[PredictionData, Example]], settings: Settings
) -> Step[list[Verdict]]:
    """The one meaning of "correct", for learning and for evaluation alike."""
    verdicts = [_verdict(prediction, example, settings) for prediction, example in pairs]
    if settings.judge is None:
        return verdicts
    judge = Model(settings.judge, settings)
    disputed = [at for at, verdict in enumerate(verdicts) if verdict == "wrong"]
    replies = yield [_judge_call(judge, *pairs[at]) for at in disputed]
    for at, reply in zip(disputed, replies, strict=True):
        if reply.failed:
            verdicts[at] = "failed"
        elif not reply.problem and matches(read_reply(reply.text).answer or "", "yes"):
            verdicts[at] = "correct"
    return verdicts


def _verdict(prediction: PredictionData, example: Example, settings: Settings) -> Verdict:
    answer = prediction["answer"]
    if answer is None:
        return "failed" if prediction["status"] == "failed" else "unanswered"
    same = settings.matcher or (lambda one, other: matches(one, other, example.input))
    accepted = (example.output or "", *example.also_accepted)
    try:
        return "correct" if any(same(answer, expected) for expected in accepted) else "wrong"
    except Exception as error:
        if settings.matcher is None:
            raise
        raise InductLearnError(f"Your matcher failed on {answer[:80]!r}: {error!r}.") from error


def _judge_call(judge: Model, prediction: PredictionData, example: Example) -> Call:
    expected, answer = example.output or "", prediction["answer"] or ""
    text = fill("judge", question=example.input, expected=expected, answer=answer)
    return Call(judge, [user(text)], optional=True)
