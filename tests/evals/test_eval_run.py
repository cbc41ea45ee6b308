"""Evaluating on a user's own file."""

import asyncio
import json
from pathlib import Path

import pytest
from eval_support import (
    EVAL,
    OTHER,
    ROWS,
    TEAMS,
    TICKETS,
    another,
    base_install,  # noqa: F401
)
from langsmith_standin import langsmith  # noqa: F401
from loopback import Response
from scripted import MODEL, TASK, Scripted, kind_of, write_csv

from induct_learn import InductLearnError, Prompt, Report, aevaluate, evaluate, learn


def run(**options):
    return evaluate(ROWS, TASK, output="out", **{"models": [MODEL], **options})


def predictions():
    return list(map(json.loads, Path("out/predictions.jsonl").read_text().splitlines()))


def kinds(provider, kind):
    return [request for request in provider.requests if kind_of(request) == kind]


def test_methods_are_compared_on_examples_that_no_learning_saw(provider, cli):
    knowing = Scripted(TICKETS)
    provider.respond = Scripted(
        TICKETS, answer=lambda r: knowing.answer(r, another(r) if len(r.turns) == 2 else None)
    )
    result = cli(*EVAL)
    assert result.code == 0, result.err
    zero, few, auto = json.loads(Path("out/report.json").read_text())["results"]
    fields = ("method", "model", "accuracy", "correct", "wrong", "unanswered", "failed")
    assert [zero[name] for name in fields] == ["zero-shot", MODEL, 0, 0, 12, 0, 0]
    assert [auto[name] for name in fields] == ["auto", MODEL, 1, 12, 0, 0, 0]
    assert zero["against_baseline"]["p"] == 2 / 2**12
    assert (few["against_baseline"], auto["pass_rate"], auto["fill_rate"]) == (None, 1, 1)
    assert few["per_100_answers"]["input_tokens"] == pytest.approx(10_000)
    assert "worse" in result.out and "too small to tell 1 of the 2" in result.err
    assert ".[eval]" in Path("out/report.html").read_text()

    tested = {row["input"] for row in predictions()}
    assert sorted(TICKETS[text] for text in tested) == sorted(TEAMS * 4)
    for text in tested:  # sent once for each method, and never while learning
        assert sum(text in request.text for request in provider.requests) == 3
    assert Prompt.load(Path("out") / auto["prompts"][TASK]).instruction


def test_an_input_in_both_sets_is_left_out_and_named(cli):
    write_csv(Path("t.csv"), ROWS[:15])
    write_csv(Path("test.csv"), ROWS[14:])
    result = cli(*EVAL, "--test", "test.csv", "--method", "few-shot", "--json")
    assert json.loads(result.out)["items"] == 6
    assert "1 item (test.csv, row 2)" in result.err


def test_wrong_unanswered_and_failed_are_counted_apart_and_only_failures_are_retried(provider, cli):
    odd = {"ticket 18.": "billing", "ticket 19.": "sales", "ticket 20.": Response("no", status=400)}
    provider.respond = lambda request: odd.get(request.question, TICKETS[request.question])
    result = cli(*EVAL, "--method", "few-shot", "--json")
    [few] = json.loads(result.out)["results"]
    assert [few[name] for name in ("correct", "wrong", "unanswered", "failed")] == [15, 1, 1, 1]
    assert result.code == 1
    del odd["ticket 20."]
    assert cli(*EVAL, "--method", "few-shot").code == 0
    assert len(provider.requests) == 20


def test_a_spent_budget_stops_even_learning_where_the_next_run_goes_on(provider, cli):
    command = (*EVAL, "--method", "induct-learn,induct")

    def to_pay():
        return json.loads(cli(*command, "--dry-run", "--json").out)["calls"]

    assert to_pay() == 10 + 2 * 12
    assert not provider.requests and not Path("out").exists()
    stopped = cli(*command, "--max-calls", 6)
    assert (stopped.code, len(provider.requests)) == (1, 6)
    assert "a rerun goes on" in stopped.err
    assert cli(*command, "--max-calls", 6).code == 1
    assert to_pay() == 34 - 12
    assert cli(*command).code == 0
    assert cli(*command, "--max-calls", 0).code == 0
    assert (len(provider.requests), to_pay()) == (34, 0)


