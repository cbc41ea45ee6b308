"""Steps: logic that needs a model, written once and run either sync or async.

A step is a generator. It yields the calls it wants made, which run concurrently, and receives
their replies in the same order. Whoever drives the step does the waiting.
"""

import asyncio
import sys
from collections.abc import Callable, Generator
from typing import NamedTuple, TypeVar

from induct_learn.core.errors import BudgetSpent, InductLearnError
from induct_learn.core.message import Message
from induct_learn.core.models.model import Model, Reply
from induct_learn.core.usage import NO_USAGE, Budget

T = TypeVar("T")


class Call(NamedTuple):
    model: Model
    messages: list[Message]
    optional: bool = False  # if the budget refuses it, it fails instead of stopping the run


Step = Generator[list[Call], list[Reply], T]
Send = Callable[[list[Call]], list[Reply]]
# Told each reply as it arrives, and how many calls were made together with it.
Observer = Callable[[Reply, int], None]


def ask_once(model: Model, *messages: Message) -> Step[Reply]:
    """One call that the step cannot do without."""
    [reply] = yield [Call(model, list(messages))]
    if reply.failed:
        raise InductLearnError(reply.problem)
    return reply


def drive_with(step: Step[T], send: Send) -> T:
    try:
        calls = next(step)
        while True:
            calls = step.send(send(calls))
    except StopIteration as finished:
        result: T = finished.value
        return result


def drive(step: Step[T], budget: Budget, observe: Observer | None = None) -> T:
    def send_all(calls: list[Call]) -> list[Reply]:
        def send(call: Call) -> Reply:
            try:
                reply = call.model.call(call.messages, budget)
            except BudgetSpent as refusal:
                return _unsent(call, refusal)
            if observe:
                observe(reply, len(calls))
            return reply

        if _width(calls) == 1:  # on this thread, where Ctrl-C reaches it
            return list(map(send, calls))
        return _in_threads(send, calls)

    return drive_with(step, send_all)


async def adrive(step: Step[T], budget: Budget, observe: Observer | None = None) -> T:
    async def send(call: Call, slots: asyncio.Semaphore) -> Reply:
        async with slots:
            try:
                reply = await call.model.acall(call.messages, budget)
            except BudgetSpent as refusal:
                return _unsent(call, refusal)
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


def _in_threads(send: Callable[[Call], Reply], calls: list[Call]) -> list[Reply]:
    from langchain_core.runnables.config import ContextThreadPoolExecutor

    pool = ContextThreadPoolExecutor(_width(calls))
    try:
        return list(pool.map(send, calls))
    finally:
        pool.shutdown(wait=not isinstance(sys.exception(), KeyboardInterrupt), cancel_futures=True)


def _unsent(call: Call, refusal: BudgetSpent) -> Reply:
    if not call.optional:
        raise refusal
    return Reply("", NO_USAGE, "the limit on calls or cost was reached", failed=True, fault="busy")


def _width(calls: list[Call]) -> int:
    return min([max(len(calls), 1), *(call.model.concurrency for call in calls)])
