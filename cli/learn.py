"""`induct-learn learn`"""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from induct_learn.cli import answers
from induct_learn.cli import options as shared
from induct_learn.cli.output import (
    print_answer,
    print_estimate,
    print_json,
    say,
    step_progress,
    usage_json,
)
from induct_learn.core.errors import InductLearnError
from induct_learn.core.methods import find_method
from induct_learn.core.usage import Budget


def learn(
    task: Annotated[str, Option(help='The task in a short phrase, such as "ticket routing".')],
    examples: Annotated[
        str | None,
        Argument(help="CSV, TSV, xlsx, JSON, JSON Lines, langsmith:DATASET, or - for stdin."),
    ] = None,
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")] = Path(
        "prompt.yaml"
    ),
    question: Annotated[
        str | None, Option("--try", help="Then answer this question, while the model is loaded.")
    ] = None,
    method: Annotated[str, Option(help=shared.METHOD_HELP)] = "auto",
    model: shared.ModelName = None,
    answer_model: Annotated[str | None, Option(help="The model that will use the prompt.")] = None,
    n: Annotated[int | None, Option("-n", min=1, help="Examples to learn from.")] = None,
    k: Annotated[int | None, Option("-k", min=0, help="Demonstrations. Default: 3.")] = None,
    demonstrations: Annotated[
        Literal["none", "plain", "learned"] | None, Option(help="Instead of the method's own.")
    ] = None,
    instruction: Annotated[Path | None, Option(help="A file with your own instruction.")] = None,
    answer: answers.Answer = None,
    labels: answers.LabelsFile = None,
    schema: answers.SchemaFile = None,
    answer_format: answers.AnswerFormat = None,
    judge: answers.Judge = None,
    judge_criteria: answers.JudgeCriteria = None,
    matcher: answers.MatcherName = None,
    transcriber: shared.Transcriber = None,
    embeddings: shared.Embeddings = None,
    bank: shared.Bank = None,
    input_column: shared.InputColumn = None,
    output_column: shared.OutputColumn = None,
    empty_answer: shared.EmptyAnswer = None,
    audio_column: shared.AudioColumn = None,
    image_column: shared.ImageColumn = None,
    document_column: shared.DocumentColumn = None,
    encoding: shared.Encoding = None,
    delimiter: shared.Delimiter = None,
    header: shared.Header = None,
    quotes: shared.Quotes = None,
    sheet: shared.Sheet = None,
    as_json: shared.AsJson = False,
    dry_run: shared.DryRun = False,
    max_calls: shared.MaxCalls = None,
    max_cost: shared.MaxCost = None,
    price: shared.Price = None,
    max_tokens: shared.MaxTokens = None,
    timeout: shared.Timeout = None,
    concurrency: shared.Concurrency = None,
    requests_per_minute: shared.RequestsPerMinute = None,
) -> None:
    """Learn a prompt from examples and save it. The same command goes on where it stopped."""
    arguments = dict(locals())
    if not dry_run and not instruction and find_method(method).steps:
        shared.open_model_early(model)
    from induct_learn.cli import prompt_output
    from induct_learn.cli.summary import summarise, thousand_answers
    from induct_learn.core.calls.journal import journal_path
    from induct_learn.core.settings import Settings
    from induct_learn.graphs import learning
    from induct_learn.graphs.estimate import estimate_learning
    from induct_learn.nodes.read_input import typed_examples

    if question and as_json:
        raise InductLearnError("--try and --json both print. Leave one out.")
    given = learning.read_given(examples, shared.columns(arguments))
    own_instruction = shared.read_instruction(instruction)
    method = learning.method_meant(method, own_instruction)
    prompt_output.check_writable(output)
    journal = journal_path(output)
    options: Any = {
        **shared.call_options(arguments),
        **answers.answer_options(arguments),
        "answer_model": answer_model,
        "n": n,
        "k": k,
        "bank": bank,
        "journal": journal,
        "budget": (budget := Budget(max_calls, max_cost)),
    }
    if dry_run:
        settings = Settings.of(**options)
        rows = typed_examples(given.examples, settings)[1]
        plan = estimate_learning(rows, settings, method, demonstrations, own_instruction)
        facts = {"method": plan.method, "examples": len(rows)}
        print_estimate(plan.usual, as_json, **facts, most_calls=plan.most_calls)
        return

    with prompt_output.resumable(journal), step_progress() as options["on_progress"]:
        prompt = learning.learn(
            given,
            shared.as_text(task),
            method=method,
            demonstrations=demonstrations,
            instruction=own_instruction,
            **options,
        )
    record = prompt.learned
    assert record is not None
    if record.got_nothing_right:
        output = prompt_output.unused_name(output, "failed")
    prompt_output.save_learned(prompt, output)
    say(summarise(prompt, output, was_auto=method == "auto"))
    if record.check and record.check.answered:
        say(thousand_answers(prompt, given.examples, Settings.of(**options)))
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
        options = {
            **shared.call_options(arguments),
            "model": answer_model or model,
            "budget": budget,
        }
        print_answer(prompt.ask(shared.as_text(question), **options))