def test_changed_data_or_another_model_is_never_given_old_results(provider):
    run(method="few-shot", limit=2)
    changed = [(ROWS[0][0] + " Urgent!", "billing"), *ROWS[1:]]
    evaluate(changed, TASK, output="out", model=MODEL, method="few-shot", limit=2)
    report = run(method="few-shot", models=[OTHER], limit=2)
    assert len(provider.requests) == 6
    assert [result.model for result in report.results] == [OTHER]
    assert {row["model"] for row in predictions()} == {OTHER}


def test_one_induction_serves_every_answerer_kind_of_demonstration_and_k(provider):
    report = run(
        method="induct",
        answer_models=[MODEL, OTHER],
        demonstrations=["none", "plain", "learned"],
        k=[1, 2],
        limit=1,
    )
    assert len(report.results) == 2 * 5
    assert (len(kinds(provider, "induction")), len(kinds(provider, "practice"))) == (1, 9)
    assert len(list(Path("out/prompts").rglob("*.yaml"))) == 5
    assert {result.learning.calls for result in report.results} == {1, 10}
    assert "Inducer by answerer" in Path("out/report.html").read_text()


def test_auto_checks_with_the_model_that_will_answer(provider):
    run(method="auto", answer_model=OTHER, limit=1)
    assert {request.model for request in kinds(provider, "answer")} == {"gpt-6.3-astra"}
    assert len(kinds(provider, "answer")) > 1


def test_examples_are_swept_drawn_and_ordered_and_the_meta_prompt_replaced(provider):
    def shown():
        asked, provider.requests = kinds(provider, "induction"), []
        return [sorted((t for t in TICKETS if t in r.text), key=r.text.index) for r in asked]

    run(method="induct", n=[2, 4], limit=1)
    assert list(map(len, shown())) == [2, 4]
    run(method="induct", n=5, orders=2, limit=1)
    first, second = shown()
    assert first != second and set(first) == set(second)
    run(method="induct", n=6, draws=2, limit=1)
    first, second = shown()
    assert set(first) != set(second)
    assert not {row["input"] for row in predictions()} & {*first, *second}
    run(method="induct", meta_prompts={"terse": "Be terse."}, limit=1)
    assert [r.texts[0] == "Be terse." for r in kinds(provider, "induction")] == [False, True]


def test_failed_learning_is_shown_and_stops_no_other_method(provider, cli):
    provider.respond = Scripted(TICKETS, induction="", section="")
    result = cli(*EVAL, "--method", "induct", "--method", "few-shot", "--json")
    induct, few = json.loads(result.out)["results"]
    assert (induct["failed"], induct["against_baseline"], few["correct"]) == (12, None, 12)
    assert result.code == 1 and "no usable instruction" in result.err


def test_a_call_that_fails_while_learning_is_reported(provider):
    def practice(request):
        return Response("no", status=400) if "ticket 00." in request.last else knowing(request)

    knowing = Scripted(TICKETS)
    provider.respond = Scripted(TICKETS, practice=practice)
    assert "1 of the calls to learn" in run(method="induct-learn", limit=1).notes[-1]


def test_a_wrong_key_stops_at_once(provider, cli):
    provider.respond = lambda request: Response("bad key", status=401)
    assert cli(*EVAL, "--method", "induct,few-shot").code == 1
    assert len(provider.requests) == 1 and not Path("out/report.json").exists()


def test_a_saved_prompt_is_scored_for_ci_and_an_edit_takes_effect(provider, cli):
    prompt = learn(ROWS, TASK, method="induct-learn", model=MODEL)
    prompt.save("p.yaml")
    command = ("eval", "t.csv", "--prompt", "p.yaml", "--model", MODEL, "--fail-under", 0.9)
    result = cli(*command, "--json")
    assert (result.code, json.loads(result.out)["items"]) == (0, 12)
    provider.respond = lambda request: "Final answer: billing"
    prompt.model_copy(update={"instruction": "Always billing."}).save("p.yaml")
    result = cli(*command)
    assert result.code == 1 and "scored 0.333, which is below" in result.err


