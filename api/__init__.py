"""A few examples in, a readable and checked prompt out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from induct_learn.core.answers.grading import grade
    from induct_learn.core.clip import Clip
    from induct_learn.core.errors import InductLearnError
    from induct_learn.core.example import Example
    from induct_learn.core.files.columns import Columns
    from induct_learn.core.prediction import Prediction
    from induct_learn.evals.evaluation import aevaluate, evaluate
    from induct_learn.evals.report import Report
    from induct_learn.graphs.learning import alearn, learn
    from induct_learn.prompts.prompt import Prompt

__all__ = [
    "Clip",
    "Columns",
    "Example",
    "InductLearnError",
    "Prediction",
    "Prompt",
    "Report",
    "aevaluate",
    "alearn",
    "evaluate",
    "grade",
    "learn",
]

# Imported on first use, so that the command line starts without loading LangGraph.
_HOMES = {
    "Clip": "core.clip",
    "Columns": "core.files.columns",
    "Example": "core.example",
    "InductLearnError": "core.errors",
    "Prediction": "core.prediction",
    "Prompt": "prompts.prompt",
    "Report": "evals.report",
    "aevaluate": "evals.evaluation",
    "alearn": "graphs.learning",
    "evaluate": "evals.evaluation",
    "grade": "core.answers.grading",
    "learn": "graphs.learning",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'induct_learn' has no attribute {name!r}")
    return getattr(import_module(f"induct_learn.{_HOMES[name]}"), name)
