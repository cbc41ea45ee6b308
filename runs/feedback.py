"""The corrections that reviewers left in LangSmith, as feedback on a prompt's answers."""

import logging
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import islice
from operator import attrgetter
from typing import Any

from induct_learn.answering.traces import prompt_id
from induct_learn.core.errors import InductLearnError
from induct_learn.core.example import Example
from induct_learn.core.files.values import as_text
from induct_learn.core.tracing import connected, lacks_media
from induct_learn.prompts.fields import PromptFields

FEEDBACK_PREFIX = "langsmith-feedback:"
PEOPLE: Any = ["app", "api"]  # the other sources of feedback are evaluators
THUMBS_DOWN = (0, -1)
RUNS_AT_ONCE = 100
LONGEST_QUERY = timedelta(days=400)  # which is as long as LangSmith keeps a run

logger = logging.getLogger(__name__)


def read_feedback(source: str, prompt: PromptFields) -> list[tuple[Example, str | None, str]]:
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
            if item.run_id and (_correction(item) is not None or item.score in THUMBS_DOWN)
        ]
        runs = _runs(client, project, {str(item.run_id) for item in feedback})
        answer_of = {
            id: (run.get("metadata") or {}).get("answer_run_id") for id, run in runs.items()
        }
        runs |= _runs(client, project, set(answer_of.values()) - {None, *runs})

    corrections, corrected, marked_down, left_out = {}, set(), set(), Counter[str]()
    ours = {"task": prompt.task, "prompt_id": prompt_id(prompt)}
    for item in sorted(feedback, key=attrgetter("modified_at")):
        run, correction = runs.get(answer_of.get(str(item.run_id))), _correction(item)
        if not (run and ours.items() <= run["metadata"].items()):
            left_out["not on an answer of this prompt"] += correction is not None
            continue
        origin, inputs = f"{source}, run {run['id']}", run.get("inputs") or {}
        if correction is None:
            marked_down.add(origin)
        elif lacks_media(inputs) or not inputs.get("input"):
            left_out["their input was not traced, as media never is"] += 1
        elif not (answer := as_text(correction, origin)):
            left_out['neither text nor {"answer": ...}'] += 1
        else:
            example = Example(as_text(inputs["input"], origin), answer, origin=origin)
            given = as_text((run.get("outputs") or {}).get("answer"), origin) or None
            corrections[example.identity] = example, given, item.comment or ""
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


def _correction(item: Any) -> Any:
    """Give the right answer in some feedback: None if it has none, and "" if it is unreadable."""
    if isinstance(correction := item.correction, dict) and correction:
        return correction["answer"] if correction.keys() == {"answer"} else ""
    # An annotation queue's form has no field for a correction, only keys and their values.
    return correction or (item.value if item.key == "correction" else None)


def _runs(client: Any, project: str, ids: set[Any]) -> dict[Any, Any]:
    """Fetch runs by their ids. The client's own method for this is only async."""
    runs, remaining = {}, iter(ids)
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
