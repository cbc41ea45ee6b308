"""Reading corrections: from a run's output, from any examples, or from feedback in LangSmith."""

import hashlib
import logging
import os
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import chain, dropwhile, islice
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, get_args

from induct_learn.answering.traces import prompt_id
from induct_learn.core.answers.parsing import json_text, parse_json
from induct_learn.core.calls.journal import Journal, journal_path
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example, normalised
from induct_learn.core.files.chat import is_chat
from induct_learn.core.files.columns import Columns, FieldRow, fold
from induct_learn.core.files.examples import (
    DATASET_PREFIX,
    Examples,
    from_rows,
    held,
    name_rows,
    python_rows,
    read_examples,
)
from induct_learn.core.files.inputs import HEAD_ROWS, InputRow
from induct_learn.core.files.source import JSON_SUFFIXES, open_source
from induct_learn.core.files.values import as_text
from induct_learn.core.prediction import Status
from induct_learn.core.tracing import connected, lacks_media
from induct_learn.prompts.fields import PromptFields
from induct_learn.runs.output import CORRECTION, RESULTS, SUFFIXES, unguarded

METADATA_KEY = b"how read"
REASON = "reason"  # the column in which a reviewer may say why
RIGHT_ANSWER = "(correction)"  # the input may have a `correction` of its own
FEEDBACK_PREFIX = "langsmith-feedback:"
PEOPLE: Any = ["app", "api"]  # the other sources of feedback are evaluators
THUMBS_DOWN = (0, -1)
RUNS_AT_ONCE = 100
LONGEST_QUERY = timedelta(days=400)  # which is as long as LangSmith keeps a run

logger = logging.getLogger(__name__)


class Correction(NamedTuple):
    example: Example
    given: str | None = None  # the prompt's own answer, if that is known; "" where it gave none
    reason: str = ""  # the reviewer's


def read_corrections(
    source: Examples,
    columns: Columns,
    prompt: PromptFields | None = None,
    all_checked: bool = False,
) -> list[Correction]:
    """Read corrections. `prompt` is the one whose feedback is wanted, if the source is that.

    With `all_checked`, an answer that was left as it is in a run's output counts as right.
    """
    if prompt and isinstance(source, str) and source.startswith(FEEDBACK_PREFIX):
        return _from_feedback(source, prompt)
    if not isinstance(source, str | os.PathLike):
        return _from_examples(python_rows(source), columns, "The list", Path())
    if str(source).startswith(DATASET_PREFIX):
        return list(map(Correction, read_examples(source, columns)))
    # A sheet is often saved with a filter on, which hides rows that were corrected before.
    with open_source(source, replace(columns, hidden_rows=True)) as file, ExitStack() as stack:
        head = list(islice(rest := file.rows(), HEAD_ROWS))
        rows: Iterable[FieldRow] = chain(head, rest)
        column = next(iter(columns.outputs), CORRECTION)
        if any(map(_is_from_a_run, head)):
            run = _find_run(Path(source).expanduser(), head, stack)
            rows = run.warning_of_edits(rows, column)
            if all_checked:
                rows = (run.confirmed(row, column) for row in rows)
            rows = _filled_in(rows, column, file.name)
            run.check_inputs(rows)
            # The columns that the run sent come before the prompt's, but after those named now.
            columns = replace(columns, output=RIGHT_ANSWER)
            for option, sent in run.sent_columns.items():
                if option == "remembered" or not getattr(columns, option):
                    columns = replace(columns, **{option: sent})
            corrected = [run.as_example(row, column) for row in rows]
            beside = [run.as_example(row, column) for row in head]
            found = from_rows(corrected, columns, file.name, run.folder, True, beside)
            return [
                Correction(example, run.given(row, column), _reason(row, _added_reason(row)))
                for example, row in zip(found.examples, rows, strict=True)
            ]
        if columns.output is None and any(row.get(column) is not None for row in head):
            rows = _filled_in(rows, column, file.name)
            columns = replace(columns, output=column)
        return _from_examples(rows, columns, file.name, file.folder)


