"""A loopback provider that speaks OpenAI's, Mistral's and Gemini's wire formats."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    path: str
    body: dict
    headers: dict
    port: int  # the client's, which tells its connections apart

    @property
    def is_gemini(self):
        return "generateContent" in self.path

    @property
    def model(self):
        return self.path.split("/")[-1].split(":")[0] if self.is_gemini else self.body["model"]

    @property
    def turns(self):
        """(role, parts) for each message, in any of the formats."""
        if not self.is_gemini:
            return [
                (
                    m["role"],
                    [{"text": m["content"]}] if isinstance(m["content"], str) else m["content"],
                )
                for m in self.body["messages"]
            ]
        system = self.body.get("systemInstruction")
        turns = [(turn["role"], turn["parts"]) for turn in self.body["contents"]]
        return [("system", system["parts"]), *turns] if system else turns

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
        )

    @property
    def audio(self):
        return [part for _, parts in self.turns for part in parts if "text" not in part]


@dataclass
class Response:
    text: str = ""
    finish: str = "stop"  # stop, length or content_filter
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: dict | None = None  # replaces the whole body
    delay: float = 0
    drop: bool = False
    trickle: float = 0  # seconds between the body's bytes

    def render(self, request):
        if self.body is not None:
            return self.body
        if self.status != 200:
            return {"error": {"code": self.status, "message": self.text}}
        if request.is_gemini:
            finish = {"stop": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}
            content = {"role": "model", "parts": [{"text": self.text}]}
            counts = {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120}
            return {
                "candidates": [{"content": content, "finishReason": finish[self.finish]}],
                "usageMetadata": counts,
            }
        message = {"role": "assistant", "content": self.text}
        return {
            "id": "reply",
            "object": "chat.completion",
            "created": 0,
            "model": request.model,
            "choices": [{"index": 0, "message": message, "finish_reason": self.finish}],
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
        self.server.requests.append(request)
        try:
            response = self.server.respond(request)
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

    def log_message(self, *args):
        pass
