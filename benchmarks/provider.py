"""A loopback OpenAI endpoint that costs little CPU: `provider.py LATENCY [SHARE_THAT_FAILS]`.

It prints its port, and answers "ticket 7" with that text. Any other request gets a reply that fits
its schema, with the topic that it starts with as the answer. `GET /` gives what it has counted
since the last `GET /`.
"""

import asyncio
import json
import random
import re
import sys
import time
from collections import Counter
from contextlib import suppress

HANG_SECONDS = 5


class Provider:
    def __init__(self, latency: float, failing: float = 0) -> None:
        self.latency, self.failing = latency, failing
        self.random = random.Random(0)
        self.counts: Counter[str] = Counter()
        self.first = self.last = 0.0

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                if head.startswith(b"get"):
                    writer.write(_http(200, {**self.counts, "seconds": self.last - self.first}))
                    self.counts, self.first = Counter(), 0
                    continue
                length = int(head.split(b"content-length:")[1].split(b"\r\n")[0])
                if not (reply := await self._reply(await reader.readexactly(length))):
                    break
                writer.write(reply)
        writer.close()

    async def _reply(self, body: bytes) -> bytes | None:
        self.first = self.first or time.monotonic()
        outcome = "answered"
        if self.random.random() < self.failing:
            outcome = self.random.choice(["429", "500", "503", "timeout", "dropped"])
        self.counts[outcome] += 1
        await asyncio.sleep(HANG_SECONDS if outcome == "timeout" else self.latency)
        self.last = time.monotonic()
        if outcome.isdecimal():
            return _http(int(outcome), {"error": {"message": "Try again."}})
        return _http(200, _completion(json.loads(body))) if outcome == "answered" else None


def _completion(request: dict) -> dict:
    text = request["messages"][-1]["content"]
    if text.startswith("<question>"):  # DSPy's format
        text = f"<answer>\n{text.splitlines()[1]}\n</answer>"
    elif not text.startswith("ticket "):
        schema = request.get("response_format", {}).get("json_schema", {}).get("schema", {})
        text = json.dumps(_filled(schema, "", re.match(r"(topic\d+)?", text)[0]))
    taken, given = random.randrange(200, 400), random.randrange(10, 200)  # nobody gains by a cache
    message = {"role": "assistant", "content": text}
    return {
        "id": "reply",
        "object": "chat.completion",
        "created": 0,
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {
            "prompt_tokens": taken,
            "completion_tokens": given,
            "total_tokens": taken + given,
        },
    }


def _filled(schema: dict, key: str, topic: str) -> object:
    if "properties" in schema:
        return {name: _filled(inner, name, topic) for name, inner in schema["properties"].items()}
    if "items" in schema:
        return [_filled(schema["items"], key, topic)]
    return topic if key == "answer" else "Look at what the customer needs."


def _http(status: int, body: dict) -> bytes:
    content = json.dumps(body)
    head = (
        f"HTTP/1.1 {status} -\r\nContent-Type: application/json\r\nContent-Length: {len(content)}"
    )
    return f"{head}\r\n\r\n{content}".encode()


async def main() -> None:
    provider = Provider(*map(float, sys.argv[1:]))
    server = await asyncio.start_server(provider.serve, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
