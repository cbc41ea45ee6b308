"""A row's question: its text and its clip."""

import logging
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.chat import Chat, Turn, is_chat, read_chat
from induct_learn.core.files.layout import Layout
from induct_learn.core.files.rows import FieldRow
from induct_learn.core.files.values import as_text, quote

MEDIA_PATH = re.compile(
    r"\.((?P<clip>wav|mp3|flac|ogg|m4a|webm)|png|jpe?g|gif|webp|bmp|tiff?|heic|avif|svg|pdf)"
    r'(\?\S*|"\])?$|^data:(image/|application/pdf)',
    re.IGNORECASE,
)
MEDIA_COLUMN = re.compile("image|img|photo|picture|document|pdf", re.IGNORECASE)

logger = logging.getLogger(__name__)


def question_text(row: FieldRow, layout: Layout, shared: frozenset[Turn] = frozenset()) -> str:
    parts = {}
    for name in layout.input:
        chat = chat_under(row, name)
        parts[name] = chat.question(shared) if chat else as_text(row.get(name), row.origin)
    if len(parts) == 1:
        return parts[layout.input[0]]
    return "\n".join(f"{name}: {text}" for name, text in parts.items() if text)


def chat_under(row: FieldRow, name: str) -> Chat | None:
    if not is_chat(messages := row.get(name)):
        return None
    # Some formats keep the system message beside the others.
    return read_chat([{"role": "system", "content": row.get("system")}, *messages], row.origin)


def shared_system(rows: Iterable[FieldRow], layout: Layout) -> frozenset[Turn]:
    """The system messages that every chat has. They are an instruction, and no part of a question.

    A lone chat shares nothing: its system message may be the passage that it asks about.
    """
    shared: frozenset[Turn] = frozenset()
    count = 0
    for chat in filter(None, (chat_under(row, name) for row in rows for name in layout.input)):
        own = frozenset(turn for turn in chat.turns if turn.role == "system" and turn.text)
        shared, count = shared & own if count else own, count + 1
        if not shared:
            break
    return shared if count > 1 else frozenset()


def report_shared(shared: frozenset[Turn], name: str) -> None:
    for turn in sorted(shared):
        logger.info(
            "%s: every row has the system message %s, so it is left out. "
            "To send it, move it into the user's message.",
            name,
            quote(turn.text),
        )


def clip_path(value: Any, folder: Path, origin: str) -> Path | None:
    if isinstance(value, os.PathLike):
        return folder / value
    if not as_text(value, origin):
        return None
    if not isinstance(value, str) or "\0" in value:
        raise InductLearnError(f"{origin}: the audio is not a path. Give the path of a clip.")
    # A sheet made on Windows is often read elsewhere.
    return folder / os.path.expanduser(value.strip().replace("\\", "/"))  # noqa: PTH111


def refuse_media(rows: Sequence[FieldRow], layout: Layout, name: str) -> None:
    """A model that is sent "cat.png", or a question without its picture, answers anyway."""
    beside = [] if layout.chosen else filter(MEDIA_COLUMN.search, layout.spare)
    for column in (*layout.input, *beside):
        texts = [text for row in rows if (text := as_text(row.get(column), row.origin))]
        paths = [found for text in texts if "\n" not in text and (found := MEDIA_PATH.search(text))]
        # One sentence that ends in a file's name is not a column of paths.
        if len(paths) * 2 <= len(texts) or (len(paths) == 1 and " " in paths[0].string):
            continue
        advice = (
            "Name a column of clips with `Columns(audio=)`."
            if paths[0]["clip"]
            else "Images and PDFs are not supported yet. Give their text instead, or name other "
            "input columns with `Columns(input=)`."
        )
        raise InductLearnError(
            f"{name}: {quote(column)} holds paths such as {quote(paths[0].string)}, "
            f"and the model would not see the files. {advice}"
        )
