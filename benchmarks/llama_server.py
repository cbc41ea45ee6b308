"""llama-server as a rival to the embedded model, with the prompt's prefix in every slot."""

import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import httpx2


@contextmanager
def serving(command: list[str], slots: int, slot_tokens: int) -> Iterator[tuple[str, Callable]]:
    """Gives its address, and a function that copies the first slot's cache to the others.

    Slots share nothing, so without the copy each would read the whole prefix for itself.
    """
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    with (
        tempfile.TemporaryDirectory() as saved,
        httpx2.Client(base_url=address, timeout=600, trust_env=False) as client,
    ):
        settings = {
            "--port": port,
            "--threads": os.cpu_count(),
            "--parallel": slots,
            "--ctx-size": slots * slot_tokens,
            "--cache-ram": 0,
            "--slot-save-path": saved,
            "--chat-template-kwargs": '{"enable_thinking": false}',
        }
        flags = [str(part) for pair in settings.items() for part in pair]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([command[0], *flags, *command[1:]], **quiet) as server:
            try:
                _await_health(server, client)
                yield address, lambda: _share_prefix(client)
            finally:
                server.kill()


def _await_health(server: subprocess.Popen, client: httpx2.Client) -> None:
    while server.poll() is None:
        with suppress(httpx2.TransportError):
            if client.get("/health").is_success:
                return
        time.sleep(0.2)
    raise SystemExit(f"llama-server did not start. Run it to see why: {server.args}")


def _share_prefix(client: httpx2.Client) -> None:
    slots = client.get("/slots").json()
    used = max(slots, key=lambda slot: slot.get("id_task", -1))
    for slot in [used, *(slot for slot in slots if slot is not used)]:
        action = {"action": "save" if slot is used else "restore"}
        reply = client.post(f"/slots/{slot['id']}", params=action, json={"filename": "prefix"})
        reply.raise_for_status()
