"""The first node: it checks the input, and plans the answer's type and the examples to use."""

import hashlib
import json
import logging
import random
from collections import Counter
from dataclasses import asdict, replace
from itertools import accumulate
from typing import Any, Literal

from langgraph.runtime import Runtime

from induct_learn.answering import embeddings
from induct_learn.answering.prompt import Prompt
from induct_learn.answering.scorer import Scorer
from induct_learn.core.answers import answer_set
from induct_learn.core.answers.conform import refuse_conflicts, settle
from induct_learn.core.answers.declared import declare
from induct_learn.core.answers.types import AnswerType
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example, kinds_in
from induct_learn.core.files.examples import check_answers
from induct_learn.core.files.inputs import columns_joined
from induct_learn.core.methods import Method, method_for
from induct_learn.core.models.model import Model
from induct_learn.core.settings import Settings
from induct_learn.nodes.context import MANY_EXAMPLES, Plan, media_of, packed, settings_of
from induct_learn.nodes.speed import reads_slowly, timer
from induct_learn.nodes.state import State
from induct_learn.prompts.fields import MOST_EXAMPLES, answer_json
from induct_learn.prompts.templates import fill

FEWEST_HELD_OUT = 16
MOST_HELD_OUT = 48
HELD_OUT_IF_SLOW = 32
MOST_PRACTISED = 40  # more would leave a race too few of its calls
MOST_BYTES = 12_000_000  # in a bank

logger = logging.getLogger(__name__)


def read_input(state: State, runtime: Runtime[Any], *, method: Method) -> State:
    """Check the input and plan the learning. A prompt that is learned already needs no plan."""
    settings = settings_of({}, runtime)
    earlier = Prompt.from_dict(state["prompt"]) if state.get("prompt") else None
    given = _decode(state, "examples")
    questions = read_questions(state, earlier.input_columns if earlier else ())
    update: State = {
        "plan": None,
        "asked": packed(questions),
        "media": media_of(given + questions),
        "predictions": [],
        "usage": {},
    }
    task = (state.get("task") or (earlier.task if earlier else "")).strip()
    instruction = (state.get("instruction") or "").strip()
    if method.selects and instruction:  # `auto` writes its own, so this is the policy
        policy = f"{settings.policy}\n\n{instruction}".strip()
        settings, instruction = settings.but(policy=policy), ""
    has_news = given or instruction or (earlier and settings.policy not in ("", earlier.policy))
    if earlier and not has_news and task == earlier.task.strip():
        return update
    if not task:
        raise InductLearnError('Give the task in a short phrase (`task="ticket routing"`).')

    check_answers(given)
    answer, examples = typed_examples(given, settings)
    plan = _plan(method, task, instruction, answer, examples, settings)
    if earlier and earlier.learned and earlier.learned.fingerprint == plan.fingerprint:
        return update
    _check_models(method, examples, settings)
    caller = timer(settings)
    if plan.held_out and reads_slowly(examples, caller):
        plan.wants_guideline &= plan.model != caller.model.name
        plan.spares += plan.held_out[HELD_OUT_IF_SLOW:]
        plan.held_out, plan.is_slow = plan.held_out[:HELD_OUT_IF_SLOW], True
    draft = {
        "read": 0,
        "against": [],
        "instruction": instruction,
        "reviewed": False,
        "shown": [],
        "fallbacks": [],
        "notes": [],
    }
    return update | {
        "plan": plan.model_dump(mode="json"),
        "dataset": packed(examples),
        "draft": draft,
        "usage": asdict(caller.used),
    }


def read_questions(state: Any, columns: tuple[str, ...]) -> list[Example]:
    """Read the input's `question` or `questions`, which may have the prompt's own columns."""
    if (question := state.get("question")) is not None:
        if state.get("questions"):
            raise InductLearnError("Give `question` or `questions`, not both.")
        state = {"questions": [question]}
    return _decode(state, "questions", columns)


def learn_or_answer(state: State) -> Literal["learn", "questions", "done"]:
    return "learn" if state["plan"] else any_questions(state)


def any_questions(state: State) -> Literal["questions", "done"]:
    return "questions" if state["asked"] else "done"


def typed_examples(given: list[Example], settings: Settings) -> tuple[AnswerType, list[Example]]:
    """Give the answer's type, and each example once, with its answer in that type's form."""
    declared = declare(settings.answer, settings.labels)
    answer, examples = settle(given, declared, open_ended=bool(settings.answer_format))
    return answer, refuse_conflicts(examples, answer)


def are_many(examples: int, n: int) -> bool:
    """Tell whether there are enough for a race, beside the `n` that are practised on."""
    return examples >= max(MANY_EXAMPLES, 2 * n) and n <= MOST_PRACTISED


def wants_guideline(method: Method, examples: list[Example], settings: Settings) -> bool:
    """Tell whether to write a guideline. The embedded models are too small to write one."""
    has_use = bool(settings.policy) or are_many(len(examples), settings.n or method.n)
    is_able = Model(settings.model, settings).provider != "local"
    return method.adapts and not kinds_in(examples) and has_use and is_able


