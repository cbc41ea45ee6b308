"""What each service is documented, or reported, to refuse, in the form of its own errors.

None of this reads the product's tables or the clients' profiles, so that it can catch them out.
"""

import re

OLLAMA_TRAINED = 32_768
OLLAMA_DEFAULT_CONTEXT = 4096
GEMINI_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}
ANTHROPIC_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    404: "not_found_error",
    429: "rate_limit_error",
}


def error_body(format, status, message, **facts):
    if format == "ollama":
        return {"error": message}
    if format == "bedrock":
        return {"message": message}
    if format == "gemini":
        name = GEMINI_STATUSES.get(status, "INTERNAL")
        return {"error": {"code": status, "message": message, "status": name, **facts}}
    if format == "anthropic":
        kind = ANTHROPIC_TYPES.get(status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": message, **facts}}
    kind = "invalid_request_error" if status < 500 else "server_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None, **facts}}


def refusal(request):
    """(status, body), or None if the service would take the request."""
    if request.format in ("gemini", "anthropic", "ollama"):
        rules = {"gemini": _gemini, "anthropic": _anthropic, "ollama": _ollama}[request.format]
    elif re.match(r"gpt-\d|o\d", request.model):
        rules = _openai
    elif re.match("mistral|voxtral", request.model):
        rules = _mistral
    else:
        return None
    for status, message, *facts in rules(request):
        return status, error_body(request.format, status, message, **dict(*facts))
    return None


def _openai(request):
    body, model = request.body, request.model
    if request.format == "chat" and re.search("-pro|codex", model):
        yield 404, "This model is only supported in v1/responses and not in v1/chat/completions."
    reasons = re.match(r"gpt-(5\.[5-9]|6)|o\d", model) and body.get("reasoning_effort") != "none"
    if reasons and body.get("temperature", 1) != 1:
        message = (
            f"Unsupported value: 'temperature' does not support {body['temperature']} with this "
            "model. Only the default (1) value is supported."
        )
        yield 400, message, {"param": "temperature", "code": "unsupported_value"}
    if re.match(r"gpt-[56]|o\d", model) and "max_tokens" in body:
        message = (
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use "
            "'max_completion_tokens' instead."
        )
        yield 400, message, {"param": "max_tokens", "code": "unsupported_parameter"}
    if request.format == "responses" and "response_format" in body:
        yield 400, "Unsupported parameter: 'response_format'.", {"param": "response_format"}
    if "prompt_cache_options" in body and not re.match(r"gpt-(5\.[6-9]|6)", model):
        yield 400, "prompt_cache_options is not supported on this model"
    for part in request.audio:
        if part.get("input_audio", {}).get("format") not in ("wav", "mp3"):
            yield 400, "Invalid value. Supported values are: 'wav' and 'mp3'."
    for part in request.media:
        if part["type"] == "file" and not part["file"].get("filename"):
            yield 400, "Missing required parameter: 'file.filename'."
    if schema := request.schema:
        for problem in _not_strict(schema):
            message = f"Invalid schema for response_format 'reply': {problem}."
            yield 400, message, {"param": "response_format"}


def _not_strict(schema):
    if schema.get("type") != "object" or "anyOf" in schema:
        yield "schema must be a JSON Schema of 'type: \"object\"'"
    for node in _nodes(schema):
        for word in node.keys() & {"allOf", "oneOf", "not", "if", "uniqueItems"}:
            yield f"'{word}' is not permitted"
        if not node.keys() & {"type", "anyOf", "$ref"}:
            yield "schema must have a 'type' key"
        if node.get("type") == "array" and "items" not in node:
            yield "array schema missing items"
        if node.get("type") == "object":
            if node.get("additionalProperties") is not False:
                yield "'additionalProperties' is required to be supplied and to be false"
            if set(node.get("required", ())) != node.get("properties", {}).keys():
                yield "'required' is required to be an array including every key in properties"
    if sum(len(node.get("enum", ())) for node in _nodes(schema)) > 1000:
        yield "Expected at most 1000 enum values in total within a single schema"


def _gemini(request):
    headers = {name.lower(): value for name, value in request.headers.items()}
    if (seconds := int(headers.get("x-server-timeout", 10))) < 10:
        yield (
            400,
            f"Manually set deadline {seconds}s is too short. Minimum allowed deadline is 10s.",
        )
    if request.schema and request.body["generationConfig"].get("responseMimeType") is None:
        yield 400, "A response schema needs the response mime type 'application/json'."
    if any(part.get("text") == "" for _, parts in request.turns for part in parts):
        yield 400, "Unable to submit request because it must have a text parameter."


def _anthropic(request):
    body = request.body
    if "max_tokens" not in body:
        yield 400, "max_tokens: Field required"
    if "temperature" in body and re.match(r"claude-[a-z]+-(5|4-[7-9])", request.model):
        yield 400, "`temperature` is deprecated for this model."
    parts = [part for _, parts in request.turns for part in parts]
    if any(not part.get("text", "media").strip() for part in parts):
        yield 400, "messages: text content blocks must be non-empty"
    if sum("cache_control" in part for part in parts) > 4:
        yield 400, "A maximum of 4 blocks with cache_control may be provided."
    nodes = list(_nodes(request.schema)) if request.schema else []
    for node in nodes:
        for word in node.keys() & {"minimum", "maximum", "minLength", "maxLength", "maxItems"}:
            yield 400, f"output_config.format.schema: property '{word}' is not supported"
        if node.get("type") == "object" and node.get("additionalProperties") is not False:
            yield 400, "output_config.format.schema: 'additionalProperties' must be set to false"
    if sum("anyOf" in node or isinstance(node.get("type"), list) for node in nodes) > 16:
        yield 400, "Schemas contains too many parameters with union types (limit: 16)."


def _mistral(request):
    if request.audio and request.turns[0][0] == "system":
        yield 400, "Found system messages and audio chunks. This is not allowed."
    if sum(part["type"] == "image_url" for part in request.media) > 8:
        yield 400, "Total number of images exceeds the maximum allowed of 8."
    for part in request.media:
        if part["type"] not in ("image_url", "document_url", "input_audio"):
            yield 422, f"Input tag '{part['type']}' does not match any of the expected tags"
    for name in request.body.keys() & {"max_completion_tokens", "prompt_cache_options"}:
        yield 422, f"{name}: Extra inputs are not permitted"


def _ollama(request):
    if not isinstance(request.body.get("format") or {}, dict) and request.body["format"] != "json":
        yield 500, 'invalid format: expected "json" or a valid JSON Schema'


def cut_to_context(request, context):
    """As Ollama does, with no error: the start is lost. Gives the tokens that it would report."""
    room = 4 * min(context or OLLAMA_DEFAULT_CONTEXT, OLLAMA_TRAINED)
    for message in reversed(request.body["messages"]):
        text = message.get("content") or ""
        message["content"] = text[max(len(text) - room, 0) :]
        room -= len(message["content"])
    return len(request.text) // 4


def _nodes(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    for part in [*inner, *([schema["items"]] if "items" in schema else [])]:
        yield from _nodes(part)
