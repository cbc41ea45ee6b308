"""Proof that a change to a prompt broke nothing."""

import json
from pathlib import Path

import PIL.Image
import pytest
from eval_support import EVAL, OTHER, ROWS, TEAMS, TICKETS, another, base_install  # noqa: F401
from loopback import Response
from scripted import MODEL, TASK, Scripted, write_csv

from induct_learn import Example, InductLearnError, Prompt, evaluate

TEXTS = list(TICKETS)
BOTH = ("eval", "t.csv", "--model", MODEL, "--prompt", "before.yaml", "--prompt", "after.yaml")
CHECK = (*BOTH, "--fail-if-worse")


def save(name, **fields):
    answer = {"type": "label", "labels": TEAMS}
    Prompt(task=TASK, instruction=f"Be {name}.", answer=answer, **fields).save(f"{name}.yaml")


def wrong_on(provider, **places):
    """Saves a prompt for each name, with which the model is wrong on the rows at those places."""

    def answer(request):
        [own] = (own for name, own in places.items() if f"Be {name}." in request.text)
        return another(request) if TEXTS.index(request.question) in own else knowing.truth(request)

    for name in places:
        save(name)
    knowing = provider.respond = Scripted(TICKETS, answer=answer)


def test_a_significant_loss_fails_and_names_the_rows_that_flipped(provider, cli):
    wrong_on(provider, before=[0, 20], after=[*range(1, 10), 20])
    result = cli(*CHECK)
    assert result.code == 1
    assert "after.yaml is worse than before.yaml: it broke 9 of 21 rows and fixed 1" in result.err
    assert "McNemar's exact test, two-sided, at the 0.05 level" in result.err
    assert "t.csv, row 3\n" in result.out and "and 4 more" in result.out
    [pair] = json.loads(Path("eval-report/report.json").read_text())["pairs"]
    assert (pair["before"], pair["after"], pair["p"]) == (0, 1, 2 * 11 / 2**10)
    assert pair["fixed"] == ["t.csv, row 2"]
    assert pair["broken"] == [f"t.csv, row {row}" for row in range(3, 12)]
    assert "1 fixed, 9 broken" in Path("eval-report/report.html").read_text()
    assert cli(*BOTH).code == 0
    assert cli("eval", "--rebuild", "--fail-if-worse").code == 1


@pytest.mark.parametrize(("before", "after"), [([], range(0, 21, 5)), (range(12), [])])
def test_a_gain_or_a_loss_within_chance_passes(provider, cli, before, after):
    wrong_on(provider, before=before, after=after)
    result = cli(*CHECK)
    assert result.code == 0 and "No later prompt is significantly worse" in result.err


@pytest.mark.parametrize(("rows", "broken"), [(1, 1), (5, 5), (6, 5), (10, 3)])
def test_a_large_loss_on_too_few_rows_never_passes(provider, cli, rows, broken):
    wrong_on(provider, before=[], after=range(broken))
    write_csv(Path("t.csv"), ROWS[:rows])
    result = cli(*CHECK)
    assert result.code == 1 and "too few rows to tell" in result.err


@pytest.mark.parametrize(
    ("broken", "margin", "code", "said"),
    [
        (0, 0.1, 0, "none is over 10 points worse"),
        (0, 0.02, 1, "About 75 more rows would settle it"),
        (12, 0.1, 1, "after.yaml is over 10 points worse than before.yaml"),
    ],
)
def test_a_margin_passes_only_what_is_shown_to_be_within_it(
    provider, cli, broken, margin, code, said
):
    wrong_on(provider, before=[], after=range(broken))
    result = cli(*BOTH, "--margin", margin)
    assert (result.code, said in result.err) == (code, True), result.err


def test_a_margin_compares_a_later_model_too(provider):
    wrong_on(provider, before=range(21))
    own = provider.respond
    provider.respond = lambda ask: own(ask) if ask.model in OTHER else TICKETS[ask.question]
    with pytest.raises(InductLearnError, match="give two of either"):
        evaluate(ROWS, prompts=["before.yaml"], model=MODEL, margin=0.1)
    assert not provider.requests
    with pytest.raises(InductLearnError, match=f"{OTHER} is over 10 points worse than {MODEL}"):
        evaluate(ROWS, prompts=["before.yaml"], models=[MODEL, OTHER], margin=0.1)


@pytest.mark.parametrize("count", [1, 20])
def test_corrections_that_contradict_the_test_are_named_and_fail(provider, cli, count):
    wrong_on(provider, before=[], after=[])
    wrong = [
        Example(text, TEAMS[TEAMS.index(team) - 1], corrected=True) for text, team in ROWS[:count]
    ]
    save("after", examples=wrong, bank={"nearest": 0})
    result = cli(*CHECK)
    assert result.code == 1
    assert "after.yaml holds other answers than the test for t.csv, row 2" in result.err
    after = json.loads(Path("eval-report/report.json").read_text())["results"][1]
    assert (after["correct"], after["wrong"]) == (21 - count, count)


@pytest.mark.parametrize("withheld", ["-1", "?"])
@pytest.mark.parametrize("answers", ["01", range(100, 109)])
def test_a_test_set_whose_answers_are_withheld_is_not_paid_for(provider, withheld, answers):
    examples = [(f"Case {n}", str(answers[n % len(answers)])) for n in range(9)]
    with pytest.raises(InductLearnError, match="If they were withheld"):
        evaluate(examples, TASK, test=[(text, withheld) for text in TEXTS], model=MODEL)
    assert not provider.requests


