"""Reading a file, and the refusal that it gets."""

import pytest
from hypothesis import HealthCheck, settings

from induct_learn.cli.display import with_flags
from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.columns import Columns
from induct_learn.core.files.examples import read_examples

quick = settings(
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def pairs(source, **options):
    return [(e.input, e.output) for e in read_examples(source, Columns(**options))]


def refusal(source, **options):
    with pytest.raises(InductLearnError) as error:
        pairs(source, **options)
    assert "--" not in str(error.value)
    return with_flags(str(error.value))
