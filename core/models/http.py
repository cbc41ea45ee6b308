"""HTTP for OpenAI's API that keeps its pace with a hundred calls at once."""

import asyncio
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

import httpx2

CLOSING_TURNS = 20

T = TypeVar("T")


class CallLoop(asyncio.SelectorEventLoop):
    """An event loop for one long batch, which the batch's own thread runs between its rows.

    With a thread for each call, the interpreter goes from core to core, which takes half as much
    processor time again.
    """

    def start(self, call: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = self.create_task(call)
        task.add_done_callback(lambda _: self.stop())
        return task

    def wait(self, seconds: float) -> None:
        """Run the calls until one ends, or for this long."""
        timer = self.call_later(seconds, self.stop)
        self.run_forever()
        timer.cancel()

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> Any:  # type: ignore[override]
        """Do the work here and now, where LangChain would hand each reply to another thread."""
        (done := self.create_future()).set_result(func(*args))
        return done

    def finish(self) -> None:
        """Let the cancelled calls end. Ctrl-C may have broken one."""
        self.set_exception_handler(lambda loop, context: None)
        for _ in range(CLOSING_TURNS):
            with suppress(KeyboardInterrupt):
                self.wait(0)
        self.close()


@cache
def http_clients(proxies: str) -> dict[str, Any]:
    """Give the HTTP clients that all OpenAI models share, so a connection outlasts a question.

    They lend each request a client with one connection. One large pool polls every idle connection
    on every request, and so falls behind at a hundred calls at once. A client reads the proxy
    settings when it is made, so other `proxies` get other clients.
    """
    import openai

    certificates = httpx2.create_ssl_context()  # they are slow to load
    idle: dict[Any, list[Any]] = {}  # by event loop, as a connection works on no other

    @contextmanager
    def borrowed(make: Any, loop: object) -> Iterator[Any]:
        for known in list(idle):
            if known and known.is_closed():
                idle.pop(known, None)
        spare = idle.setdefault(loop, [])
        try:
            client = spare.pop()
        except IndexError:
            client = make(verify=certificates)
        try:
            yield client
        finally:
            spare.append(client)

    class Lender(httpx2.Client):
        def send(self, request: Any, **options: Any) -> Any:
            with borrowed(openai.DefaultHttpxClient, None) as client:
                return client.send(request, **options)

    class AsyncLender(httpx2.AsyncClient):
        async def send(self, request: Any, **options: Any) -> Any:
            with borrowed(openai.DefaultAsyncHttpxClient, asyncio.get_running_loop()) as client:
                return await client.send(request, **options)

    return {
        "http_client": Lender(verify=certificates),
        "http_async_client": AsyncLender(verify=certificates),
        "http_socket_options": (),  # or LangChain warns of a transport that is not in use
    }