def test_a_prompt_remembers_the_column_of_its_answers(provider, cli):
    provider.respond = Scripted(TICKETS)
    for name, rows in ("train.csv", ROWS[::2]), ("test.csv", ROWS[1::2]):
        write_csv(Path(name), [(*row, "Al") for row in rows], ("text", "decision", "who"))
    columns = ("--input-column", "text", "--output-column", "decision", "--model", MODEL)
    assert cli("learn", "train.csv", "--task", TASK, "--method", "few-shot", *columns).code == 0
    result = cli("eval", "test.csv", "--prompt", "prompt.yaml", "--model", MODEL, "--json")
    assert json.loads(result.out)["results"][0]["correct"] == 10


@pytest.mark.parametrize("more", [("--baseline", "after.yaml"), ("--method", "zero-shot")])
def test_the_first_prompt_is_the_standard_whatever_the_baseline(provider, cli, more):
    wrong_on(provider, before=[], after=range(21))
    own = provider.respond
    provider.respond = lambda ask: own(ask) if "Be " in ask.text else "billing"
    result = cli(*CHECK, "--task", TASK, *more)
    assert result.code == 1 and "after.yaml is worse than before.yaml" in result.err


def test_every_two_results_are_paired_and_python_raises_after_the_report(provider):
    wrong_on(provider, before=[0], middle=[1], after=range(1, 12))
    prompts = ["before.yaml", "middle.yaml", "after.yaml"]
    with pytest.raises(InductLearnError, match=r"^after.yaml is worse than before.yaml"):
        evaluate(ROWS, prompts=prompts, model=MODEL, fail_if_worse=True)
    assert Path("eval-report/report.html").exists()
    pairs = evaluate(ROWS, prompts=prompts, model=MODEL).pairs
    flipped = [(pair.before, pair.after, len(pair.fixed), len(pair.broken)) for pair in pairs]
    assert flipped == [(0, 1, 1, 1), (0, 2, 1, 11), (1, 2, 0, 10)]


def test_a_loss_on_one_of_two_models_fails(provider, cli):
    wrong_on(provider, before=[], after=range(21))
    own = provider.respond
    provider.respond = lambda ask: own(ask) if ask.model in OTHER else TICKETS[ask.question]
    result = cli(*CHECK, "--model", OTHER)
    assert result.code == 1 and f"Error: after.yaml, {OTHER} is worse" in result.err


def test_failed_calls_never_pass_for_no_worse(provider, cli):
    wrong_on(provider, before=[], after=[])
    own = provider.respond
    provider.respond = lambda ask: (
        Response("no", status=400) if "Be after" in ask.text and "20." in ask.last else own(ask)
    )
    assert cli(*CHECK).code == 1
    with pytest.raises(InductLearnError, match="1 of the calls failed"):
        evaluate(ROWS, prompts=["before.yaml", "after.yaml"], model=MODEL, fail_if_worse=True)


def test_an_unfinished_run_never_passes_on_the_results_before_it(provider, cli):
    wrong_on(provider, before=[], after=[])
    assert cli(*CHECK).code == cli("eval", "--rebuild", "--fail-if-worse").code == 0
    save("after", rules=["Think again."])
    assert cli(*CHECK, "--max-calls", 3).code == 1
    stale = cli("eval", "--rebuild", "--fail-if-worse")
    assert stale.code == 1 and "did not finish" in stale.err


@pytest.mark.parametrize("prompts", [(), ("--prompt", "a.yaml"), ("--prompt", "a.yaml") * 2])
def test_fewer_than_two_prompts_are_refused_before_anything_is_read(provider, cli, prompts):
    result = cli("eval", "missing.csv", *prompts, "--fail-if-worse")
    assert result.code == 1 and "give --prompt at least two different files" in result.err
    assert not provider.requests


def test_items_that_share_a_text_are_told_apart_by_their_images(provider, cli):
    rows = [("Which team?", f"{shade}.png", "billing") for shade in (0, 99)]
    for shade in (0, 99):
        PIL.Image.new("L", (8, 8), shade).save(f"{shade}.png")
    for name, own in ("t.csv", rows[:1]), ("test.csv", rows):
        write_csv(Path(name), own, ("input", "scan", "output"))
    options = ("--test", "test.csv", "--image-column", "scan", "--method", "few-shot")
    provider.respond = lambda request: "billing"
    result = cli(*EVAL, *options, "--json")
    assert (
        json.loads(result.out)["results"][0]["correct"] == 1 and "(test.csv, row 2)" in result.err
    )
    assert "[image]" in Path("out/report.html").read_text()


def test_neither_prompt_is_tested_on_what_either_bank_holds(cli):
    save("before", examples=[Example(*row) for row in ROWS[:9]])
    save("after", examples=[Example(*row) for row in ROWS[6:17]])
    result = cli(*CHECK)
    rows = map(json.loads, Path("eval-report/predictions.jsonl").read_text().splitlines())
    assert [row["input"] for row in rows] == TEXTS[17:] * 2
    assert result.code == 0
