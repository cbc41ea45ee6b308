"""An evaluation's plan: the data read and split and every choice checked, before any call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypedDict, Unpack

from induct_learn.answering.exchange import Exchange
from induct_learn.answering.prompt import PathName, Prompt, answerer
from induct_learn.answering.scorer import criteria_of, judge_of
from induct_learn.core.answers.answer_set import in_proportion, is_sorted_by_label
from induct_learn.core.answers.conform import conform
from induct_learn.core.answers.types import Listed
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.files.columns import Columns
from induct_learn.core.files.examples import (
    Examples,
    ExampleSet,
    name_rows,
    read_example_set,
    read_examples,
)
from induct_learn.core.methods import Demonstrations
from induct_learn.core.models.model import Model
from induct_learn.core.settings import AnswerOptions, CallOptions, KeepExamples, Settings
from induct_learn.core.usage import Budget
from induct_learn.evals.benchmarks import BENCHMARKS, load_benchmark
from induct_learn.evals.grid import GridCell, Sample, Suite, Task, make_cells
from induct_learn.evals.metrics import labels_in
from induct_learn.graphs.learning import run_method
from induct_learn.nodes.context import MANY_EXAMPLES
from induct_learn.nodes.read_input import typed_examples

OWN_FILE_METHODS = ("zero-shot", "few-shot", "auto")
USUAL_BASELINE = "few-shot"
MOST_EQUAL_BY_CHANCE = 5  # answers of a test set

SavedPrompts = dict[str, Prompt]  # by the name of the file


class PlanOptions(TypedDict, total=False):
    """The options that say what is compared, and on which data."""

    methods: Sequence[str]
    models: Sequence[Any]  # each learns, and answers too unless there are `answer_models`
    answer_models: Sequence[Any]
    prompts: Sequence[PathName]
    baseline: str | None
    demonstrations: Demonstrations | Sequence[Demonstrations]
    n: int | Sequence[int]
    k: int | Sequence[int]
    draws: int
    orders: int
    meta_prompts: Mapping[str, str]  # wording, by its name
    test: Examples | None
    instruction: str
    columns: Columns | None
    data: PathName | None
    tasks: Sequence[str] | int
    limit: int | None
    seed: int


class EvalOptions(PlanOptions, CallOptions, AnswerOptions, total=False):
    """Those, and the ones that mean the same as in `learn`."""

    method: str
    answer: Any
    answer_model: Any
    bank: KeepExamples | None
    budget: Budget | None


@dataclass(frozen=True)
class EvalPlan:
    benchmark: str | None  # None for a user's own file
    suite: Suite
    cells: list[GridCell]
    saved: SavedPrompts
    baseline: str
    sample: Sample
    settings: Settings
    models: dict[str, Any]  # each as it was given, by its name
    meta_prompts: Mapping[Any, str]
    picks_examples: bool  # or else every method gets them all, as `learn` would

    def examples(self, cell: GridCell, task: Task) -> list[Example]:
        """Pick exactly N examples: the first ones, unless another draw or order is asked for."""
        examples = task.examples
        if not self.picks_examples:
            return examples
        if cell.draw not in (None, 1):
            examples = self.sample.shuffled(examples, f"{task.name} draw {cell.draw}")
        # A method that learns nothing still reads the answers' format from them.
        examples = examples[: max(cell.examples_needed(task), cell.n or cell.recipe_for(task).n)]
        if cell.order in (None, 1):
            return examples
        return self.sample.shuffled(examples, f"{task.name} order {cell.order}")

    def prompt(self, cell: GridCell, task: Task, settings: Settings) -> Prompt:
        """Give the cell's saved prompt, or learn it. Cells share calls through the journal."""
        if cell.saved:
            return self.saved[cell.method]
        settings = self.learning_settings(cell, settings)
        return run_method(
            ExampleSet(self.examples(cell, task), task.input_columns),
            task.phrase,
            cell.method,
            cell.demonstrations,
            cell.instruction(task),
            settings.but(answer=task.answer, labels=None) if task.answer else settings,
        )

    def learning_settings(self, cell: GridCell, settings: Settings) -> Settings:
        return settings.but(
            model=self.models[cell.inducer or cell.model],
            # Only a method that selects asks the answerer, so other prompts serve every answerer.
            answer_model=self.models[cell.model] if cell.recipe.selects else None,
            n=cell.n,
            k=cell.shown,
            meta_prompt=self.meta_prompts.get(cell.meta_prompt),
        )