def test_a_judge_is_paid_once(provider):
    provider.respond = Scripted(TICKETS, answer="that team", judge="yes")
    for _ in range(2):
        assert run(method="zero-shot", judge=OTHER, answer="text", limit=2).results[0].accuracy == 1
    assert len(provider.requests) == 4


def test_the_report_is_rebuilt_from_the_predictions_alone(provider, cli):
    report = asyncio.run(aevaluate(ROWS, TASK, output="out", model=MODEL, method="few-shot"))
    html, calls = Path("out/report.html").read_bytes(), len(provider.requests)
    for name in ("report.html", "report.json", "journal.sqlite"):
        Path("out", name).unlink()
    assert cli("eval", "--rebuild", "-o", "out").code == 0
    assert Path("out/report.html").read_bytes() == html
    assert (Report.rebuild("out"), len(provider.requests)) == (report, calls)


def test_cancelling_stops_the_spending(provider):
    async def cancelled():
        work = asyncio.create_task(aevaluate(ROWS, TASK, model=MODEL, concurrency=1))
        while not provider.requests:
            await asyncio.sleep(0.005)
        work.cancel()
        with pytest.raises(asyncio.CancelledError):
            await work

    provider.respond = lambda request: Response("billing", delay=0.1)
    asyncio.run(cancelled())
    assert len(provider.requests) < 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 21}, "none is left to test on"),
        ({"test": ROWS[:2]}, "No test item is left"),
        ({"methods": ["few-shot", "human"]}, "instruction="),
        ({"method": "induct", "instruction": "Mine."}, "Only the method `human`"),
        ({"demonstrations": "plain"}, "`demonstrations=` needs"),
        ({"baseline": "induct"}, "one of those compared"),
        ({"tasks": ["navigate"]}, "only for a benchmark"),
        ({"n": [0]}, "Setting n"),
        ({"metods": []}, "no option 'metods'"),
        ({"langsmith": True}, "LANGSMITH_API_KEY"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(provider, options, message):
    with pytest.raises(InductLearnError, match=message):
        run(**options)
    assert not provider.requests


def test_another_programs_report_is_not_overwritten(cli):
    Path("out").mkdir()
    Path("out/report.html").write_text("mine")
    assert "would be overwritten" in cli(*EVAL).err


def test_langsmith_gets_experiments_only_when_asked(provider, langsmith):  # noqa: F811
    uploads = []
    langsmith.routes["POST", "/datasets/upload-experiment"] = lambda _, body: uploads.append(body)
    options = {"methods": ["few-shot", "induct-learn"], "limit": 2}
    run(**options)
    assert not langsmith.runs and not langsmith.requests

    calls = len(provider.requests)
    run(**options, langsmith=True)
    few, learned = uploads
    assert few["dataset_name"] == learned["dataset_name"]
    assert [row["row_id"] for row in few["results"]] == [r["row_id"] for r in learned["results"]]
    assert learned["experiment_metadata"]["method"] == "induct-learn"
    assert learned["summary_experiment_scores"] == [{"key": "accuracy", "score": 1}]
    assert len(provider.requests) == calls and not langsmith.runs


def test_a_saved_prompts_rival_is_told_the_labels_too(provider):
    Prompt(task=TASK).save("mine.yaml")
    report = run(prompts=["mine.yaml"], methods=["few-shot"])
    assert Prompt.load(Path("out", report.results[0].prompts[TASK])).labels == list(TEAMS)


def test_a_dry_run_counts_auto_with_no_key(cli, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name)
    assert json.loads(cli(*EVAL, "--method", "auto", "--dry-run", "--json").out)["calls"] == 25 + 12


def test_a_prompts_name_stays_text_in_the_terminal(cli):
    name = "[bold]x :smile: [b].yaml"
    Prompt(task=TASK).save(name)
    said = cli(*EVAL, "--prompt", name, "--limit", 1).out
    assert f"Against {name}" in said and f"\n{name} " in said
