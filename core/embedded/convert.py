"""Turning a Hugging Face model into the engine's format, once."""

import hashlib
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import openvino as ov
from huggingface_hub import cached_assets_path

from induct_learn.core.embedded.architecture import Architecture
from induct_learn.core.embedded.decoder import Decoder
from induct_learn.core.embedded.tokens import Tokens
from induct_learn.core.embedded.weights import ON_ARM, Weights

FORMAT = 2  # raise it when the same model would be converted differently


def converted(
    source: Path, config: Architecture, tokens: Tokens, tell: Callable[[str], None]
) -> Path:
    weights = sorted(source.glob("*.safetensors"))
    if not weights:
        raise ValueError("its folder holds no .safetensors file")
    files = [*weights, source / "config.json", source / "tokenizer.json"]
    stamps = [(str(file), file.stat().st_mtime_ns, file.stat().st_size) for file in files]
    if not _place(stamps).exists():
        tell("Converting the model to 8 bits. This happens once.")
    return saved(stamps, config, Weights(weights), lambda: tokens.spellings(config.vocab_size))


def saved(
    identity: object, config: Architecture, weights: Weights, spellings: Callable[[], list[str]]
) -> Path:
    target = _place(identity)
    if not target.exists():
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            draft = Path(scratch) / "model"
            draft.mkdir()
            decoder = Decoder(config, weights).model()
            ov.save_model(decoder, draft / "openvino_model.xml", compress_to_fp16=False)
            ov.save_model(_vocabulary(spellings()), draft / "openvino_detokenizer.xml")
            (draft / "config.json").write_text('{"eos_token_id": 0}')  # each request names its own
            with suppress(OSError):  # another process finished first
                draft.rename(target)
    return target


def _place(identity: object) -> Path:
    key = hashlib.sha256(repr((identity, FORMAT, ON_ARM)).encode()).hexdigest()
    return cached_assets_path("induct-learn", "openvino") / key[:16]


def _vocabulary(spellings: list[str]) -> ov.Model:
    """The engine holds a reply to a schema by the spellings that it finds in a detokenizer."""
    # Imported here since it is slow to load, and changes every later openvino.Core.
    from openvino_tokenizers import tokenizer_pipeline as steps
    from openvino_tokenizers.utils import apply_unicode_to_bytes

    pipeline = steps.TokenizerPipeline()
    as_bytes = [apply_unicode_to_bytes(spelling) for spelling in spellings]
    pipeline.add_steps([steps.VocabDecoderStep(as_bytes, [0]), steps.FuseStep()])
    wrapper = ov.preprocess.PrePostProcessor(pipeline.get_detokenizer_ov_subgraph())
    wrapper.input().tensor().set_element_type(ov.Type.i64)
    return wrapper.build()
