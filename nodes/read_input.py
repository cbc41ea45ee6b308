"""The first node: checks the input, settles the plan, and chooses the examples to learn from."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from induct_learn.core.answers import answer_set
from induct_learn.core.clip import Clip
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.files.examples import read_examples
from induct_learn.core.models.model import Model
from induct_learn.core.settings import Settings
from induct_learn.core.usage import NO_USAGE
from induct_learn.nodes.state import Demonstrations, ExampleData, Item, Plan, State
from induct_learn.prompts.formats import Reasoning, describe_answers, describe_samples
from induct_learn.prompts.prompt import Prompt


@dataclass(frozen=True)
class Recipe:
    """What a method asks of the nodes."""

    name: str
    reasoning: Reasoning
    demonstrations: Demonstrations
    n: int
    is_auto: bool


# Given the examples and the user's instruction, gives the recipe or says what is missing.
ChooseRecipe = Callable[[list[Example], str], Recipe]


def read_input(choose: ChooseRecipe, state: State, settings: Settings) -> State:
    given = _decode(state.get("examples") or [], "example")
    examples = read_examples(given) if given else []
    questions = _decode(state.get("questions") or [], "question")
    update: State = {
        "plan": None,
        "asked": _items(questions),
        "clips": {one.audio.id: one.audio.pack() for one in examples + questions if one.audio},
        "predictions": [],
        "usage": asdict(NO_USAGE),
    }
    earlier = Prompt.from_dict(state["prompt"]) if state.get("prompt") else None
    task = (state.get("task") or (earlier.task if earlier else "")).strip()
    instruction = (state.get("instruction") or "").strip()
    if earlier and not examples and not instruction and task == earlier.task.strip():
        return update
    if not task:
        raise InductLearnError('Give the task in a short phrase (--task "ticket routing").')

    recipe = choose(examples, instruction)
    items = _items(examples)
    plan = _plan(recipe, task, instruction, items, settings)
    if earlier and earlier.learned and earlier.learned.fingerprint == plan["fingerprint"]:
        return update
    # These two are called last, when the rest has been paid for.
    for choice in (settings.judge, recipe.is_auto and settings.answer_model):
        if choice:
            Model(choice, settings).require_usable(settings.open_budget())
    if any(one.audio for one in examples):
        Model(settings.model, settings).require_hearing()
        Model(settings.answer_model or settings.model, settings).require_hearing()

    n = settings.n or recipe.n
    if plan["cover_answers"] or (len(items) > n and answer_set.labels(_answers(items))):
        items = answer_set.covering(items, lambda item: item["output"])
    # A thread may hold an earlier run's values, so every key that learning reads starts afresh.
    return update | {
        "plan": plan,
        "chosen": items[:n],
        "spares": items[n:],
        "practising": items[:n],
        "strategies": [],
        "induced": instruction,
        "problem": None,
        "repaired": None,
        "reviewed": False,
        "attempts": [],
        "shown": [],
        "fallbacks": [],
        "check": None,
        "notes": [],
    }


def _plan(
    recipe: Recipe, task: str, instruction: str, items: list[Item], settings: Settings
) -> Plan:
    helpers = filter(None, (settings.judge, settings.transcriber))
    choices = (settings.model, settings.answer_model, *helpers)
    models = [Model(choice, settings).name for choice in choices]
    asked_for = [settings.n, settings.k, settings.answer_format, settings.meta_prompt, *models]
    identity = json.dumps([asdict(recipe), task, instruction, items, asked_for])
    answers = _answers(items)
    labels, answer_format = answer_set.labels(answers), describe_answers(answers)
    if recipe.name == "audio-induct" and not answer_format:
        labels = answer_set.samples(answers)
        answer_format = describe_samples(labels)
    return {
        "task": task,
        "method": recipe.name,
        "reasoning": recipe.reasoning,
        "demonstrations": recipe.demonstrations if settings.k else "none",
        "answer_format": settings.answer_format or answer_format,
        "labels": [] if settings.answer_format else labels,
        "cover_answers": recipe.is_auto or answer_set.is_sorted_by_label(answers),
        "fingerprint": hashlib.sha256(identity.encode()).hexdigest()[:16],
    }


def _decode(given: Sequence[str | ExampleData], kind: str) -> list[Example]:
    """Audio is taken only as data: a graph never opens a path or a URL."""
    if not isinstance(given, list | tuple):
        raise InductLearnError(f"`{kind}s` should be a list.")
    examples = []
    for number, one in enumerate(given, 1):
        data: Any = {"input": one} if isinstance(one, str) else one
        origin = f"{kind} {number}"
        if not isinstance(data, dict) or data.keys() - ExampleData.__annotations__.keys():
            raise InductLearnError(f"{origin} may only have `input`, `output` and `audio`.")
        try:
            clip = Clip.from_base64(str(data["audio"])) if data.get("audio") else None
        except InductLearnError as error:
            raise InductLearnError(f"{origin}: {error}") from None
        text, answer = _text(data.get("input")) or "", _text(data.get("output"))
        if not (text.strip() or clip):
            raise InductLearnError(f"{origin} is empty.")
        accepted = tuple(map(str, data.get("also_accepted") or ()))
        examples.append(Example(text, answer, clip, accepted, origin))
    return examples


def _text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)


def _items(examples: list[Example]) -> list[Item]:
    return [
        {
            "number": number,
            "input": one.input,
            "output": one.output,
            "also_accepted": list(one.also_accepted),
            "clip": one.audio.id if one.audio else None,
        }
        for number, one in enumerate(examples, 1)
    ]


def _answers(items: list[Item]) -> list[str]:
    return [item["output"] for item in items if item["output"]]
