"""What has been paid for already: in a run's journal, or in that of its output's other formats."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from induct_learn.core.calls.cache import Memory
from induct_learn.core.calls.journal import Journal, journal_path
from induct_learn.core.errors import InductLearnError
from induct_learn.core.message import Request
from induct_learn.core.models.model import Model
from induct_learn.runs.batches.jobs import Ledger
from induct_learn.runs.formats import FORMATS

logger = logging.getLogger(__name__)


def unpaid(requests: Iterable[Request], model: Model, output: Path) -> Iterator[Request]:
    """Those with no reply and in no batch job."""
    with ExitStack() as stack:
        journals = open_journals(_journal_paths(output), stack)
        records = [(Memory(model, journal), Ledger(journal)) for journal in journals]
        for request in requests:
            for memory, ledger in records:
                key = memory.key(request)
                if ledger.sent(key) or memory.is_final(memory.find(key, request), request):
                    break
            else:
                yield request


def borrow_replies(
    requests: Callable[[], Iterator[Request]], model: Model, output: Path, journal: Journal
) -> None:
    ours = Memory(model, journal)
    with ExitStack() as stack:
        for other in open_journals(_journal_paths(output) - {journal.path}, stack):
            theirs, ledger, count = Memory(model, other), Ledger(other), 0
            for request in requests():
                own = ours.find(key := ours.key(request), request)
                if ours.is_final(own, request):
                    continue
                entry = theirs.find(key, request)
                is_final = theirs.is_final(entry, request)
                if ledger.sent(key) and not is_final:
                    raise InductLearnError(
                        f"Some of these rows are in batch jobs of the run to {other.path.stem}. "
                        "Finish that run first, and this one then costs nothing."
                    )
                if entry and (is_final or own is None):
                    journal[key] = entry
                    count += is_final
            if count:
                logger.info("Took %s replies from %s.", f"{count:,}", other.path.name)


def _journal_paths(output: Path) -> set[Path]:
    """Those of the output in each format."""
    others = FORMATS.keys() - {output.suffix.lower()}
    return {journal_path(output.with_suffix(suffix)) for suffix in (output.suffix, *others)}


def open_journals(paths: Iterable[Path], stack: ExitStack) -> Iterator[Journal]:
    for path in sorted(filter(Path.is_file, paths)):
        try:
            yield stack.enter_context(closing(Journal(path, alone=True)))
        except InductLearnError:
            logger.info("%s is in use or cannot be read, so it is not used.", path)
