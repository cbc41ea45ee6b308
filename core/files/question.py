"""A row's question: its text, which must not stand in for media."""

import logging
import re
from collections.abc import Iterable, Sequence

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.chat import Chat, Turn, is_chat, read_chat
from induct_learn.core.files.layout import Layout
from induct_learn.core.files.media_cells import kind_named
from induct_learn.core.files.rows import FieldRow
from induct_learn.core.files.values import as_text, quote
from induct_learn.core.media.base import Media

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
        logger.warning(
            "%s: every row has the system message %s, so it is left out. "
            "To send it, move it into the user's message.",
            name,
            quote(turn.text),
        )


def report_choice(layout: Layout, name: str) -> None:
    if layout.input and not layout.chosen:
        logger.warning(
            "Of the text in %s, only %s is sent. For other columns, give `Columns(input=)`.",
            name,
            quote(layout.input[0]),
        )


def refuse_media(rows: Sequence[FieldRow], layout: Layout, name: str) -> None:
    """A model that is sent "cat.png", or a question without its picture, answers anyway."""
    for column in (*layout.input, *layout.spare):
        texts = [text for row in rows if (text := _as_path(row.get(column)))]
        paths = [text for text in texts if kind_named(text)]
        # One sentence that ends in a file's name is not a column of paths.
        if len(paths) * 2 <= len(texts) or (len(paths) == 1 and " " in paths[0]):
            continue
        message = (
            f"{name}: {quote(column)} holds paths such as {quote(paths[0])}, and the model would "
            "not see the files. To send them, name the column with "
            f"`Columns({kind_named(paths[0])}=)`."
        )
        if column in layout.input:
            raise InductLearnError(message)
        if MEDIA_COLUMN.search(column) and not layout.chosen:
            raise InductLearnError(f"{message} If not, name the input with `Columns(input=)`.")
        logger.warning("%s", message)


def _as_path(value: object) -> str:
    """Never fails, since a column that is not sent may hold anything."""
    if isinstance(value, Media):
        return f"{value.id}.{value.format}"
    if isinstance(value, list | tuple) and value:
        return _as_path(value[-1])
    return "" if value is None else str(value).strip()
