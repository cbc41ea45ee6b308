"""The operator's policy: which models a caller may use, how much of them, and how much data."""

import hashlib
import json
from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import (
    AliasChoices,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from induct_learn.answering.prompt import Prompt
from induct_learn.core.errors import InductLearnError
from induct_learn.core.media.kinds import KINDS, pack
from induct_learn.core.message import Message, clips_in, media_in
from induct_learn.core.models.model import Model
from induct_learn.core.settings import DEFAULT_MODEL, Price, Settings

PREFIX = "INDUCT_LEARN_"

# Each setting that has a ceiling, and the field of the policy that holds it.
CEILINGS = {
    "n": "max_examples",
    "k": "max_examples",
    "max_calls": "max_calls",
    "max_cost": "max_cost",
    "max_tokens": "max_tokens",
    "concurrency": "max_concurrency",
    "timeout": "max_timeout",
    "max_retries": "max_retries",
}
# The rest are left out: Python objects, and a rate that could hold a worker for days.
FROM_CALLERS = {
    *CEILINGS,
    *("model", "answer_model", "judge", "transcriber", "answer_format", "meta_prompt", "review"),
    *("answer", "labels", "bank", "judge_criteria", "policy", "all_checked"),
}
MEDIA_REMEMBERED = 10_000
_unaltered: set[bytes] = set()


def _only_from_callers(schema: dict[str, Any]) -> None:
    for name in Settings.model_fields.keys() - FROM_CALLERS:
        schema["properties"].pop(name, None)


class ServedSettings(Settings, json_schema_extra=_only_from_callers):
    """What a caller may ask for, within the operator's limits."""


class Policy(BaseSettings):
    """Each field is set by the variable of its name, such as INDUCT_LEARN_MAX_CALLS."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_ignore_empty=True,
        enable_decoding=False,
        frozen=True,
        allow_inf_nan=False,
    )

    model: str | None = None
    allowed_models: tuple[str, ...] = ()
    allowed_transcribers: tuple[str, ...] = ()
    max_examples: NonNegativeInt = 5000
    max_questions: NonNegativeInt = 100
    max_characters: PositiveInt = 20_000
    max_request_characters: PositiveInt = 200_000
    max_media_bytes: NonNegativeInt = Field(
        default=5_000_000,
        # A limit that an operator set under its earlier name still holds.
        validation_alias=AliasChoices(f"{PREFIX}MAX_MEDIA_BYTES", f"{PREFIX}MAX_CLIP_BYTES"),
    )
    max_pages: NonNegativeInt = 40
    max_audio_seconds: NonNegativeFloat = 900
    max_calls: NonNegativeInt = 200
    max_retries: int = Field(default=5, ge=0, le=20)
    # Unset, because a limit on cost rules out every model whose price is not known.
    max_cost: NonNegativeFloat | None = None
    price: Price | None = None  # never a caller's, who could call a model free
    max_tokens: PositiveInt = 8192
    max_concurrency: PositiveInt = 8
    max_timeout: PositiveFloat = 120
    cached_prompts: NonNegativeInt = 16

    @field_validator("allowed_models", "allowed_transcribers", mode="before")
    @classmethod
    def _split(cls, names: Any) -> Any:
        return names.replace(",", " ").split() if isinstance(names, str) else names

    @property
    def models(self) -> list[str]:
        """The models that are allowed. The first is the default."""
        named = dict.fromkeys(filter(None, (self.model, *self.allowed_models)))
        return list(named) or [DEFAULT_MODEL]

    def grant(self, asked: Settings) -> Settings:
        """Give a run its settings. Asking for too much is refused, not quietly lowered."""
        values = {name: getattr(asked, name) for name in FROM_CALLERS}
        for name in ("model", "answer_model", "judge", "transcriber"):
            values[name] = self._allowed(name, values[name])
        values["model"] = values["model"] or self.models[0]
        for name, limit in CEILINGS.items():
            # A form sends every default, so a default is not taken as a request.
            if values[name] != Settings.model_fields[name].default:
                self.require(limit, values[name], f"`{name}` is")
            elif (most := getattr(self, limit)) is not None and name not in ("n", "max_tokens"):
                values[name] = most if values[name] is None else min(values[name], most)
        if "max_retries" not in self.model_fields_set:  # any number ends the wait for a rate limit
            values["max_retries"] = asked.max_retries
        # Each model has its own default for max_tokens, which stands if it is within the limit.
        models = filter(None, (values["model"], values["answer_model"], values["judge"]))
        if any(Model(choice, asked).max_tokens > self.max_tokens for choice in models):
            values["max_tokens"] = self.max_tokens
        for name in ("answer_format", "meta_prompt", "judge_criteria", "policy"):
            self.require("max_characters", len(values[name] or ""), f"The length of `{name}` is")
        declared = len(str(values["answer"])) + len(str(values["labels"]))
        self.require("max_request_characters", declared, "The length of `answer` and `labels` is")
        return Settings.of(**values, price=self.price)

    def require(self, limit: str, amount: float, what: str) -> None:
        most = getattr(self, limit)
        if most is not None and not amount <= most:
            raise InductLearnError(
                f"{what} {amount:,}, and this server allows {most:,}. "
                f"Lower it, or ask the operator to raise {PREFIX}{limit.upper()}."
            )

    def _allowed(self, setting: str, choice: Any) -> Any:
        kind = "TRANSCRIBERS" if setting == "transcriber" else "MODELS"
        allowed = self.allowed_transcribers if setting == "transcriber" else self.models
        if choice and choice not in allowed:
            raise InductLearnError(
                f"This server does not allow that `{setting}` (it allows "
                f"{', '.join(allowed) or 'none'}). Its operator sets {PREFIX}ALLOWED_{kind}."
            )
        return choice or None


@cache
def operator_policy() -> Policy:
    try:
        return Policy()
    except ValidationError as error:
        problem = error.errors()[0]
        variable = PREFIX + str(problem["loc"][0]).upper().removeprefix(PREFIX)
        raise InductLearnError(f"{variable}: {problem['msg']}.") from None


def check_state(state: Mapping[str, Any], policy: Policy) -> None:
    """Refuse a state that is over a limit. Sizes come first, so nothing too large is decoded."""
    prompt = state.get("prompt") or {}
    if not isinstance(prompt, dict):
        raise InductLearnError("`prompt` should be a learned prompt. For a stored one, use `name`.")
    shown = _listed(prompt, "demonstrations")
    policy.require("max_examples", len(shown), "The number of demonstrations is")
    for item in shown:
        _check_media(item, policy)
    fixed = {name: value for name, value in prompt.items() if name != "examples"}
    policy.require("max_request_characters", _characters(fixed), "The prompt's length is")
    # Corrections join the bank, and a prompt that is too large to serve must not be stored.
    size = len(bank := _listed(prompt, "examples")) + len(_listed(state, "corrections"))
    policy.require("max_examples", size, "The bank's size is")
    longest = max(map(_characters, bank), default=0)
    policy.require("max_characters", longest, "One of the prompt's examples has length")

    for key in ("examples", "corrections", "dataset", "questions", "asked"):
        kind = "questions" if key in ("questions", "asked") else "examples"
        policy.require(f"max_{kind}", len(items := _listed(state, key)), f"The number of {kind} is")
        for item in items:
            policy.require("max_characters", _characters(item), f"One of the {kind} has length")
            _check_media(item, policy)
    if question := state.get("question"):
        check_state({"questions": [question]}, policy)
    for message in state.get("messages", ()):
        for block in message.content_blocks:
            _check_media(block, policy)
    for key in ("task", "instruction"):
        if not isinstance(text := state.get(key) or "", str):
            raise InductLearnError(f"`{key}` should be text.")
        policy.require("max_characters", len(text), f"The length of `{key}` is")

    for key in ("plan", "new_label"):
        policy.require("max_request_characters", _characters(state.get(key)), f"`{key}` has length")
    for packed in (state.get("media") or {}).values():
        _check_media({packed["kind"]: packed["data"]}, policy)
        _refuse_altered(packed)


def checked_prompt(data: Any) -> Prompt:
    """Decode a prompt, unless it is over a limit."""
    check_state({"prompt": data}, operator_policy())
    return Prompt.from_dict(data)


def check_request(messages: list[Message], policy: Policy) -> None:
    characters = sum(len(message.text) for message in messages)
    policy.require("max_request_characters", characters, "The length of one model request is")
    seconds = round(sum(clip.seconds for clip in clips_in(messages)), 1)
    policy.require("max_audio_seconds", seconds, "The seconds of audio in one model request are")
    pages = sum(media.pages for media in media_in(messages))
    policy.require("max_pages", pages, "The images and pages in one model request are")


def _listed(data: Mapping[str, Any], key: str) -> list[Any]:
    if not isinstance(items := data.get(key) or [], list):
        raise InductLearnError(f"`{key}` should be a list.")
    return items


def _characters(value: object) -> int:
    if isinstance(value, dict):
        return sum(
            _characters(item)
            for key, item in value.items()
            if key not in KINDS or isinstance(item, dict | list)
        )
    if isinstance(value, list):
        return sum(map(_characters, value))
    return 0 if value is None else len(str(value))


def _check_media(item: object, policy: Policy) -> None:
    """Measure the media of an example or of a message's block."""
    if not isinstance(item, dict):
        return
    for key in (*KINDS, "base64"):
        size = len(str(item.get(key) or "").rstrip("=")) * 3 // 4
        policy.require("max_media_bytes", size, "The size in bytes of one clip, image or PDF is")


def _refuse_altered(packed: dict[str, Any]) -> None:
    """Refuse packed media that a caller wrote into the state, as nodes trust it.

    Each is decoded once, not before every node, and remembered without keeping its bytes.
    """
    digest = hashlib.sha256(json.dumps(packed, sort_keys=True).encode()).digest()
    if digest in _unaltered:
        return
    media = KINDS.get(packed["kind"])
    if not media or pack(media.from_base64(packed["data"])) != packed:
        raise InductLearnError("Media in the state was altered. Give it in the input.")
    if len(_unaltered) >= MEDIA_REMEMBERED:
        _unaltered.clear()
    _unaltered.add(digest)
