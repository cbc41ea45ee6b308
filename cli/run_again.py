"""`run` to an output that someone has corrected, as happens in each round of the loop."""

from pathlib import Path

from induct_learn.cli.output import say
from induct_learn.cli.prompt_output import unused_name
from induct_learn.core.answers.widening import LikelyTypo, widened
from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.columns import Columns
from induct_learn.core.runs.answers_file import Edited
from induct_learn.core.runs.corrections import read_corrections
from induct_learn.prompts.correcting import news
from induct_learn.prompts.prompt import Prompt


def set_aside_if_taken(output: Path, prompt: Prompt, refusal: Edited) -> None:
    """Frees the output's name if the prompt holds all its corrections, and otherwise refuses."""
    try:
        given = read_corrections(output, Columns(remembered=prompt.input_columns))
        answer, _ = widened(prompt.answer, [one.example for one in given], (), in_sheet=True)
        waiting = bool(news(prompt, given, answer))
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