def _from_examples(
    stream: Iterable[FieldRow], columns: Columns, name: str, folder: Path
) -> list[Correction]:
    rows = held(stream, name)
    reasons = {}
    if REASON not in columns.expected:
        reasons = {row.origin: _reason(row, REASON) for row in rows}
        for row in rows:  # so that it is not taken for an input or an answer
            row.fields.update({key: None for key in row.fields if fold(key) == REASON})
    examples = from_rows(rows, columns, name, folder).examples
    return [Correction(example, None, reasons.get(example.origin, "")) for example in examples]


def _added_reason(row: FieldRow) -> str | None:
    """Find a `reason` column after the answer. One before it is the input's, and is never sent."""
    results = dropwhile(lambda column: fold(column) != "answer", row.fields)
    return next((column for column in results if fold(column) == REASON), None)


def _reason(row: FieldRow, column: str | None) -> str:
    return as_text(column and row.get(column), row.origin)


# What a run noted about its output


def note_metadata(journal: Journal, folder: Path, sent_columns: dict[str, Any]) -> None:
    """Note where a run's media lies and which columns it sends."""
    where = str(folder.resolve())
    with suppress(ValueError):  # on Windows, no relative path leads to another drive
        where = os.path.relpath(where, journal.path.parent)
    journal.note(METADATA_KEY, [where, sent_columns])


def note_answer(journal: Journal, row: InputRow, answer: str) -> None:
    """Note digests of a row's input and its answer, by which an edit to either is told."""
    journal.note(_input_key(FieldRow(row.origin, row.fields), row.columns), _checksum(answer))


def _input_key(row: FieldRow, sent_columns: dict[str, Any]) -> bytes:
    media = (name for name in sent_columns.values() if isinstance(name, str))
    names = *sent_columns.get("remembered", ()), *media
    cells = [normalised(as_text(row.get(name), row.origin)) for name in names]
    return hashlib.sha256(ascii(cells).encode()).digest()[:12]