def plan_evaluation(source: Examples, task: str = "", **given: Unpack[EvalOptions]) -> EvalPlan:
    """Plan to evaluate on the examples or the benchmark `source`, or raise if that cannot work."""
    options, settings = _read_options(dict(given))
    # `Settings` reads each as a whole number, and raises if it is out of range.
    options.n = [Settings.of(n=n).n for n in options.n]
    options.k = [Settings.of(k=k).k for k in options.k]
    if options.limit is not None and options.limit < 1:
        raise InductLearnError("`limit=` should be 1 or more.")
    benchmark = source if isinstance(source, str) and source in BENCHMARKS else None
    paths = options.prompts
    names_differ = len({Path(path).name for path in paths}) == len(paths)
    saved = {Path(path).name if names_differ else str(path): Prompt.load(path) for path in paths}
    if not (options.methods or saved):
        options.methods += BENCHMARKS[benchmark].methods if benchmark else OWN_FILE_METHODS
        if options.instruction:
            options.methods.append("human")

    named = options.models + options.answer_models
    if not named:
        for prompt in saved.values():
            answerer(prompt, settings)  # raises if the prompt's own model needs naming
    if criteria := criteria_of(settings, saved):  # every result meets the same judge
        judge = judge_of(settings.but(model=next(iter(named), None)))
        settings = settings.but(judge_criteria=criteria, judge=judge)
    models: dict[str, Any] = {}

    def register(choice: Any) -> str:
        name = Model(choice, settings).name
        if models.setdefault(name, choice) not in (choice, None):
            raise InductLearnError(f"Two models are named {name}. Evaluate them one by one.")
        return name

    inducers = list(map(register, options.models or [None]))
    answerers = list(map(register, options.answer_models))
    cells = make_cells(options, inducers, answerers, list(saved))
    learners = [cell for cell in cells if not cell.saved]

    most = max(options.n + options.k, default=0)
    sample = Sample(options.tasks, options.limit, options.seed or 0, most)
    options.task = task.strip()
    for name in ("task", "test", "instruction", "prompts") if benchmark else ("data", "tasks"):
        if getattr(options, name):
            meant_for = "your own file" if benchmark else "a benchmark"
            raise InductLearnError(f"`{name}=` is only for {meant_for}. Leave it out.")
    if benchmark:
        suite = load_benchmark(benchmark, options.data, sample)
    else:
        own_task = _read_task(source, options, learners, saved, settings)
        suite = _held_out(own_task, learners, saved, sample)

    for subtask in suite.tasks:
        for cell in learners:
            cell.recipe_for(subtask)
        for exchange in map(Exchange, saved.values()):
            for item in subtask.test:
                exchange.check(item)
    fewest = min(len(subtask.examples) for subtask in suite.tasks)
    if any(n > fewest for n in options.n):
        suite.notes.append(f"N is at most {fewest} where a task has no more examples.")
    varies = len(options.n) > 1 or any(cell.draw or cell.order for cell in cells)
    return EvalPlan(
        benchmark,
        suite,
        cells,
        saved,
        _baseline(options.baseline, cells),
        sample,
        settings,
        models,
        options.meta_prompts or {},
        picks_examples=bool(benchmark) or varies,
    )


