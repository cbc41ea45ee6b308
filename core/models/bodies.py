"""A call's JSON bodies without the call, for OpenAI's and Gemini's batch services.

The clients do the converting, with private functions that no live call depends on.
"""

from typing import Any

from induct_learn.core.models.providers import Options as Body


class ErrorBody(Exception):
    """Stands for what a client would have raised, as far as `Failure` reads it."""

    def __init__(self, status: int, body: Body) -> None:
        error = body.get("error", body)
        super().__init__(error.get("message", "") if isinstance(error, dict) else error)
        self.status_code, self.body = status, body


def request_body(provider: str, chat: Any, messages: list[Any], options: Body) -> Body:
    """Give the JSON that `chat.invoke` would post."""
    if provider == "openai":
        body: Body = chat._get_request_payload(messages, **options)
        body |= body.pop("extra_body", {})
        return body

    from google.genai import _common, models, types
    from langchain_core.messages import convert_to_messages

    # Users report that a batch with a schema gives malformed replies, or is refused.
    options.pop("response_json_schema", None)
    call = types._GenerateContentParameters(
        **chat._prepare_request(convert_to_messages(messages), **options)
    )
    body = models._GenerateContentParameters_to_mldev(chat.client._api_client, call, None, call)
    sent = {key: body[key] for key in body if key not in ("_url", "config")}
    return _common.encode_unserializable_types(_common.convert_to_dict(sent))


def response_message(provider: str, chat: Any, body: Body) -> Any:
    """Give the AIMessage that `chat.invoke` would make of this JSON."""
    if provider == "openai":
        return _first(chat._create_chat_result(body))

    from google.genai import models, types
    from langchain_google_genai.chat_models import _response_to_result

    fields = models._GenerateContentResponse_from_mldev(body)
    response = types.GenerateContentResponse._from_response(response=fields, kwargs={})
    return _first(_response_to_result(response))


def _first(result: Any) -> Any:
    """Give a result's message, with the metadata that `invoke` gathers onto it."""
    generation = result.generations[0]
    gathered = (result.llm_output or {}) | (generation.generation_info or {})
    generation.message.response_metadata = gathered | generation.message.response_metadata
    return generation.message