class RunMetadata:
    """Compares an output's rows with the digests of inputs and answers that its run noted."""

    def __init__(self, output: Path, journal: Journal | None = None) -> None:
        self._journal = journal
        self.sent_columns: dict[str, Any]  # as `Columns` takes them
        folder, self.sent_columns = (journal and journal.recall(METADATA_KEY)) or ("", {})
        self.folder = output.resolve().parent / folder
        self._is_table = not output.name.lower().endswith(JSON_SUFFIXES)
        self._is_csv = self._is_table and output.suffix.lower() != ".xlsx"

    def has_input(self, row: FieldRow) -> bool:
        return self._noted_answer(row) is not None

    def check_inputs(self, rows: list[FieldRow]) -> None:
        """Refuse rows whose input a spreadsheet has changed, or warn if that cannot be told."""
        # A row that the user added has an empty status.
        unknown = [row for row in rows if row.get("status") != "" and not self.has_input(row)]
        if unknown and self._is_table:
            problem = (
                f"{name_rows(unknown)}: no run's journal in this folder has that input. A "
                "spreadsheet changes long numbers, dates, leading zeros and letters that its "
                "encoding lacks."
            )
            if "remembered" in self.sent_columns:  # the journals of 0.2.0 note no rows
                raise InductLearnError(
                    f"{problem} Put the input back, or run again with an `output=` that ends in "
                    ".xlsx and correct that. To take the input as it is now, empty the row's "
                    "`status`."
                )
            logger.warning(f"{problem} Check that it is still the one that was run.")

    def warning_of_edits(self, rows: Iterable[FieldRow], column: str) -> Iterator[FieldRow]:
        """Pass the rows on, then name those whose answer was edited.

        Such an edit is no correction, since a spreadsheet rewrites dates and numbers by itself.
        """
        edited = []
        for row in rows:
            if self._has_edited_answer(row) or (
                not row.get(column) and self._has_edited_field(row)
            ):
                edited.append(row)
            yield row
        if edited and fold(column) != "answer":
            logger.warning(
                f"{name_rows(edited)}: an `answer` was changed, or one of its fields, which does "
                "not count. If that was you, put the whole right answer under `correction`."
            )

    def confirmed(self, row: FieldRow, column: str) -> FieldRow:
        """Make a row's answer its correction, unless it has one, or the answer was typed over."""
        if self._text(row, column) or not self.given(row, column) or self._has_edited_field(row):
            return row
        return row._replace(fields=row.fields | {column: row.get("answer")})

    def as_example(self, row: FieldRow, column: str) -> FieldRow:
        """Give the input's own columns, with the correction as their answer."""
        fields = {name: _as_chat(cell) for name, cell in self._input_row(row).fields.items()}
        return row._replace(fields=fields | {RIGHT_ANSWER: self._text(row, column)})

    def given(self, row: FieldRow, column: str) -> str | None:
        """Give the prompt's answer, unless the call failed or the answer was typed over."""
        is_known = fold(column) != "answer" and row.get("status") in ("answered", "unanswered")
        return self._text(row, "answer") if is_known and not self._has_edited_answer(row) else None

    def _has_edited_answer(self, row: FieldRow) -> bool:
        return self._noted_answer(row) not in (None, _checksum(self._text(row, "answer")))

    def _has_edited_field(self, row: FieldRow) -> bool:
        """Tell whether a column such as `answer.city` disagrees with `answer`."""
        for column in filter(self._is_answer_field, row.fields):
            answer = parse_json(self._text(row, "answer"))
            value = answer.get(column.removeprefix("answer.")) if isinstance(answer, dict) else None
            if fold(self._text(row, column)) != fold("" if value is None else json_text(value)):
                return True
        return False

    def _is_answer_field(self, column: str) -> bool:
        return self._is_table and column.startswith("answer.")

    def _is_result(self, column: str) -> bool:
        results = *RESULTS, CORRECTION, *(() if self._is_table else ["value"])
        return fold(column) in results or self._is_answer_field(column)

    def _input_row(self, row: FieldRow) -> FieldRow:
        """Restore the row of the input that a row of the output was made from."""
        fields = {}
        reason = _added_reason(row)
        for column, cell in row.fields.items():
            if not (self._is_result(column) or column == reason):
                bare = column.removeprefix("input_")
                name = bare if self._is_result(bare) else column
                fields[self._unguarded(name)] = self._unguarded(cell)
        return row._replace(fields=fields)

    def _text(self, row: FieldRow, column: str) -> str:
        return as_text(self._unguarded(row.get(column)), row.origin)

    def _unguarded(self, cell: Any) -> Any:
        # Any other cell keeps its type, which may mark it as an unclear number.
        return unguarded(cell) if self._is_csv and isinstance(cell, str) and "'" in cell else cell

    def _noted_answer(self, row: FieldRow) -> Any:
        return self._journal and self._journal.recall(
            _input_key(self._input_row(row), self.sent_columns)
        )


def open_journals(paths: Iterable[Path], stack: ExitStack) -> Iterator[Journal]:
    """Open those of the journals that exist and that no run is using."""
    for path in sorted(filter(Path.is_file, paths)):
        try:
            yield stack.enter_context(closing(Journal(path, alone=True)))
        except InductLearnError:
            logger.info(f"{path} is in use or cannot be read, so it is not used.")


def _find_run(output: Path, head: list[FieldRow], stack: ExitStack) -> RunMetadata:
    """Find the output's own run. A copy under another name gets the one that knows most rows."""
    own = journal_path(output)
    if own.is_file():
        return RunMetadata(output, *open_journals([own], stack))
    paths = (path for suffix in SUFFIXES for path in own.parent.glob(f"*{suffix}.journal"))
    runs = (RunMetadata(found.path.with_suffix(""), found) for found in open_journals(paths, stack))
    return max([RunMetadata(output), *runs], key=lambda run: sum(map(run.has_input, head)))


def _is_from_a_run(row: FieldRow) -> bool:
    """Tell whether the row's answer is a model's, which must never pass for the user's."""
    names = set(map(fold, row.fields))
    return "answer" in names and ("needs_review" in names or row.get("status") in get_args(Status))


def _filled_in(rows: Iterable[FieldRow], column: str, name: str) -> list[FieldRow]:
    if filled := held((row for row in rows if as_text(row.get(column), row.origin)), name):
        return filled
    raise InductLearnError(
        f"{name} has no row whose `{column}` is filled in. Write the right answer there, or name "
        "the column that has it with `Columns(output=)`. If every answer of a run is right, add "
        "`all_checked=True`."
    )


