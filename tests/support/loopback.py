"""A loopback provider that speaks each service's wire format, and refuses what it refuses."""

import json
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import strict


@dataclass
class Request:
    path: str
    body: dict
    headers: dict
    port: int  # the client's, which tells its connections apart

    @property
    def format(self):
        signs = {
            "generateContent": "gemini",
            "/v1/messages": "anthropic",
            "/api/": "ollama",
            "/responses": "responses",
            "/converse": "bedrock",
        }
        return next((name for sign, name in signs.items() if sign in self.path), "chat")

    @property
    def is_gemini(self):
        return self.format == "gemini"

    @property
    def model(self):
        return self.body.get("model") or self.path.split("/")[-1].split(":")[0]

    @property
    def turns(self):
        """(role, parts) for each message, in any of the formats."""
        body = self.body
        if self.is_gemini:
            system = body.get("systemInstruction", {}).get("parts")
            turns = [(turn["role"], turn["parts"]) for turn in body["contents"]]
        else:
            system = body.get("system")
            turns = [(m["role"], m.get("content")) for m in body.get("messages") or body["input"]]
        return [
            (role, [{"text": parts}] if isinstance(parts, str) else parts or [])
            for role, parts in ([("system", system), *turns] if system else turns)
        ]

    @property
    def texts(self):
        return ["\n\n".join(p["text"] for p in parts if "text" in p) for _, parts in self.turns]

    @property
    def text(self):
        return "\n\n".join(self.texts)

    @property
    def last(self):
        return self.texts[-1]

    @property
    def is_asked_again(self):
        return self.last.startswith("That reply cannot be used")

    @property
    def question(self):
        return self.texts[-3] if self.is_asked_again else self.last

    @property
    def schema(self):
        """That the reply is held to, in any of the formats."""
        body = self.body
        return (
            body.get("response_format", {}).get("json_schema", {}).get("schema")
            or body.get("generationConfig", {}).get("responseJsonSchema")
            or body.get("output_config", {}).get("format", {}).get("schema")
            or body.get("text", {}).get("format", {}).get("schema")
            or body.get("format")
        )

    @property
    def media(self):
        return [part for _, parts in self.turns for part in parts if "text" not in part]

    @property
    def audio(self):
        return [part for part in self.media if re.search(r"'audio/|input_audio", str(part))]


@dataclass
class Response:
    text: str = ""
    finish: str = "stop"  # stop, length, content_filter, or a provider's own word
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: dict | None = None  # replaces the whole body
    delay: float = 0
    drop: bool = False
    trickle: float = 0  # seconds between the body's bytes
    extra: dict = field(default_factory=dict)  # added to the body
    logprob: float | None = None  # of the whole reply, given only where it is asked for

    def render(self, request):
        if self.body is not None:
            return self.body
        if self.status != 200:
            return strict.error_body(request.format, self.status, self.text)
        return getattr(self, f"_as_{request.format}")(request) | self.extra

    def _ending(self, stop, length, blocked):
        return {"stop": stop, "length": length, "content_filter": blocked}.get(
            self.finish, self.finish
        )

    def _tokens(self, request):
        if self.logprob is not None and request.body.get("logprobs"):
            return [{"token": half, "logprob": self.logprob / 2} for half in ("", self.text)]
        return None

    def _as_gemini(self, request):
        content = {"role": "model", "parts": [{"text": self.text}]}
        counts = {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120}
        ending = self._ending("STOP", "MAX_TOKENS", "SAFETY")
        return {
            "candidates": [{"content": content, "finishReason": ending}],
            "usageMetadata": counts,
        }

    def _as_anthropic(self, request):
        return {
            "id": "reply",
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": [{"type": "text", "text": self.text}],
            "stop_reason": self._ending("end_turn", "max_tokens", "refusal"),
            "usage": {"input_tokens": 100, "output_tokens": 20},
        }

    def _as_ollama(self, request):
        return {
            "model": request.model,
            "message": {"role": "assistant", "content": self.text},
            "done": True,
            "logprobs": self._tokens(request),
            "done_reason": self.finish,
            "prompt_eval_count": 100,
            "eval_count": 20,
        }

    def _as_responses(self, request):
        content = [{"type": "output_text", "text": self.text, "annotations": []}]
        reason = self._ending(None, "max_output_tokens", "content_filter")
        return {
            "id": "reply",
            "object": "response",
            "model": request.model,
            "status": "incomplete" if reason else "completed",
            "incomplete_details": reason and {"reason": reason},
            "output": [{"type": "message", "id": "m", "role": "assistant", "content": content}],
            "usage": {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120},
        }

    def _as_bedrock(self, request):
        return {
            "output": {"message": {"role": "assistant", "content": [{"text": self.text}]}},
            "stopReason": self._ending("end_turn", "max_tokens", "content_filtered"),
            "usage": {"inputTokens": 100, "outputTokens": 20, "totalTokens": 120},
            "metrics": {"latencyMs": 1},
        }

    def _as_chat(self, request):
        message = {"role": "assistant", "content": self.text}
        choice = {"index": 0, "message": message, "finish_reason": self.finish}
        tokens = self._tokens(request)
        return {
            "id": "reply",
            "object": "chat.completion",
            "created": 0,
            "system_fingerprint": "fp_loopback",
            "model": request.model,
            "choices": [choice | {"logprobs": tokens and {"content": tokens}}],
            "usage": {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120},
        }


class Provider(ThreadingHTTPServer):
    """Set `respond` to a function from a Request to text or a Response. It may raise."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, respond=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        self.requests = []
        self.unexpected = []
        self.refused = []  # what the real service would have refused; a test must expect it
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def environment(self):
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "sk-test-openai-0123456789",
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GOOGLE_API_KEY": "test-google-0123456789",
            "MISTRAL_BASE_URL": f"{self.url}/v1",
            "MISTRAL_API_KEY": "test-mistral-0123456789",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "test-anthropic-0123456789",
            "OLLAMA_HOST": self.url,
        }

    def handle_error(self, request, client_address):
        """Clients hang up on purpose in tests of timeouts and kills."""

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, body, dict(self.headers), self.client_address[1])
        try:
            response = self._response(request)
        except Exception as error:
            self.server.unexpected.append(f"{error!r} for {request.text!r}")
            response = Response("unexpected request", status=400)
        if isinstance(response, str):
            response = Response(response)
        time.sleep(response.delay)
        if response.drop:
            self.close_connection = True
            return
        content = json.dumps(response.render(request)).encode()
        self.send_response(response.status)
        for name, value in {"Content-Type": "application/json", **response.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        for piece in [bytes([byte]) for byte in content] if response.trickle else [content]:
            self.wfile.write(piece)
            time.sleep(response.trickle)

    def _response(self, request):
        if request.path == "/api/show":
            sees = ["vision"] if "llava" in request.model else []
            facts = {"general.architecture": "llama", "llama.context_length": strict.OLLAMA_TRAINED}
            return Response(body={"model_info": facts, "capabilities": ["completion", *sees]})
        self.server.requests.append(request)
        if refusal := strict.refusal(request):
            self.server.refused.append(refusal)
            return Response(status=refusal[0], body=refusal[1])
        if request.format == "ollama":
            strict.cut_to_context(request, request.body.get("options", {}).get("num_ctx"))
        return self.server.respond(request)

    def log_message(self, *args):
        pass
