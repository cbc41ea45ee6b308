"""A call's JSON bodies without the call, for a batch service. The clients do the converting."""

from typing import TYPE_CHECKING, Any

from induct_learn.core.errors import ModelUnusable
from induct_learn.core.models.providers import uses_responses_api

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage

Body = dict[str, Any]


class ErrorBody(Exception):
    """What a client would have raised, as far as `failures` reads it."""

    def __init__(self, status: int, body: Body) -> None:
        error = body.get("error", body)
        super().__init__(error.get("message", "") if isinstance(error, dict) else error)
        self.status_code, self.body = status, body


class _OpenAI:
    def __init__(self, chat: Any) -> None:
        self._chat, self.sdk_client = chat, chat.root_client

    def request(self, turns: list[Any], options: Body) -> Body:
        payload: Body = self._chat._get_request_payload(turns, **options)
        payload |= payload.pop("extra_body", {})
        return payload

    def message(self, body: Body) -> "AIMessage":
        return _first(self._chat._create_chat_result(body))


class _Gemini:
    def __init__(self, chat: Any) -> None:
        self._chat, self.sdk_client = chat, chat.client

    def request(self, turns: list[Any], options: Body) -> Body:
        from google.genai import _common, models, types
        from langchain_core.messages import convert_to_messages

        # Users report that a batch with a schema gives malformed replies, or is refused.
        options.pop("response_json_schema", None)
        call = types._GenerateContentParameters(
            **self._chat._prepare_request(convert_to_messages(turns), **options)
        )
        body = models._GenerateContentParameters_to_mldev(
            self.sdk_client._api_client, call, None, call
        )
        sent = {key: value for key, value in body.items() if key not in ("_url", "config")}
        return _common.encode_unserializable_types(_common.convert_to_dict(sent))

    def message(self, body: Body) -> "AIMessage":
        from google.genai import models, types
        from langchain_google_genai.chat_models import _response_to_result

        fields = models._GenerateContentResponse_from_mldev(body)
        response = types.GenerateContentResponse._from_response(response=fields, kwargs={})
        return _first(_response_to_result(response))


def bodies_of(provider: str, chat: object) -> _OpenAI | _Gemini:
    if uses_responses_api(chat):
        raise ModelUnusable(
            "A model that needs the Responses API cannot use the batch service here."
        )
    return _OpenAI(chat) if provider == "openai" else _Gemini(chat)


def _first(result: Any) -> "AIMessage":
    """With the metadata that `invoke` gathers onto it."""
    generation = result.generations[0]
    message: AIMessage = generation.message
    gathered = (result.llm_output or {}) | (generation.generation_info or {})
    message.response_metadata = gathered | message.response_metadata
    return message
