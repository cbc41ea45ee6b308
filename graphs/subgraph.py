"""A method's graph with settings of its own, for a parent whose context should not decide them."""

from typing import Unpack

from induct_learn.core.settings import OWN_SETTINGS, LearnOptions, Settings
from induct_learn.graphs.builder import Graph


def with_settings(graph: Graph, *, review: bool = False, **options: Unpack[LearnOptions]) -> Graph:
    """A copy of the graph that uses these settings, and ignores whatever context it is given."""
    return graph.with_config(configurable={OWN_SETTINGS: Settings.of(review=review, **options)})
