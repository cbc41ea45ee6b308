"""Judging free text by the user's own criteria."""

import json
from pathlib import Path

import pytest
from scripted import MODEL, Scripted, kind_of, write_csv

from induct_learn import Prompt, evaluate

OTHER = "openai:gpt-6.3-astra"
NOTES = {"The lift is stuck again": "Lift stuck", "No hot water since Monday": "No hot water"}
LENIENT, STRICT = "Names the fault. $5 {words} at most.", "Repeats the reference."
EVAL = ("eval", "t.csv", "--model", MODEL, "--prompt", "a.yaml", "--json")


@pytest.fixture(autouse=True)
def summaries(provider, cli):
    provider.respond = Scripted(
        NOTES, answer="Something broke", judge=lambda ask: "yes" if LENIENT in ask.last else "no"
    )
    write_csv(Path("t.csv"), NOTES.items())


def save(name, criteria=None):
    Prompt(task="summaries", instruction=f"As {name}.", judge_criteria=criteria).save(name)


def judges(provider):
    return [request.model for request in provider.requests if kind_of(request) == "judge"]


def scores(result):
    return [scored["correct"] for scored in json.loads(result.out)["results"]]


def test_a_prompt_is_judged_by_its_own_criteria_until_the_user_gives_others(provider, cli):
    save("a.yaml", LENIENT)
    result = cli(*EVAL)
    assert scores(result) == [2] and f'{MODEL} judged every result by: "{LENIENT}"' in result.err
    assert scores(cli(*EVAL, "--judge-criteria", STRICT)) == [0]
    assert scores(cli(*EVAL)) == [2]
    # Two answers, paid for once, and judged once by each of the criteria.
    assert (len(provider.requests), judges(provider)) == (6, ["gpt-6-luna"] * 4)
    assert not any(
        LENIENT in request.text for request in provider.requests if kind_of(request) == "answer"
    )


def test_the_first_model_judges_every_model_unless_a_judge_is_named(provider):
    save("a.yaml")
    options = {"prompts": ["a.yaml"], "models": [OTHER, MODEL], "judge_criteria": LENIENT}
    assert [result.correct for result in evaluate("t.csv", **options).results] == [2, 2]
    assert judges(provider) == ["gpt-6.3-astra"] * 2
    evaluate("t.csv", judge=MODEL, **options)
    assert judges(provider)[2:] == ["gpt-6-luna"] * 2


def test_two_prompts_meet_the_same_criteria_or_are_refused(provider, cli):
    both = (*EVAL, "--prompt", "b.yaml")
    save("a.yaml", STRICT)
    save("b.yaml", LENIENT)
    refused = cli(*both)
    assert (refused.code, provider.requests) == (1, [])
    assert "a.yaml and b.yaml have different" in refused.err and "--judge-criteria" in refused.err
    assert scores(cli(*both, "--judge-criteria", STRICT)) == [0, 0]
    save("a.yaml")
    assert scores(cli(*both)) == [2, 2]


def test_a_prompts_criteria_are_for_that_prompt_alone(cli):
    for criteria, right in (LENIENT, 2), (None, 0):
        save("a.yaml", criteria)
        assert scores(cli(*EVAL)) == [right]
