"""The process that converts a model and holds it. Requests and replies are JSON lines on stdio.

The engine keeps Python's interpreter lock while it computes. In the caller's process it would
stall every other thread, and Ctrl-C.
"""

import _thread
import gc
import hashlib
import json
import os
import signal
import sys
import tempfile
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import Empty, Queue
from typing import Any

import numpy as np
import openvino as ov
from huggingface_hub import cached_assets_path

from induct_learn.core.embedded.engine import Engine, Generation, StatefulEngine, last_words
from induct_learn.core.embedded.grammar import regex_for
from induct_learn.core.embedded.hub import Architecture, read_architecture
from induct_learn.core.embedded.networks import ON_ARM, ReadTensor, decoder, read_tensor
from induct_learn.core.embedded.tokens import Tokens

FORMAT = 2  # raise it when the same model would be converted differently
LOOP_CHARACTERS = 80
LOOP_REPEATS = 4
ARRIVAL_SECONDS = 0.002  # also lets the thread that reads stdin run between steps
TINY_MODEL = Architecture(
    model_type="llama",
    hidden_size=64,
    num_hidden_layers=1,
    num_attention_heads=1,
    rms_norm_eps=1e-5,
    max_position_embeddings=64,
    vocab_size=64,
    eos_token_id=0,
)

Message = dict[str, Any]

_inbox = Queue[Message]()


def main(source: str) -> None:
    """Serve the model in this folder. With no folder, only say whether the engine runs here."""
    # Libraries print too, so the replies get a stream of their own.
    sys.stdout = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    os.environ["ONEDNN_PRIMITIVE_CACHE_CAPACITY"] = "0"  # the engine has a smaller one
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
    threading.Thread(target=_listen, daemon=True).start()
    gc.disable()  # it would slow the reading of the vocabulary by half
    try:
        kind = _working_engine()
        model = source and open_model(Path(source), kind)
    except Exception as error:  # each library has its own kinds, and all mean the same here
        _send(error=str(error).strip().rpartition("\n")[2] or repr(error))
        os._exit(1)
    gc.enable()
    _send(ready=True)
    if model:
        _serve(*model)
    os._exit(0)  # Python would wait for the thread that reads stdin


def _send(**message: Any) -> None:
    print(json.dumps(message), flush=True)


def _listen() -> None:
    for line in sys.stdin:
        _inbox.put(json.loads(line))
    _thread.interrupt_main()  # the caller has gone; unwinding removes a half-written conversion


# Loading


def _working_engine() -> type[Engine]:
    """Try a tiny model on the batching engine, then on the stateful one. Give the first to run."""

    def read(name: str) -> np.ndarray:
        return np.ones(64 if "norm" in name else (64, 64), np.float32)

    folder = _cache_folder("probe")
    if not folder.exists():
        _convert(folder, TINY_MODEL, read, ["a"] * 64)
    for kind in (Engine, StatefulEngine):
        try:
            engine = kind(folder, TINY_MODEL, [0])
            engine.add(Generation(0, np.arange(32), 1))
            engine.step()
            return kind
        except RuntimeError as error:
            reason = last_words(error)
    raise ValueError(f"the embedded engine does not run on this machine ({reason})")


def open_model(source: Path, kind: type[Engine]) -> tuple[Engine, Tokens]:
    """Open a Hugging Face model's folder, and convert it first if its files are new."""
    config = read_architecture(source)
    tokens = Tokens(source, config.eos_token_id)
    weights = sorted(source.glob("*.safetensors"))
    if not weights:
        raise ValueError("its folder holds no .safetensors file")
    files = [*weights, source / "config.json", source / "tokenizer.json"]
    folder = _cache_folder(
        [(str(file), file.stat().st_mtime_ns, file.stat().st_size) for file in files]
    )
    if not folder.exists():
        _send(progress="Converting the model to 8 bits. This happens once.")
        _convert(folder, config, partial(read_tensor, weights), tokens.spellings(config.vocab_size))
    _send(progress="Opening the model.")
    return kind(folder, config, tokens.ends), tokens


def _cache_folder(identity: object) -> Path:
    key = hashlib.sha256(repr((identity, FORMAT, ON_ARM)).encode()).hexdigest()
    return cached_assets_path("induct-learn", "openvino") / key[:16]


