"""The first node: checks the input, and settles the answer's type and the examples to use."""

import hashlib
import json
from dataclasses import asdict
from typing import Any, Literal

from langgraph.runtime import Runtime

from induct_learn.core.answers import answer_set
from induct_learn.core.answers.declared import declare
from induct_learn.core.answers.inference import refuse_conflicts, settle
from induct_learn.core.answers.types import AnswerType
from induct_learn.core.bank import meaning
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example, ExampleJson, kinds_in
from induct_learn.core.files.examples import read_examples
from induct_learn.core.files.objects import columns_joined
from induct_learn.core.media_kinds import pack
from induct_learn.core.methods import Method, method_for
from induct_learn.core.models.model import Model
from induct_learn.core.settings import Settings
from induct_learn.core.usage import NO_USAGE
from induct_learn.nodes.context import settings_of
from induct_learn.nodes.hold_out import are_many, hold_out, may_have_bank, within_limits
from induct_learn.nodes.state import Lesson, State
from induct_learn.prompts.fields import answer_json
from induct_learn.prompts.prompt import Prompt


def read_input(state: State, runtime: Runtime[Any], *, method: Method) -> State:
    settings = settings_of({}, runtime)
    earlier = Prompt.from_dict(state["prompt"]) if state.get("prompt") else None
    given = _decode(state, "examples")
    questions = _decode(state, "questions", earlier.input_columns if earlier else ())
    update: State = {
        "lesson": None,
        "asked": _as_json(questions),
        "clips": {media.id: pack(media) for one in given + questions for media in one.media},
        "predictions": [],
        "usage": asdict(NO_USAGE),
    }
    task = (state.get("task") or (earlier.task if earlier else "")).strip()
    instruction = (state.get("instruction") or "").strip()
    if earlier and not given and not instruction and task == earlier.task.strip():
        return update
    if not task:
        raise InductLearnError('Give the task in a short phrase (`task="ticket routing"`).')

    answer, examples = typed_examples(read_examples(given) if given else [], settings)
    lesson = _lesson(method, task, instruction, answer, examples, settings)
    if earlier and earlier.learned and earlier.learned.fingerprint == lesson["fingerprint"]:
        return update
    _check_models(lesson, examples, settings)
    return update | {
        "lesson": lesson,
        "pool": _as_json(examples),
        "draft": {
            "induced": instruction,
            "descriptions": {},
            "rules": [],
            "all_fit": False,
            "classifier_won": False,
            "doubt": None,
            "reviewed": False,
            "chains": [],
            "shown": [],
            "winner": "learned",
            "check": None,
            "cut_short": False,
            "fallbacks": [],
            "notes": [],
        },
    }


def learn_or_answer(state: State) -> Literal["learn", "questions", "done"]:
    return "learn" if state["lesson"] else any_questions(state)


def any_questions(state: State) -> Literal["questions", "done"]:
    return "questions" if state["asked"] else "done"


def typed_examples(given: list[Example], settings: Settings) -> tuple[AnswerType, list[Example]]:
    """The answer's type, and each example once, with its answer in that type's form."""
    declared = declare(settings.answer, settings.labels)
    answer, examples = settle(given, declared, open_ended=bool(settings.answer_format))
    return answer, refuse_conflicts(examples, answer)


def _lesson(
    asked: Method,
    task: str,
    instruction: str,
    answer: AnswerType,
    examples: list[Example],
    settings: Settings,
) -> Lesson:
    method = method_for(asked, examples, instruction)
    n, answers = settings.n or method.n, [one.output for one in examples]
    cover = asked.name == "auto" or answer_set.is_sorted_by_label(answers)
    numbers = list(range(1, len(examples) + 1))
    if cover or (len(examples) > n and answer.type == "label"):
        numbers = answer_set.covering(numbers, lambda number: answers[number - 1])
    has_bank = may_have_bank(examples, settings)
    races = asked.name == "auto" and has_bank and are_many(len(numbers), n)
    embeddings = meaning.NONE
    if races or settings.bank == "yes":
        numbers = within_limits(numbers, examples)
        embeddings = meaning.choose(settings.embeddings, [one.input for one in examples])
    held_out = hold_out(numbers[n:], examples, answer) if races else []

    helpers = filter(None, (settings.judge, settings.transcriber))
    models = [
        Model(one, settings).name for one in (settings.model, settings.answer_model, *helpers)
    ]
    wording = [
        task,
        instruction,
        answer_json(answer),
        settings.answer_format,
        settings.meta_prompt,
        settings.bank,
        meaning.name_of(embeddings),
    ]
    wording += [settings.judge_criteria] if settings.judge_criteria else []
    identity = json.dumps([asdict(asked), wording, _as_json(examples), n, settings.k, models])
    return {
        "task": task,
        "method": method.name,
        "model": models[0],
        "is_auto": asked.name == "auto",
        "reasoning": method.reasoning,
        "demonstrations": method.demonstrations if settings.k else "none",
        "answer": answer_json(answer),
        "chosen": numbers[:n],
        "spares": [number for number in numbers[n:] if number not in held_out],
        "held_out": held_out,
        "embeddings": meaning.name_of(embeddings),
        "cover_answers": cover,
        "review": settings.review,
        "fingerprint": hashlib.sha256(identity.encode()).hexdigest()[:16],
    }


def _check_models(lesson: Lesson, examples: list[Example], settings: Settings) -> None:
    if settings.budget and settings.budget.strict and settings.budget.max_calls == 0:
        return  # it only replays a journal, which needs no key
    # These two are called last, when the rest has been paid for.
    for choice in (settings.judge, lesson["is_auto"] and settings.answer_model):
        if choice:
            Model(choice, settings).require_usable(settings.open_budget())
    if kinds := kinds_in(examples):
        for choice in (settings.model, settings.answering_model):
            Model(choice, settings).require_senses(kinds)


def _decode(
    state: State, key: Literal["examples", "questions"], columns: tuple[str, ...] = ()
) -> list[Example]:
    if not isinstance(given := state.get(key) or [], list | tuple):
        raise InductLearnError(f"`{key}` should be a list.")
    return [
        Example.from_json(columns_joined(one, columns), f"{key[:-1]} {number}")
        for number, one in enumerate(given, 1)
    ]


def _as_json(examples: list[Example]) -> list[ExampleJson]:
    return [one.to_json(lambda media: media.id) for one in examples]
