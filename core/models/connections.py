"""HTTP clients for OpenAI's API that keep their pace with a hundred calls at once.

On every request the usual pool polls each idle connection, under one lock. Once the calls fall
behind, more connections are idle, so each call costs more and they fall further behind. These
clients lend each request a client of its own, whose pool holds one connection.
"""

import asyncio
import os
import re
import ssl
from functools import cache
from typing import Any

import httpx2
from openai import DefaultAsyncHttpxClient, DefaultHttpxClient

_AFFECTS_HTTP = re.compile(r"_proxy$|^ssl_cert_", re.I)


class _Lender(DefaultHttpxClient):
    def __init__(self, trust: ssl.SSLContext) -> None:
        super().__init__(verify=trust)
        self._trust = trust
        self._idle: list[httpx2.Client] = []

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            client = self._idle.pop()
        except IndexError:
            client = DefaultHttpxClient(verify=self._trust)
        try:
            return client.send(request, **options)
        finally:
            self._idle.append(client)


class _AsyncLender(DefaultAsyncHttpxClient):
    def __init__(self, trust: ssl.SSLContext) -> None:
        super().__init__(verify=trust)
        self._trust = trust
        # A connection works only on the event loop that opened it.
        self._idle: dict[asyncio.AbstractEventLoop, list[httpx2.AsyncClient]] = {}

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        for loop in list(self._idle):
            if loop.is_closed():
                self._idle.pop(loop, None)
        idle = self._idle.setdefault(asyncio.get_running_loop(), [])
        client = idle.pop() if idle else DefaultAsyncHttpxClient(verify=self._trust)
        try:
            return await client.send(request, **options)
        finally:
            idle.append(client)


def client_options() -> dict[str, Any]:
    """For ChatOpenAI. Every model gets the same clients, so that a connection outlasts it."""
    if os.environ.get("OPENAI_PROXY"):  # LangChain allows that only with its own clients
        return {}
    return _clients(frozenset(one for one in os.environ.items() if _AFFECTS_HTTP.search(one[0])))


@cache
def _clients(environment: frozenset[tuple[str, str]]) -> dict[str, Any]:
    trust = httpx2.create_ssl_context()  # slow to load, so it is shared
    return {
        "http_client": _Lender(trust),
        "http_async_client": _AsyncLender(trust),
        "http_socket_options": (),  # or LangChain warns of a transport that is not in use
    }
