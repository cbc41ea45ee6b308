"""Instruction induction: one call that turns the examples into a structured instruction."""

from induct_learn.core.message import Message, Part, system, user
from induct_learn.core.models.model import Model, Reply
from induct_learn.core.models.steps import Step, ask_once
from induct_learn.core.settings import Settings
from induct_learn.nodes.state import State, example_of, plan_of
from induct_learn.prompts import sections
from induct_learn.prompts.templates import fill

EXAMPLES_GO_HERE = "\0"


def instruction_induction(state: State, settings: Settings) -> Step[State]:
    again = state["problem"] and fill("induction_again", problem=state["problem"])
    request = induction_request(state, settings, before=again)
    reply = yield from ask_once(Model(settings.model, settings), *request)
    instruction, problem = read_instruction(reply, state)
    fallbacks = state["fallbacks"] + (["asked-again"] if again else [])
    return {"induced": instruction, "problem": problem, "fallbacks": fallbacks}


def induction_request(
    state: State, settings: Settings, before: str | None = None, after: str | None = None
) -> list[Message]:
    wording = "induction"
    if state["strategies"]:
        wording = "induction_from_strategies"
    elif plan_of(state)["method"] == "audio-induct":
        wording = "induction_from_audio"
    body = with_examples(wording, state, answer_format=plan_of(state)["answer_format"])
    return [system(settings.meta_prompt or fill("analyst")), user(before, *body, after)]


def with_examples(
    wording: str, state: State, *, labelled: bool = True, **values: str
) -> list[Part]:
    """The wording with the chosen examples in it, each clip beside its own text."""
    text = fill(wording, task=plan_of(state)["task"], examples=EXAMPLES_GO_HERE, **values)
    before, _, after = text.partition(EXAMPLES_GO_HERE)
    parts: list[Part] = [before.strip()]
    for position, item in enumerate(state["chosen"]):
        if clip := example_of(item, state).audio:
            parts.append(clip)
        lines = [f"Input: {item['input']}"] if item["input"] else []
        if state["strategies"]:
            lines.append(f"Strategy: {state['strategies'][position].strip()}")
        elif labelled:
            lines.append(f"Answer: {item['output']}")
        parts.append("\n".join(lines))
    return [*parts, after.strip()]


def section_names(state: State) -> tuple[str, ...]:
    from_audio = plan_of(state)["method"] == "audio-induct"
    return sections.AUDIO_SECTIONS if from_audio else sections.TEXT_SECTIONS


def read_instruction(reply: Reply, state: State) -> tuple[str, str | None]:
    """The instruction, or nothing and the reason."""
    if reply.problem:
        return "", reply.problem
    return validated(sections.read_sections(reply.text, section_names(state)), state)


def validated(found: dict[str, str], state: State) -> tuple[str, str | None]:
    names = section_names(state)
    inputs = [one["input"] for one in state["chosen"]]
    answers = [one["output"] for one in state["chosen"] if one["output"]]
    # Labels are what an instruction is about; any other answer would give the practice away.
    quotable = inputs + [one for one in answers if one not in plan_of(state)["answer_format"]]
    found = {name: sections.without_samples(body, quotable) for name, body in found.items()}
    if problem := sections.problem_with(found, names, plan_of(state)["task"], inputs):
        return "", problem
    return masked(sections.write_sections(found, names), state), None


def masked(instruction: str, state: State) -> str:
    # Labels, such as the mailbox that a ticket goes to, are what the instruction is about.
    known = plan_of(state)["answer_format"]
    answers = [one["output"] for one in state["chosen"] if one["output"]]
    texts = [one["input"] for one in state["chosen"]] + [a for a in answers if a not in known]
    return sections.without_private_details(instruction, texts)
