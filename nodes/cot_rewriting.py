"""CoT rewriting: the model practises on each example, seeing neither its answer nor any other."""

from induct_learn.core.errors import InductLearnError
from induct_learn.core.message import user
from induct_learn.core.models.model import Model
from induct_learn.core.models.steps import Call, Step
from induct_learn.core.settings import Settings
from induct_learn.nodes.assemble_prompt import draft_prompt
from induct_learn.nodes.inference import as_data
from induct_learn.nodes.state import State, example_of, plan_of
from induct_learn.prompts.templates import fill


def cot_rewriting(state: State, settings: Settings) -> Step[State]:
    model = Model(settings.model, settings)
    instruction = state["repaired"] or state["induced"]
    prompt = draft_prompt(state, instruction, plan_of(state)["reasoning"], [])
    examples = [example_of(item, state) for item in state["practising"]]
    # With no demonstration to copy, a small model keeps to the format only if it comes last.
    turns = [
        user(one.audio, fill("practice", input=one.input, formats=prompt.formats))
        for one in examples
    ]
    on_ladder = bool(state["attempts"])  # there is already a prompt to fall back on
    replies = yield [Call(model, [*prompt.messages(), turn], on_ladder) for turn in turns]
    if not on_ladder and all(reply.failed for reply in replies):
        raise InductLearnError(replies[0].problem)
    return {
        "drafts": [
            {"item": item, "prediction": as_data(prompt.read(reply, example)), "verdict": None}
            for item, example, reply in zip(state["practising"], examples, replies, strict=True)
        ]
    }
