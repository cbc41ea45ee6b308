"""An HTTP client for OpenAI's API that keeps its pace with a hundred calls at once.

On every request the usual pool polls each idle connection, under one lock. Once the threads fall
behind, more connections are idle, so each call costs more and they fall further behind.
"""

import os
import re
from functools import cache
from queue import Empty, LifoQueue
from typing import Any

import httpx2
from openai import DefaultHttpxClient

_AFFECTS_HTTP = re.compile(r"_proxy$|^ssl_cert_", re.I)


class LendingClient(DefaultHttpxClient):
    """Lends each request a client of its own, so that no pool holds more than one connection."""

    def __init__(self) -> None:
        self._trust = httpx2.create_ssl_context()  # slow to load, so it is shared
        self._idle: LifoQueue[httpx2.Client] = LifoQueue()
        super().__init__(verify=self._trust)

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            client = self._idle.get_nowait()
        except Empty:
            client = DefaultHttpxClient(verify=self._trust)
        try:
            return client.send(request, **options)
        finally:
            self._idle.put(client)


def shared_client() -> LendingClient:
    """The same for every model, so that one question after another reuses a connection."""
    settings = {name: value for name, value in os.environ.items() if _AFFECTS_HTTP.search(name)}
    return _client_for(frozenset(settings.items()))


@cache
def _client_for(settings: frozenset[tuple[str, str]]) -> LendingClient:
    return LendingClient()
