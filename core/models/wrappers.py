"""Chat models inside `bind`, `with_config`, `with_retry` and `with_fallbacks`.

The wrappers still decide who is called, and how often. Each chat model in them is replaced by a
`Model` of its own, so a fallback gets the request in its provider's form, and has its own price.
"""

from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase

from induct_learn.core.message import Reply
from induct_learn.core.models.model import Model
from induct_learn.core.settings import Settings


class InnerModel(Model, Runnable[Any, Reply]):
    """Stands in a wrapper where its chat model stood, and is given the arguments of `send`."""

    name: str
    is_in_wrapper = True

    def invoke(self, input: Any, config: RunnableConfig | None = None, **bound: Any) -> Reply:
        return self.send(config=config, **bound)

    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **bound: Any
    ) -> Reply:
        return await self.asend(config=config, **bound)


def rewrap(given: Any, settings: Settings) -> tuple[Any, list[Model]]:
    """Give a copy of the wrappers and the models in it, or None and none for a bare chat model."""
    models: list[Model] = []

    def copy(runnable: Any, bound: dict[str, Any]) -> Any:
        if isinstance(runnable, RunnableBindingBase):
            inner = copy(runnable.bound, {**runnable.kwargs, **bound})
            return runnable.model_copy(update={"bound": inner})
        if isinstance(runnable, RunnableWithFallbacks):
            first, *rest = (copy(option, bound) for option in runnable.runnables)
            return runnable.model_copy(update={"runnable": first, "fallbacks": rest})
        # What is bound may choose the model or its API, which are read from its fields.
        bound = bound | ({"model_name": bound["model"]} if "model" in bound else {})
        if fields := {name: bound[name] for name in bound.keys() & vars(runnable)}:
            runnable = runnable.model_copy(update=fields)
        models.append(InnerModel(runnable, settings))
        return models[-1]

    is_wrapped = isinstance(given, RunnableBindingBase | RunnableWithFallbacks)
    return copy(given, {}) if is_wrapped else None, models