def criteria_for(
    method: Method, answer: AnswerType, examples: list[Example], settings: Settings
) -> str | None:
    """Give the judge's criteria. `auto` judges free text by meaning, unless it is told how."""
    answers = [example.answer for example in examples if example.output]
    if method.selects and not Scorer(settings).can_mark(answer, answers):
        return fill("same_meaning")
    return settings.judge_criteria


def hold_out(spares: list[int], examples: list[Example], answer: AnswerType) -> list[int]:
    """Draw the race's items label by label in turn, so that a rare one has more than its share.

    A label gives over half of its examples, or its last one, only when nothing else is left.
    """
    labels = answer_set.rarest_labels(answer, [example.answer for example in examples])
    totals, drawn = Counter(labels), Counter[str]()

    def turn(number: int) -> tuple[bool, bool, int]:
        drawn[label := labels[number - 1]] += 1
        return drawn[label] == totals[label], 2 * drawn[label] > totals[label], drawn[label]

    wanted = min(max(len(examples) // 4, FEWEST_HELD_OUT), MOST_HELD_OUT)
    return sorted(random.Random(0).sample(spares, len(spares)), key=turn)[:wanted]


def _plan(
    asked: Method,
    task: str,
    instruction: str,
    answer: AnswerType,
    examples: list[Example],
    settings: Settings,
) -> Plan:
    """Split the examples into chosen, spare and held-out ones, and fingerprint the run."""
    method = method_for(asked, examples, instruction, settings.policy)
    n, answers = settings.n or method.n, [example.output for example in examples]
    cover = method.selects or answer_set.is_sorted_by_label(answers)
    numbers = list(range(1, len(examples) + 1))
    if cover or (len(examples) > n and answer.type == "label"):
        numbers = answer_set.covering(numbers, lambda number: answers[number - 1])
    suits_a_bank = bool(examples) and all(answers) and not kinds_in(examples)
    if settings.bank == "yes" and not suits_a_bank:
        raise InductLearnError('`bank="yes"` needs text examples with answers. Leave it out.')
    races, embedder = method.selects and suits_a_bank and are_many(len(numbers), n), embeddings.NONE
    if races or settings.bank == "yes":
        numbers = _within_limits(numbers, examples)
        texts = [example.input for example in examples]
        embedder = embeddings.name_of(embeddings.choose(settings.embeddings, texts))
    held_out = hold_out(numbers[n:], examples, answer) if races else []

    helpers = filter(None, (settings.judge, settings.transcriber))
    choices = settings.model, settings.answer_model, *helpers
    models = [Model(choice, settings).name for choice in choices]
    # Stored prompts have this fingerprint, so what goes into it must not change.
    wording = [task, instruction, answer_json(answer), settings.answer_format, settings.meta_prompt]
    wording += [settings.bank, embedder, *filter(None, [settings.judge_criteria, settings.policy])]
    row = {name: value for name, value in vars(asked).items() if name != "selects"}
    row["steps"] = asked.step_names
    identity = json.dumps([row, wording, packed(examples), n, settings.k, models])
    return Plan(
        task=task,
        policy=settings.policy,
        method=replace(
            method,
            steps=method.step_names,
            demonstrations=method.demonstrations if settings.k else "none",
        ),
        model=models[0],
        answer=answer_json(answer),
        chosen=numbers[:n],
        spares=[number for number in numbers[n:] if number not in held_out],
        held_out=held_out,
        embeddings=embedder,
        cover_answers=cover,
        review=settings.review,
        wants_guideline=wants_guideline(method, examples, settings),
        judge_criteria=criteria_for(method, answer, examples, settings),
        fingerprint=hashlib.sha256(identity.encode()).hexdigest()[:16],
    )


def _within_limits(numbers: list[int], examples: list[Example]) -> list[int]:
    """Keep as many as a bank holds. The numbers come in an order that covers the answers."""
    sizes = (len((examples[n - 1].input + examples[n - 1].answer).encode()) for n in numbers)
    fitting = min(sum(total <= MOST_BYTES for total in accumulate(sizes)), MOST_EXAMPLES)
    if fitting < len(numbers):
        limit = f"{MOST_EXAMPLES:,} examples or {MOST_BYTES // 10**6} MB"
        logger.warning("A bank holds at most %s, so only %s are used.", limit, f"{fitting:,}")
    return numbers[: max(fitting, 1)]


def _check_models(method: Method, examples: list[Example], settings: Settings) -> None:
    if settings.budget and settings.budget.strict and settings.budget.max_calls == 0:
        return  # it only replays a journal, which needs no key
    # These two are called last, when the rest has been paid for.
    for choice in filter(None, (settings.judge, method.selects and settings.answer_model)):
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
        Example.from_json(columns_joined(item, columns), f"{key[:-1]} {number}")
        for number, item in enumerate(given, 1)
    ]
