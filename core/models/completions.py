"""Chat Completions for ChatOpenAI, as plain JSON both ways.

The SDK's typed method walks the type hints of every message, and builds objects from the reply
that LangChain turns straight back into a dict. That is much of a call's CPU time. Its `post`
has the same key, headers and errors.
"""

from typing import Any, Self

import httpx2


class _Response:
    def __init__(self, response: httpx2.Response) -> None:
        self.http_response, self.headers = response, response.headers

    def parse(self) -> Any:
        try:
            return self.http_response.json()
        except ValueError:  # such as a proxy's page, which the client's error then quotes
            return self.http_response.text


class _Completions:
    def __init__(self, sdk_client: Any) -> None:
        self._sdk_client = sdk_client

    @property
    def with_raw_response(self) -> Self:
        return self

    def _post(self, payload: dict[str, Any]) -> Any:
        extra = payload.pop("extra_body", {})
        options = {"security": {"bearer_auth": True}}
        return self._sdk_client.post(
            "/chat/completions", cast_to=httpx2.Response, body=payload | extra, options=options
        )


class _Sync(_Completions):
    def create(self, **payload: Any) -> _Response:
        return _Response(self._post(payload))


class _Async(_Completions):
    async def create(self, **payload: Any) -> _Response:
        return _Response(await self._post(payload))


def plain_completions(chat: Any) -> dict[str, Any]:
    """The fields of a ChatOpenAI to replace."""
    return {"client": _Sync(chat.root_client), "async_client": _Async(chat.root_async_client)}
