"""A small vision model behind OpenAI's chat format, on loopback, one request at a time."""

import base64
import io
import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer

import torch
from outlines_core import Guide, Index, Vocabulary
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from induct_learn.core.embedded.grammar import regex_for

REPOSITORY = "HuggingFaceTB/SmolVLM-500M-Instruct"

processor = cache(lambda: AutoProcessor.from_pretrained(REPOSITORY))
model = cache(lambda: AutoModelForImageTextToText.from_pretrained(REPOSITORY, dtype=torch.bfloat16))


def model_inputs(messages: list[dict], tiles: bool) -> dict:
    """With `tiles`, the model's default, it reads each image whole and again in enlarged parts."""
    blocks = [one for turn in messages for one in turn["content"] if isinstance(one, dict)]
    urls = [one["image_url"]["url"] for one in blocks if "image_url" in one]
    images = [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) for url in urls]
    turns = [turn | {"content": _for_template(turn["content"])} for turn in messages]
    text = processor().apply_chat_template(turns, add_generation_prompt=True)
    return processor()(
        text=text, images=images or None, do_image_splitting=tiles, return_tensors="pt"
    )


def _for_template(content: str | list[dict]) -> list[dict]:
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [{"type": "image"} if "image_url" in one else one for one in blocks]


def complete(request: dict, tiles: bool) -> dict:
    inputs = model_inputs(request["messages"], tiles)
    taken, end = inputs["input_ids"].shape[1], processor().tokenizer.eos_token_id
    schema = request.get("response_format", {}).get("json_schema", {}).get("schema")
    reply = model().generate(
        **inputs,
        do_sample=False,
        max_new_tokens=request["max_tokens"],
        eos_token_id=end,
        prefix_allowed_tokens_fn=schema and _held_to(schema, taken),
    )[0, taken:]
    message = {"role": "assistant", "content": processor().decode(reply, skip_special_tokens=True)}
    counts = {"prompt_tokens": taken, "completion_tokens": len(reply)}
    return {
        "choices": [
            {"message": message, "finish_reason": "stop" if reply[-1] == end else "length"}
        ],
        "usage": counts | {"total_tokens": sum(counts.values())},
    }


def _held_to(schema: dict, taken: int) -> Callable:
    guide = Guide(_index(" ?" + regex_for(schema)))  # the model starts each reply with a space

    def allowed(batch: int, tokens: torch.Tensor) -> list[int]:
        return guide.advance(int(tokens[-1])) if len(tokens) > taken else guide.get_tokens()

    return allowed


@cache
def _index(regex: str) -> Index:
    tokenizer = processor().tokenizer
    spellings: dict[str, list[int]] = {}
    for token in set(range(len(tokenizer))) - tokenizer.added_tokens_decoder.keys():
        spellings.setdefault(tokenizer.decode([token]), []).append(token)
    return Index(regex, Vocabulary(tokenizer.eos_token_id, spellings))


@contextmanager
def serving(port: int, tiles: bool) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps(complete(request, tiles)).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{port}/v1"
        server.shutdown()
