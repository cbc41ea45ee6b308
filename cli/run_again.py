"""`run` to an output that someone has corrected, as happens in each round of the loop."""

from pathlib import Path

from induct_learn.answering.prompt import Prompt
from induct_learn.answering.saving import unused_name
from induct_learn.cli.display import say
from induct_learn.core.answers.new_labels import LikelyTypo
from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.columns import Columns
from induct_learn.core.settings import Settings
from induct_learn.nodes.improve.corrections import plan_changes
from induct_learn.runs.corrections import read_corrections
from induct_learn.runs.output import OutputEdited


def set_aside_if_taken(output: Path, prompt: Prompt, refusal: OutputEdited) -> None:
    """Rename the output if the prompt holds all its corrections, and otherwise refuse to run."""
    try:
        given = read_corrections(output, Columns(remembered=prompt.input_columns))
        waiting = bool(plan_changes(prompt, given, [], Settings(bank="no"))[1])
    except LikelyTypo:
        waiting = True
    except InductLearnError:
        raise refusal from None
    if waiting:
        raise InductLearnError(
            f"{output} has corrections that the prompt does not hold. Give it to improve first, "
            "choose another `output=`, or add `overwrite=True` to lose them."
        )
    output.rename(copy := unused_name(output, "corrected"))
    say(f"The prompt holds the corrections in {output}, which is kept as {copy}.")
