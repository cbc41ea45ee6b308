"""What an answer is. Each type gives a JSON Schema, parses a value and compares two answers."""

from typing import Annotated

from pydantic import Field

from induct_learn.core.answers.reading import InvalidAnswer
from induct_learn.core.answers.types.choice import Choice
from induct_learn.core.answers.types.json import Json
from induct_learn.core.answers.types.label import Label
from induct_learn.core.answers.types.labels import Labels
from induct_learn.core.answers.types.number import Number
from induct_learn.core.answers.types.text import Text

AnswerType = Annotated[Label | Labels | Json | Number | Choice | Text, Field(discriminator="type")]

__all__ = ["AnswerType", "Choice", "InvalidAnswer", "Json", "Label", "Labels", "Number", "Text"]
