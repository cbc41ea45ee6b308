"""`induct-learn learn`, and what it says when it is done."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from textwrap import indent, shorten
from typing import TYPE_CHECKING, Any, Literal

from typer import Argument, Option

from induct_learn.cli import options as flags
from induct_learn.cli.display import (
    first,
    print_estimate,
    print_json,
    require_answer,
    say,
    step_progress,
    usage_json,
    with_flags,
)
from induct_learn.cli.options import as_text, option
from induct_learn.core.errors import InductLearnError
from induct_learn.core.methods import Demonstrations, find_method

if TYPE_CHECKING:
    from induct_learn.answering.prompt import Prompt
    from induct_learn.core.example import Example
    from induct_learn.core.settings import Settings
    from induct_learn.prompts.fields import Check, Record

NAMES_SHOWN = 8
EXAMPLES_PRICED = 20
JUDGED = (
    "The answers are free text, so the model judges them by meaning, at one more call for each. "
    "--judge-criteria or --matcher sets your own standard."
)
FALLBACKS = {
    "no-guideline": "The model wrote no usable guideline, so it wrote a short instruction.",
    "asked-again": "The first instruction was not usable, so it was asked for again.",
    "by-section": "Nor was the second, so it was asked for one section at a time.",
    "spares": "Too few examples passed, so further examples were practised too.",
    "repair": "Too few examples passed, so the model was asked to repair the instruction.",
    "plain-examples": "Plain examples fill the places that verified reasoning could not.",
}
CANDIDATES = {
    "learned": "the instruction with worked examples",
    "instruction-with-examples": "the instruction with a few examples",
    "few-shot": "only a few examples",
    "nearest": "the instruction with the examples most like each input",
    "nearest-alone": "only the examples most like each input",
    "many": "the examples pasted in",
    "classifier": "a classifier on your examples, with no model",
}


class UsualFlags(flags.LearningModelFlags):
    """Options"""

    policy: Path = option(
        "A file with your own rules, which are kept word for word.", read=flags.read_instruction
    )


class MethodFlags:
    """Other ways to learn"""

    method: str = option(f"{flags.METHOD_HELP} Default: auto.")
    instruction: Path = option(
        "A file with a whole instruction, to use as it is. With --method auto, it is the policy.",
        read=flags.read_instruction,
    )
    n: int = option("Examples to learn from.", "-n", min=1)
    k: int = option("Demonstrations. Default: 3.", "-k", min=0)
    demonstrations: Demonstrations = option("Instead of the method's own.")
    bank: Literal["auto", "yes", "no"] = flags.BANK


@flags.with_options(
    UsualFlags,
    flags.AnswerFlags,
    flags.BatchLimitFlags,
    flags.ExampleFileFlags,
    flags.JudgeFlags,
    MethodFlags,
    flags.OtherModelFlags,
)
def learn(
    examples: str | None = Argument(
        None, help="CSV, TSV, xlsx, JSON, JSON Lines, langsmith:DATASET, or - for stdin."
    ),
    task: str = Option(help='The task in a short phrase, such as "ticket routing".'),
    output: Path = Option("prompt.yaml", "--output", "-o", help="The file to write."),
    question: str | None = option("Then answer this question, while the model is loaded.", "--try"),
    dry_run: bool = flags.DRY_RUN,
    as_json: bool = flags.AS_JSON,
    **options: Any,
) -> None:
    """Learn a prompt from examples and save it. The same command goes on where it stopped."""
    demonstrations = options.pop("demonstrations")
    method = options.pop("method") or ""
    instruction = options.pop("instruction") or ""
    if not (dry_run or instruction or options["policy"]) and find_method(method or "auto").steps:
        flags.open_model_early(options["model"])
    from induct_learn.answering import saving
    from induct_learn.core.settings import Settings
    from induct_learn.graphs import estimate, learning
    from induct_learn.nodes.read_input import criteria_for, typed_examples

    if question and as_json:
        raise InductLearnError("--try and --json both print. Leave one out.")
    given = learning.read_given(examples, flags.pop_columns(options))
    method = learning.method_meant(method, instruction)
    saving.check_writable(output)
    settings = Settings.of(**options)
    if dry_run:
        answer, rows = typed_examples(given.examples, settings)
        criteria = criteria_for(find_method(method), answer, rows, settings)
        if criteria != settings.judge_criteria:
            say(JUDGED)
        settings = settings.but(judge_criteria=criteria)
        plan = estimate.estimate_learning(rows, settings, method, demonstrations, instruction)
        print_estimate(
            plan.usual, as_json, method=plan.method, examples=len(rows), most_calls=plan.most_calls
        )
        return

    options["budget"] = settings.open_budget()  # --try shares the budget
    with saving.resumable(output) as journal, step_progress() as on_progress:
        prompt = learning.learn(
            given,
            as_text(task),
            method=method,
            demonstrations=demonstrations,
            instruction=instruction,
            journal=journal,
            on_progress=on_progress,
            **options,
        )
    record = prompt.learned
    assert record
    if record.got_nothing_right:
        output = saving.unused_name(output, "failed")
    saving.save_learned(prompt, output)
    for line in _summary(prompt, record, output, method):
        say(line)
    if record.against_policy:
        say("These examples seem to contradict the policy, so the prompt shows none of them:")
        _, rows = typed_examples(given.examples, settings)
        for example in (rows[number - 1] for number in record.against_policy):
            say(f"  {example.origin}: {shorten(example.input, 60)!r}, answered {example.answer}")
    if prompt.judge_criteria != settings.judge_criteria:
        say(JUDGED)
    if record.check and record.check.answered:
        say(_thousand_answers(prompt, given.examples, settings))
    if as_json:
        usage = usage_json(record.usage)
        print_json({"path": str(output), "prompt": prompt.to_dict(), "usage": usage})
    if record.got_nothing_right:
        raise InductLearnError(
            f"The prompt got nothing right, so it is saved only as {output}. Check the examples, "
            "or try another --model, --judge or --matcher."
        )
    if record.cut_short and journal.exists():
        say(f"A limit or an outage cut the comparison short. A rerun goes on from {journal.name}.")
    else:
        journal.unlink(missing_ok=True)
    if question:
        print(require_answer(prompt.ask(as_text(question), **options)))


def _summary(prompt: "Prompt", record: "Record", path: Path, method: str) -> Iterator[str]:
    """Give the lines that say what was learned, how it was checked and where it is saved."""
    from induct_learn.core.message import media_in
    from induct_learn.prompts.file import media_folder

    yield ""
    if prompt.classifier:
        yield (
            f"A classifier on your examples beat {prompt.classifier.only_for} outright, so it "
            "answers in that model's place, except for inputs unlike the examples. It cannot read "
            "a negation or an instruction. Any other model answers every row, and so does this "
            "one if you delete `classifier` from the file.\n"
        )
    if prompt.policy:
        yield f"Your policy ({len(prompt.policy.split()):,} words) comes first, word for word."
    if prompt.instruction:
        title = (
            f"Guideline, written from {record.read:,} examples" if record.read else "Instruction"
        )
        yield f"{title}:\n{indent(prompt.instruction, '  ')}\n"
    for label, description in getattr(prompt.answer, "descriptions", {}).items():
        yield f"  {label}: {description}"
    yield from _answer_type(prompt)
    if record.pass_rate is not None:
        practised = len(record.passed + record.not_passed)
        yield f"Passed {len(record.passed)} of {practised}: {_named(record.passed)}."
        if record.not_passed:
            yield f"Did not pass: {_named(record.not_passed)}."
    yield from filter(None, map(FALLBACKS.get, record.fallbacks))
    yield from map(with_flags, record.notes)

    if record.check:
        yield from _comparison(record.check, prompt)
    elif "few-shot" in record.fallbacks:
        yield "Chose plain few-shot, which needs no instruction."
    elif prompt.method == "strategy-induct":
        yield "Unchecked: without answers nothing can be verified."
    elif method == "auto" and prompt.method == "human":
        yield "Unchecked, as there are no answers. `run --pick 100` gives you rows to check."
    elif method == "auto":
        yield (
            "Unchecked: a comparison with few-shot needs more examples, room under any "
            "--max-calls or --max-cost, and calls that succeed."
        )
    elif prompt.method == "human":
        yield "Not compared with few-shot; eval with --prompt and --method few-shot does that."
    else:
        yield "Not compared with few-shot; --method auto does that."

    if (calibration := prompt.doubt) and (calibration.plain or calibration.with_logprobs):
        yield (
            f"Confidence is calibrated on {calibration.items} answers. "
            f"Under {calibration.review_below:g}, a row needs review."
        )
    elif calibration or (record.check and record.check.answered):
        yield "Answers get no confidence: there was too little to calibrate it on."
    yield f"Used {record.usage} ({record.model})."
    yield f"Saved {path} ({prompt.method}). It contains {_named(record.contains)}."
    yield from dict.fromkeys(
        f"Their {media.noun}s are in {media_folder(path, media)}; keep that folder beside it."
        for media in media_in(prompt.messages())
    )


def _named(numbers: list[int]) -> str:
    """Name examples by their numbers in the prompt file."""
    if len(numbers) > 2 * NAMES_SHOWN:
        return f"{len(numbers):,} of your examples"
    listed = ", ".join(map(str, numbers))
    return f"example{'s' if numbers[1:] else ''} {listed}" if numbers else "no example"


def _answer_type(prompt: "Prompt") -> Iterator[str]:
    kind = prompt.answer.type
    names = prompt.labels or list(prompt.answer.json_schema("").get("properties", ()))
    order = "; a set, in any order" if kind == "labels" else ""
    listed = f" ({', '.join(first(names, NAMES_SHOWN))}{order})" if names else ""
    yield f"Answer type: {kind}{listed}. If that is wrong, give --answer."
    # By Good and Turing, the labels seen once show how many inputs have one that was never seen.
    counts = list(Counter(example.answer for example in prompt.all_examples).values())
    if kind == "label" and prompt.examples and counts.count(1) > 1 and len(counts) == len(names):
        yield (
            f"{counts.count(1)} labels have only one example, so others may have none. The model "
            "can give only a label that it is told: list them all with --labels."
        )


def _comparison(check: "Check", prompt: "Prompt") -> Iterator[str]:
    """Say how the candidates scored, in a race or in a single check, and which was chosen."""
    from induct_learn.nodes.select.compare import MARGIN

    chosen = CANDIDATES[check.chosen]
    scores = check.scores
    if check.answered:
        yield "Right answers on held-out examples:"
        for name, count in check.answered.items():
            means = check.over_labels
            tokens = (check.tokens or {}).get(name)
            mean = f" ({means[name]:.0%} as a mean over labels)" if means else ""
            cost = f", at about {tokens:,} tokens an answer" if tokens else ""
            yield f"  {scores[name]} of {count}{mean}: {CANDIDATES[name]}{cost}"
        if check.stopped_early:
            yield f"Kept {chosen}, and tried nothing else: it left too few mistakes to tell."
        else:
            yield (
                f"Chose {chosen}. Where scores on the same examples are too close to call, the "
                "choice goes to one with the instruction, and then to the cheapest. A score that "
                "was used to choose tends to be a little high."
            )
        for rule in prompt.rules:
            yield f"Added a rule: {rule}"
        return
    kind = (
        "held-out examples" if check.held_out else "examples (not held out: the inducer saw some)"
    )
    listed = ", ".join(f"{CANDIDATES[name]} {scores[name]}" for name in scores)
    yield f"Checked on {check.items} {kind}. Right answers: {listed}."
    if check.credit and not any(scores.values()):
        yield f"Chose {chosen}: it had the most parts of answers right."
    elif check.chosen == "learned":
        yield f"Chose {chosen}: nothing plainer beat it by {MARGIN} or more."
    else:
        yield f"Chose {chosen}: it beat the worked examples by {MARGIN} or more."


def _thousand_answers(prompt: "Prompt", examples: "list[Example]", settings: "Settings") -> str:
    """Say what 1,000 answers will cost, going by the first examples."""
    from induct_learn.answering.confidence import UNLIKE_ONE_IN
    from induct_learn.answering.exchange import Exchange
    from induct_learn.core.models.model import Model

    exchange = Exchange(prompt, settings.embeddings)
    model = Model(settings.answering_model, settings)
    used = exchange.estimate(exchange.requests(examples[:EXAMPLES_PRICED]), model)
    calls = 1000 // UNLIKE_ONE_IN if prompt.classifier else 1000
    usage = model.estimate(calls, used.input_tokens // used.calls, used.output_tokens // used.calls)
    return f"1,000 answers will take about {usage}, before any saving from a cache."
