"""The corrections that reviewers left in LangSmith, as feedback on a prompt's answers."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from induct_learn.answering.traces import prompt_id
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.files.values import as_text, is_blank
from induct_learn.core.tracing import connected, lacks_media
from induct_learn.prompts.fields import PromptFields

if TYPE_CHECKING:
    from langsmith import Client
    from langsmith.schemas import Feedback

FEEDBACK_PREFIX = "langsmith-feedback:"
PEOPLE: Any = ["app", "api"]  # the other sources of feedback are evaluators
RUNS_AT_ONCE = 100
LONGEST_QUERY = timedelta(days=400)  # which is as long as LangSmith keeps a run
HOW = 'Leave one as feedback on the answer\'s run, with correction={"answer": ...}'

logger = logging.getLogger(__name__)


def read_feedback(source: str, prompt: PromptFields) -> list[tuple[Example, str | None, str]]:
    """Give each input's newest correction, with the answer that was given and the comment."""
    name = source.removeprefix(FEEDBACK_PREFIX)
    if not name:
        raise InductLearnError(f"Name the project, as in {FEEDBACK_PREFIX}default.")
    with connected(f"read the feedback in the project {name!r}") as client:
        project = str(client.read_project(project_name=name).id)
        # Feedback is listed first, as few of a project's runs have any.
        found = client.list_feedback(feedback_source_type=PEOPLE, session=project)
        feedback = [item for item in found if item.run_id and (_corrects(item) or _objects(item))]
        runs = dict(_runs(client, project, {str(item.run_id) for item in feedback}))
        answer_of = {id: run["metadata"].get("answer_run_id") for id, run in runs.items()}
        runs.update(_runs(client, project, set(answer_of.values()) - {None, *runs}))

    corrections, corrected, marked, left_out = {}, set(), set(), Counter[str]()
    ours = {"task": prompt.task, "prompt_id": prompt_id(prompt)}
    for item in sorted(feedback, key=lambda item: item.modified_at):
        run = runs.get(answer_of.get(str(item.run_id)) or "")
        if not (run and ours.items() <= run["metadata"].items()):
            left_out["not on an answer of this prompt"] += _corrects(item)
            continue
        origin, inputs = f"{source}, run {run['id']}", run.get("inputs") or {}
        if not _corrects(item):
            marked.add(origin)
        elif lacks_media(inputs) or not inputs.get("input"):
            left_out["on a run whose input was not traced, as media never is"] += 1
        elif not (answer := as_text(_right_answer(item), origin)):
            left_out['neither text nor {"answer": ...}'] += 1
        else:
            example = Example(as_text(inputs["input"], origin), answer, origin=origin)
            given = as_text((run.get("outputs") or {}).get("answer"), origin) or None
            corrections[example.identity] = example, given, item.comment or ""
            corrected.add(origin)

    for why, count in (+left_out).items():
        logger.warning(f"Corrections left out as {why}: {count:,}.")
    if uncorrected := marked - corrected:
        logger.warning(
            f"Answers with a score of 0 or less, and no correction: {len(uncorrected):,}."
        )
    if not corrections:
        raise InductLearnError(f"{source} has no correction of this prompt's answers. {HOW}.")
    return list(corrections.values())


def _corrects(item: "Feedback") -> bool:
    return item.correction is not None or (item.key == "correction" and not is_blank(item.value))


def _objects(item: "Feedback") -> bool:
    return item.score is not None and item.score <= 0


def _right_answer(item: "Feedback") -> Any:
    """Read a correction. An annotation queue's form can only give it as a key's value."""
    if isinstance(item.correction, dict):
        return item.correction["answer"] if item.correction.keys() == {"answer"} else None
    return item.value if item.correction is None else item.correction


def _runs(client: "Client", project: str, ids: Iterable[str]) -> Iterator[tuple[str, Any]]:
    """Fetch runs by their ids. The client's own method for this is only async."""
    wanted = sorted(ids)
    for start in range(0, len(wanted), RUNS_AT_ONCE):
        query = {
            "project_ids": [project],
            "ids": wanted[start : start + RUNS_AT_ONCE],
            "min_start_time": (datetime.now(UTC) - LONGEST_QUERY).isoformat(),
            "selects": ["ID", "INPUTS", "OUTPUTS", "METADATA"],
        }
        while query.get("cursor", True):
            page = client.request_with_retries("POST", "/api/v2/runs/query", json=query).json()
            for run in page["items"]:
                yield run["id"], run | {"metadata": run.get("metadata") or {}}
            query["cursor"] = page.get("next_cursor")
