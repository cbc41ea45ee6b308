"""Where `learn` and `improve` write, so that neither another file nor an edit by hand is lost."""

import hashlib
import itertools
import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from typer import Exit

from induct_learn.answering.prompt import Prompt
from induct_learn.cli.output import INTERRUPTED, say
from induct_learn.core.atomic import write_atomically
from induct_learn.core.calls.journal import Journal
from induct_learn.core.errors import InductLearnError
from induct_learn.prompts import file


def check_writable(output: Path) -> None:
    """Before any call is paid for."""
    folder = next(parent for parent in output.resolve().parents if parent.exists())
    if output.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InductLearnError(f"Cannot write {output}. Give -o a file in a writable folder.")
    if output.exists() and output.stat().st_size and not file.is_prompt_file(output):
        raise InductLearnError(f"{output} exists and is not a prompt file. Choose another -o.")


def content_of(output: Path) -> bytes:
    return output.read_bytes() if output.exists() else b""


def save_learned(prompt: Prompt, output: Path) -> None:
    earlier = content_of(output)
    if earlier and earlier != _sealed(re.sub(rb"# As learned: \w+\n\Z", b"", earlier)):
        copy = unused_name(output, "edited")
        write_atomically(copy, earlier)
        say(f"{output} may have been edited, so it is kept as {copy}.")
    prompt.save(output)
    write_atomically(output, _sealed(output.read_bytes()))


def save_improved(prompt: Prompt, output: Path, earlier: bytes) -> None:
    """It has no seal, so that a later `learn` keeps a copy of the corrections."""
    if content_of(output) != earlier:
        raise InductLearnError(
            f"{output} was edited meanwhile, and is left as it is. Run this again."
        )
    if earlier:
        if (copy := output.with_stem(f"{output.stem}.before")).exists():
            copy.rename(unused_name(output, "older"))
        write_atomically(copy, earlier)
        say(f"The earlier prompt is kept as {copy}.")
    prompt.save(output)


def unused_name(path: Path, word: str) -> Path:
    ends = itertools.chain([word], (f"{word}-{number}" for number in itertools.count(2)))
    names = (path.with_name(f"{path.stem}.{end}{path.suffix}") for end in ends)
    return next(name for name in names if not name.exists())


def _sealed(content: bytes) -> bytes:
    return content + f"# As learned: {hashlib.sha256(content).hexdigest()[:12]}\n".encode()


@contextmanager
def resumable(journal: Path) -> Iterator[None]:
    """Keeps other commands off the journal's prompt file, and says how to go on after a stop."""
    # The journal itself is opened and closed at each step, so it cannot hold the lock.
    lock = Journal(journal.with_suffix(".lock"), alone=True)
    try:
        yield
    except (InductLearnError, KeyboardInterrupt) as stop:
        if journal.exists():
            with closing(Journal(journal)) as opened:
                is_empty = opened.is_empty
            if is_empty:
                journal.unlink()
            else:
                say(f"A rerun goes on from the replies in {journal.name}. Delete it to start anew.")
        if isinstance(stop, InductLearnError):
            raise
        say("Interrupted.")
        raise Exit(INTERRUPTED) from None
    finally:
        lock.close()
        lock.path.unlink(missing_ok=True)