def _convert(folder: Path, config: Architecture, read: ReadTensor, spellings: list[str]) -> None:
    """Save a model in the engine's format. The folder appears whole or not at all."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "model")
        draft.mkdir()
        ov.save_model(decoder(config, read), draft / "openvino_model.xml", compress_to_fp16=False)
        ov.save_model(_detokenizer(spellings), draft / "openvino_detokenizer.xml")
        (draft / "config.json").write_text('{"eos_token_id": 0}')  # each request names its own
        with suppress(OSError):  # another process finished first
            draft.rename(folder)


def _detokenizer(spellings: list[str]) -> ov.Model:
    """Build the model in which the engine finds each token's spelling, to follow a schema."""
    # Imported here since it is slow to load, and changes every later openvino.Core.
    from openvino_tokenizers import tokenizer_pipeline as steps
    from openvino_tokenizers.utils import apply_unicode_to_bytes

    pipeline = steps.TokenizerPipeline()
    as_bytes = list(map(apply_unicode_to_bytes, spellings))
    pipeline.add_steps([steps.VocabDecoderStep(as_bytes, [0]), steps.FuseStep()])
    wrapper = ov.preprocess.PrePostProcessor(pipeline.get_detokenizer_ov_subgraph())
    wrapper.input().tensor().set_element_type(ov.Type.i64)
    return wrapper.build()


# Serving


def _serve(engine: Engine, tokens: Tokens) -> None:
    """Take every message that has arrived, then take a step and send the replies that ended."""
    while True:
        try:
            call = _inbox.get(timeout=ARRIVAL_SECONDS if engine.requests else 1)
        except Empty:
            for request in engine.step() if engine.requests else []:
                if outcome := request.outcome():
                    engine.drop(request.number)
                    _send(number=request.number, **outcome)
            continue
        if "cancel" in call:
            engine.drop(call["number"])
            continue
        try:
            request = _generation(call, tokens, engine.context_size)
        except Exception as error:  # a call's own fault must not end the other calls
            _send(number=call["number"], **_failure(error))
        else:
            engine.add(request)


def _generation(call: Message, tokens: Tokens, room: int) -> Generation:
    """Turn a chat model's call into a request for the engine."""
    prompt = tokens.encode(call["messages"])
    max_tokens = call["max_tokens"]
    schema = call["schema"]
    if len(prompt) + max_tokens > room:
        raise OverflowError(f"{len(prompt):,} in and {max_tokens:,} out, of {room:,}")
    regex = None if schema is None else regex_for(schema)
    request = Generation(
        call["number"], np.array(prompt), max_tokens, regex, bool(call["logprobs"])
    )
    request.outcome = partial(_outcome, request, tokens, call["stop"] or [])
    return request


def _outcome(request: Generation, tokens: Tokens, stops: list[str]) -> Message | None:
    """Give the fields of an AIMessage, or of an error, if the reply has ended."""
    if request.error:
        return _failure(request.error)
    text = tokens.decode(request.reply)
    cuts = [text.index(stop) for stop in stops if stop in text]
    stopped = cuts or request.reply[-1] in tokens.ends or (request.regex and _is_closed(text))
    # Greedy decoding seldom leaves a loop, so the rest of the cap would be wasted.
    loops = len(text) > LOOP_CHARACTERS and text.count(text[-LOOP_CHARACTERS:]) >= LOOP_REPEATS
    if not (stopped or loops or request.finished):
        return None
    logprobs = [{"logprob": logprob} for logprob in request.logprobs if request.wants_logprobs]
    read, written = len(request.prompt), len(request.reply)
    return {
        "content": text[: min(cuts, default=None)],
        "response_metadata": {
            "finish_reason": "stop" if stopped else "length",
            "logprobs": logprobs or None,
        },
        "usage_metadata": {
            "input_tokens": read,
            "output_tokens": written,
            "total_tokens": read + written,
        },
    }


def _is_closed(text: str) -> bool:
    """Say whether this is a whole JSON object or array. Its end token need not be computed."""
    with suppress(ValueError):
        return text.endswith(("}", "]")) and json.loads(text) is not None
    return False


def _failure(error: Exception) -> Message:
    return {"error": str(error), "kind": type(error).__name__}


if __name__ == "__main__":
    main(sys.argv[1])
