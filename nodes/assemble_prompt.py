"""Assembling the prompt, with the record of how it came about."""

from induct_learn.core.answers.answer_set import is_free_text, labels
from induct_learn.core.errors import InductLearnError
from induct_learn.core.models.model import Model
from induct_learn.core.settings import Settings
from induct_learn.core.tracing import describe_graph_run
from induct_learn.core.usage import Usage
from induct_learn.nodes.state import Shown, State, example_of, known_answers, passed, plan_of
from induct_learn.prompts.formats import Reasoning, reply_format
from induct_learn.prompts.prompt import Demonstration, Prompt
from induct_learn.prompts.record import Candidate, Check, Record
from induct_learn.prompts.sections import quotes

QUOTED_CHARACTERS = 120


def assemble_prompt(state: State, settings: Settings) -> State:
    name: Candidate = "learned"
    if "few-shot" in state["fallbacks"]:
        name = "few-shot"
    elif "instruction-with-examples" in state["fallbacks"]:
        name = "instruction-with-examples"
    prompt = candidate_prompt(state, name, state["shown"])
    prompt = prompt.model_copy(update={"learned": _record(state, settings)})
    describe_graph_run(prompt.trace_metadata())
    return {"prompt": prompt.to_dict()}


def no_instruction(state: State, settings: Settings) -> State:
    raise InductLearnError(
        f"The model wrote no usable instruction in three tries: {state['problem']}. "
        "Use a stronger --model, or --method few-shot."
    )


def candidate_prompt(state: State, name: Candidate, shown: list[Shown]) -> Prompt:
    if name == "few-shot":
        return draft_prompt(state, "", "none", shown).model_copy(update={"method": name})
    reasoning = plan_of(state)["reasoning"]
    # Asking for steps beside examples that show none would contradict itself.
    if reasoning == "by_steps" and shown and not any(one["reasoning"] for one in shown):
        reasoning = "none"
    return draft_prompt(state, state["induced"], reasoning, shown)


def draft_prompt(
    state: State, instruction: str, reasoning: Reasoning, shown: list[Shown]
) -> Prompt:
    plan = plan_of(state)
    return Prompt(
        task=plan["task"],
        method=plan["method"],
        instruction=instruction,
        answer_format=plan["answer_format"],
        labels=plan["labels"],
        needs_audio=bool(state["chosen"]) and all(item["clip"] for item in state["chosen"]),
        demonstrations=[
            Demonstration(
                input=one["item"]["input"],
                audio=example_of(one["item"], state).audio,
                reasoning=one["reasoning"],
                answer=one["item"]["output"] or "",
            )
            for one in shown
        ],
        **reply_format(reasoning, known_answers(state)),
    )


def _record(state: State, settings: Settings) -> Record:
    usage = Usage(**state["usage"])
    right = {attempt["item"]["number"] for attempt in passed(state["attempts"])}
    contains = {one["item"]["number"] for one in state["shown"]}
    if "few-shot" not in state["fallbacks"]:
        contains |= {
            one["number"] for one in state["chosen"] if quotes(state["induced"], one["input"])
        }
    notes = list(state["notes"])
    if plan_of(state)["labels"] and not labels(known_answers(state)):
        notes.append("The prompt lists the examples' answers, to show what an answer looks like.")
    if state["problem"]:
        notes.append(f"The model wrote no usable instruction: {state['problem']}.")
    if state["attempts"] and not right:
        number, note = _why_none_passed(state, settings)
        contains.add(number)
        notes.append(note)
    if failed := [one for one in state["attempts"] if one["verdict"] == "failed"]:
        notes.append(f"{len(failed)} of the calls to practise or judge failed or met a limit.")
    return Record(
        model=Model(settings.model, settings).name,
        answer_model=settings.answer_model and Model(settings.answer_model, settings).name,
        transcriber=settings.transcriber and Model(settings.transcriber, settings).name,
        examples=len(state["chosen"]) + len(state["spares"]),
        learned_from=sorted(item["number"] for item in state["chosen"] if usage.calls),
        passed=sorted(right),
        not_passed=sorted({attempt["item"]["number"] for attempt in state["attempts"]} - right),
        contains=sorted(contains),
        fallbacks=state["fallbacks"],
        check=Check(**state["check"]) if state["check"] else None,
        notes=notes,
        usage=usage,
        fingerprint=plan_of(state)["fingerprint"],
    )


def _why_none_passed(state: State, settings: Settings) -> tuple[int, str]:
    # The note quotes an example, so it prefers one that the file holds anyway.
    shown = [one["item"] for one in state["shown"]]
    sample = min(state["attempts"], key=lambda a: (a["verdict"] != "wrong", a["item"] not in shown))
    item, prediction = sample["item"], sample["prediction"]
    expected = repr((item["output"] or "")[:QUOTED_CHARACTERS])
    got = prediction["answer"] and repr(prediction["answer"][:QUOTED_CHARACTERS])
    shown_input = item["input"][:QUOTED_CHARACTERS] or "a clip"
    note = (
        f"No example passed. For {shown_input!r}, expected {expected} "
        f"but got {got or 'nothing: ' + str(prediction['error'])}."
    )
    if not (settings.judge or settings.matcher) and any(map(is_free_text, known_answers(state))):
        note += " Free text seldom matches exactly: use --judge MODEL or --matcher."
    return item["number"], note