def _read_options(given: dict[str, Any]) -> tuple[SimpleNamespace, Settings]:
    """Split keyword arguments into `PlanOptions`, with every one present, and the settings."""
    known = EvalOptions.__optional_keys__
    if unknown := given.keys() - known:
        raise InductLearnError(
            f"There is no option {min(unknown)!r}. There are: {', '.join(sorted(known))}."
        )
    options = {name: given.pop(name, None) for name in PlanOptions.__optional_keys__}
    for name in "demonstrations", "n", "k", "prompts", "tasks":
        options[name] = _as_list(options[name])
    for name in "method", "model", "answer_model":  # `learn` takes one of each
        options[f"{name}s"] = _as_list(options[f"{name}s"]) + _as_list(given.pop(name, None))
    return SimpleNamespace(**options), Settings.of(**given)


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, list | tuple | range):
        return list(value)
    return [] if value is None else [value]


def _baseline(named: str | None, cells: list[GridCell]) -> str:
    methods = dict.fromkeys(cell.method for cell in cells)
    spellings = named and (named, named.replace("_", "-"), Path(named).name)
    for name in spellings or (USUAL_BASELINE, *methods):
        if name in methods:
            return name
    raise InductLearnError(f"`baseline=` should be one of those compared: {', '.join(methods)}.")


def _read_task(
    source: Examples,
    options: SimpleNamespace,
    learners: list[GridCell],
    saved: SavedPrompts,
    settings: Settings,
) -> Task:
    """Read a user's examples and test set, in the columns that saved prompts remember."""
    instruction = options.instruction or ""
    prompts = list(saved.values())
    if instruction and not any("instruction" in cell.recipe.needs for cell in learners):
        raise InductLearnError("Only the method `human` uses `instruction=`. Add it.")
    if learners and not options.task:
        raise InductLearnError('Give the task in a short phrase (`task="ticket routing"`).')
    columns = options.columns or Columns()
    inputs = {prompt.input_columns for prompt in prompts} - {()}
    if len(inputs) > 1 and max(map(len, inputs)) > 1 and not columns.input:
        raise InductLearnError(
            "The prompts were learned on different input columns. Name those to send to them all "
            "with `Columns(input=)`, or evaluate them one by one."
        )
    output = next((prompt.output_column for prompt in prompts if prompt.output_column), None)
    columns = replace(columns, remembered=min(inputs, default=()), remembered_output=output)
    read = read_example_set(source, columns)
    test = []
    if options.test is not None:
        # Examples may be questions alone, but a test set needs its answers.
        columns = replace(columns, output=columns.output or None, remembered=read.input_columns)
        test = read_examples(options.test, columns, as_test_set=True)
    # All the examples say what an answer is, however few a method gets.
    answer, examples = (
        typed_examples(read.examples, settings) if learners else (prompts[0].answer, read.examples)
    )
    phrase = options.task or prompts[0].task
    return Task(phrase, phrase, phrase, examples, test, instruction, answer, read.input_columns)


