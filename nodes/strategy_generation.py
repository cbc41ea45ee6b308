"""Strategy generation: with no answers to learn from, ask how each question would be solved."""

from induct_learn.core.answers.markup import strip_thinking
from induct_learn.core.errors import InductLearnError
from induct_learn.core.message import user
from induct_learn.core.models.model import Model
from induct_learn.core.models.steps import Call, Step
from induct_learn.core.settings import Settings
from induct_learn.nodes.state import State, example_of, plan_of
from induct_learn.prompts.templates import fill


def strategy_generation(state: State, settings: Settings) -> Step[State]:
    model = Model(settings.model, settings)
    request = fill("strategy", task=plan_of(state)["task"])
    questions = [example_of(item, state) for item in state["chosen"]]
    replies = yield [Call(model, [user(one.audio, one.input, request)]) for one in questions]
    if all(reply.problem for reply in replies):
        raise InductLearnError(f"The model wrote no strategy: {replies[0].problem}")
    return {"strategies": ["" if one.problem else strip_thinking(one.text) for one in replies]}
