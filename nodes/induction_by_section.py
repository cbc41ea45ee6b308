"""The last resort for an instruction: one call for each section, which small models manage."""

from induct_learn.core.answers.markup import strip_thinking
from induct_learn.core.message import user
from induct_learn.core.models.model import Model
from induct_learn.core.models.steps import Call, Step
from induct_learn.core.settings import Settings
from induct_learn.nodes.instruction_induction import section_names, validated, with_examples
from induct_learn.nodes.state import State
from induct_learn.prompts.sections import read_sections, without_afterword
from induct_learn.prompts.templates import fill


def induction_by_section(state: State, settings: Settings) -> Step[State]:
    model = Model(settings.model, settings)
    names = section_names(state)
    requests = [fill(f"section_{name.lower().replace(' ', '_')}") for name in names]
    replies = yield [
        Call(model, [user(*with_examples("section", state, request=one))]) for one in requests
    ]
    found = {
        name: read_sections(reply.text, [name]).get(name)
        or without_afterword(strip_thinking(reply.text))
        for name, reply in zip(names, replies, strict=True)
        if not reply.problem
    }
    instruction, problem = validated(found, state)
    return {
        "induced": instruction,
        "problem": next((reply.problem for reply in replies if reply.problem), problem),
        "fallbacks": [*state["fallbacks"], "by-section"],
    }