def _held_out(task: Task, learners: list[GridCell], saved: SavedPrompts, sample: Sample) -> Suite:
    """Make a suite of a user's task, in which no test item is one that learning saw."""
    examples = task.examples
    test = task.test
    notes = []
    if not test:
        examples, test = _split(task, learners, bool(saved))
        if examples:
            notes.append(
                f"Learning was given {len(examples)} of the {len(task.examples):,} examples. "
                "The others are the test set."
            )
    if any(item.output is None for item in test):
        raise InductLearnError("The test items have no answers. Give `test=` a file that has them.")

    seen = list(examples)
    for prompt in saved.values():
        seen += prompt.all_examples
        if (record := prompt.learned) and record.examples == len(task.examples):
            # The record names its examples by number, which helps only if this is the same file.
            shown = _inputs(prompt.demonstrations)
            if shown and shown <= _inputs(task.examples):
                numbers = {*record.learned_from, *record.passed, *record.not_passed}
                seen += [item for number, item in enumerate(task.examples, 1) if number in numbers]
            if not task.test:
                notes.append(
                    "A saved prompt may have been learned or checked on this very file, which "
                    "would flatter it. Score it on other items."
                )
    types = [task.answer, *(prompt.answer for prompt in saved.values())]
    if _looks_withheld(test, types, seen):
        raise InductLearnError(
            f"No answer of the test set is like the examples': {test[0].origin} has "
            f"{test[0].answer[:40]!r}. If they were withheld, give `test=` a file with real ones."
        )

    known = _inputs(seen)
    contradicted = {}
    for name, prompt in saved.items():
        # A row that a prompt holds with another answer cannot flatter it, so it stays in the test.
        rows = _contradicted(prompt, test)
        known -= _inputs(rows)
        contradicted[name] = [item.origin for item in rows]
        if rows:
            notes.append(f"{name} holds another answer than the test for {_counted(rows)}.")
    if both := [item for item in test if item.identity in known]:
        notes.append(
            f"Left out of the test, because learning saw the same input: {_counted(both)}."
        )
    test = [item for item in test if item.identity not in known]
    if not test:
        raise InductLearnError(
            "No test item is left: learning saw every one of them. Give `test=` other items."
        )
    if task.answer:
        test = conform(test, task.answer)  # whole, as a sample may not show how to read its numbers
    task = replace(task, examples=examples, test=sample.items("", test))
    return Suite([task], notes, contradicted=contradicted)


def _split(
    task: Task, learners: list[GridCell], beside_prompts: bool
) -> tuple[list[Example], list[Example]]:
    """Set aside as many examples as the most demanding method uses. The rest are the test set."""
    examples = task.examples
    needed = 0
    half = len(examples) // 2
    for cell in learners:
        # A saved prompt's rival needs enough examples to be told the labels, as that prompt was.
        usual = min(cell.recipe_for(task).n, half) if beside_prompts else 0
        needed = max(needed, usual, cell.examples_needed(task))
    if half >= MANY_EXAMPLES and any(cell.recipe.selects for cell in learners):
        needed = max(needed, half)  # enough for its race
    elif any(cell.draw for cell in learners):
        needed *= 2  # so that there is something to choose among
    if len(examples) <= needed:
        raise InductLearnError(
            f"Learning would use all {len(examples)} examples, so none is left to test on. "
            "Give a test set with `test=`, add examples, or lower `n=` and `k=`."
        )
    answers = [example.answer for example in examples]
    places = list(range(len(examples)))
    if (task.answer and task.answer.type == "label") or is_sorted_by_label(answers):
        places = in_proportion(places, answers.__getitem__)
    test = [examples[at] for at in sorted(places[needed:])]
    return [examples[at] for at in places[:needed]], test


def _looks_withheld(test: list[Example], types: Sequence[object], seen: list[Example]) -> bool:
    """Tell whether the test's answers are a placeholder, such as -1."""
    answers = {item.answer for item in test}
    if listed := [answer for answer in types if isinstance(answer, Listed)]:
        return all(
            (labels := labels_in(answer, text)) and labels.isdisjoint(answer.labels)
            for answer in listed
            for text in answers
        )
    is_constant = len(answers) == 1 and len(test) > MOST_EQUAL_BY_CHANCE
    return is_constant and bool(seen) and answers.isdisjoint(example.answer for example in seen)


def _contradicted(prompt: Prompt, test: list[Example]) -> list[Example]:
    """Find the test items that the prompt holds as examples with another answer."""
    held = {example.identity: example for example in prompt.all_examples}
    answer = prompt.answer
    return [
        item
        for item in conform([item for item in test if item.identity in held], answer)
        # Two free texts can differ and both be right, unless one is given as it stands.
        if (example := held[item.identity]).corrected or answer.type != "text"
        if all(answer.credit(example.answer, text, item.input) < 1 for text in item.accepted)
    ]


def _inputs(examples: Sequence[Example]) -> set[object]:
    return {example.identity for example in examples}


def _counted(items: list[Example]) -> str:
    return f"{len(items):,} item{'s' if len(items) > 1 else ''} ({name_rows(items)})"
