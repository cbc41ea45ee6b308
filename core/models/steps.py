"""Steps: logic that needs a model, written once and run either sync or async.

A step is a generator. It yields the calls it wants made, which run concurrently, and receives
their replies in the same order. `drive` and `adrive` are the only code that waits.
"""

import asyncio
from collections.abc import Callable, Generator
from typing import NamedTuple, TypeVar

from induct_learn.core.errors import InductLearnError
from induct_learn.core.message import Message
from induct_learn.core.models.model import Model, Reply
from induct_learn.core.usage import Budget

T = TypeVar("T")


class Call(NamedTuple):
    model: Model
    messages: list[Message]


Step = Generator[list[Call], list[Reply], T]
# Told each reply as it arrives, and how many calls were made together with it.
Observer = Callable[[Reply, int], None]


def ask_once(model: Model, *messages: Message) -> Step[Reply]:
    """One call that the step cannot do without."""
    [reply] = yield [Call(model, list(messages))]
    if reply.failed:
        raise InductLearnError(reply.problem)
    return reply


def drive(step: Step[T], budget: Budget, observe: Observer | None = None) -> T:
    from langchain_core.runnables.config import ContextThreadPoolExecutor

    def send(call: Call) -> Reply:
        reply = call.model.call(call.messages, budget)
        if observe:
            observe(reply, len(calls))
        return reply

    try:
        calls = next(step)
        while True:
            if _width(calls) == 1:  # on this thread, where Ctrl-C reaches it
                replies = [send(call) for call in calls]
            else:
                with ContextThreadPoolExecutor(_width(calls)) as pool:
                    replies = list(pool.map(send, calls))
            calls = step.send(replies)
    except StopIteration as finished:
        result: T = finished.value
        return result


async def adrive(step: Step[T], budget: Budget, observe: Observer | None = None) -> T:
    async def send(call: Call, slots: asyncio.Semaphore) -> Reply:
        async with slots:
            reply = await call.model.acall(call.messages, budget)
        if observe:
            observe(reply, len(calls))
        return reply

    try:
        calls = next(step)
        while True:
            slots = asyncio.Semaphore(_width(calls))
            try:
                async with asyncio.TaskGroup() as group:
                    tasks = [group.create_task(send(call, slots)) for call in calls]
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None
            calls = step.send([task.result() for task in tasks])
    except StopIteration as finished:
        result: T = finished.value
        return result


def _width(calls: list[Call]) -> int:
    return min([max(len(calls), 1), *(call.model.concurrency for call in calls)])