def _as_chat(cell: Any) -> Any:
    """Parse a cell that holds a chat's messages as JSON, and leave any other as it is."""
    messages = parse_json(cell) if isinstance(cell, str) and cell.startswith("[{") else None
    return messages if is_chat(messages) else cell


def _checksum(answer: str) -> int:
    # A spreadsheet changes the letter case of `true` by itself.
    return zlib.crc32(ascii(fold(answer)).encode())


# Feedback in LangSmith


def _from_feedback(source: str, prompt: PromptFields) -> list[Correction]:
    """Give each input's newest correction, with the answer that was given and the comment."""
    name = source.removeprefix(FEEDBACK_PREFIX)
    if not name:
        raise InductLearnError(f"Name the project, as in {FEEDBACK_PREFIX}default.")
    with connected(f"read the feedback in the project {name!r}") as client:
        project = str(client.read_project(project_name=name).id)
        # Feedback is listed first, as few of a project's runs have any.
        feedback = [
            item
            for item in client.list_feedback(feedback_source_type=PEOPLE, session=project)
            if item.run_id and (_correction_in(item) is not None or item.score in THUMBS_DOWN)
        ]
        runs = _fetch_runs(client, project, {str(item.run_id) for item in feedback})
        answer_of = {
            id: (run.get("metadata") or {}).get("answer_run_id") for id, run in runs.items()
        }
        runs |= _fetch_runs(client, project, set(answer_of.values()) - {None, *runs})

    corrections = {}
    corrected = set()
    marked_down = set()
    left_out = Counter[str]()
    ours = {"task": prompt.task, "prompt_id": prompt_id(prompt)}
    for item in sorted(feedback, key=attrgetter("modified_at")):
        run = runs.get(answer_of.get(str(item.run_id)))
        correction = _correction_in(item)
        if not (run and ours.items() <= run["metadata"].items()):
            left_out["not on an answer of this prompt"] += correction is not None
            continue
        origin = f"{source}, run {run['id']}"
        inputs = run.get("inputs") or {}
        if correction is None:
            marked_down.add(origin)
        elif lacks_media(inputs) or not inputs.get("input"):
            left_out["their input was not traced, as media never is"] += 1
        elif not (answer := as_text(correction, origin)):
            left_out['neither text nor {"answer": ...}'] += 1
        else:
            example = Example(as_text(inputs["input"], origin), answer, origin=origin)
            given = as_text((run.get("outputs") or {}).get("answer"), origin) or None
            corrections[example.identity] = Correction(example, given, item.comment or "")
            corrected.add(origin)

    left_out["a thumbs-down with no correction"] = len(marked_down - corrected)
    for why, count in (+left_out).items():
        logger.warning(f"Feedback left out ({why}): {count:,}.")
    if not corrections:
        raise InductLearnError(
            f"{source} has no correction of this prompt's answers. Leave one as feedback on an "
            'answer\'s run, with the correction {"answer": ...}.'
        )
    return list(corrections.values())


def _correction_in(item: Any) -> Any:
    """Give the right answer in some feedback: None if it has none, and "" if it is unreadable."""
    if isinstance(correction := item.correction, dict) and correction:
        return correction["answer"] if correction.keys() == {"answer"} else ""
    # An annotation queue's form has no field for a correction, only keys and their values.
    return correction or (item.value if item.key == "correction" else None)


def _fetch_runs(client: Any, project: str, ids: set[Any]) -> dict[Any, Any]:
    """Fetch runs by their ids. The client's own method for this is only async."""
    runs = {}
    remaining = iter(ids)
    while chunk := list(islice(remaining, RUNS_AT_ONCE)):
        query = {
            "project_ids": [project],
            "ids": chunk,
            "min_start_time": (datetime.now(UTC) - LONGEST_QUERY).isoformat(),
            "selects": ["ID", "INPUTS", "OUTPUTS", "METADATA"],
        }
        while query.get("cursor", True):
            page = client.request_with_retries(
                "POST", "/api/v2/runs/query", json=query, stop_after_attempt=3
            ).json()
            runs.update({run["id"]: run for run in page["items"]})
            query["cursor"] = page.get("next_cursor")
    return runs
