"""`learn` loses nothing that was paid for or typed, and calls no failure a success."""

import asyncio
import json
import subprocess
import threading
from pathlib import Path

import pytest
from commands import COMMAND, LEARN, wrong
from loopback import Response
from scripted import INSTRUCTION, MODEL, PAIRS, TASK, Scripted, write_csv

from induct_learn import Prompt, alearn, learn

OUT = Path("routing.yaml")


@pytest.fixture(autouse=True)
def tickets(cli):
    write_csv(Path("tickets.csv"))


def test_after_a_refused_key_only_the_missing_calls_are_made(provider, cli):
    provider.respond = lambda r: (
        Response(status=401) if len(provider.requests) >= 20 else Scripted()(r)
    )
    stopped = cli(*LEARN, "--concurrency", 1)
    assert (stopped.code, "A rerun goes on" in stopped.err) == (1, True)
    provider.respond, provider.requests = Scripted(), []
    assert (cli(*LEARN).code, len(provider.requests)) == (0, 6)
    assert Prompt.load(OUT).learned.usage.calls == 25
    assert sorted(path.name for path in Path().iterdir()) == ["routing.yaml", "tickets.csv"]


@pytest.mark.slow
def test_after_a_kill_only_the_missing_calls_are_made(provider, cli):
    reached, release = threading.Event(), threading.Event()

    def respond(request):
        if len(provider.requests) == 10:
            reached.set()
            release.wait(60)
        return Scripted()(request)

    provider.respond = respond
    with subprocess.Popen([*COMMAND, *LEARN, "--concurrency", "1"]) as process:
        assert reached.wait(60)
        process.kill()
    release.set()
    assert (cli(*LEARN).code, len(provider.requests)) == (0, 26)


def test_a_mistyped_answer_model_does_not_cost_the_learning(provider, cli):
    provider.respond = lambda r: Response(status=404) if r.model == "typo" else Scripted()(r)
    assert cli(*LEARN, "--answer-model", "openai:typo").code == 1
    assert cli(*LEARN, "--answer-model", "openai:other").code == 0
    assert sum(request.model == "gpt-6-luna" for request in provider.requests) == 10


def test_cancelling_stops_the_calls_and_a_journal_keeps_the_replies(provider):
    async def cancelled():
        work = asyncio.create_task(alearn(PAIRS, TASK, model=MODEL, concurrency=1, journal="j"))
        assert await asyncio.to_thread(reached.wait, 60)
        work.cancel()
        with pytest.raises(asyncio.CancelledError):
            await work

    def respond(request):
        if len(provider.requests) == 4:
            reached.set()
            release.wait(60)
        return Scripted()(request)

    reached, release, provider.respond = threading.Event(), threading.Event(), respond
    asyncio.run(cancelled())
    release.set()
    learn(PAIRS, TASK, model=MODEL, journal="j")
    assert len(provider.requests) == 26


@pytest.mark.parametrize("edit", [("complaint", "grievance"), ("task:", "# Mine.\ntask:")])
def test_learning_again_keeps_a_copy_of_an_edit_and_of_nothing_else(provider, cli, edit):
    for _ in range(2):
        cli(*LEARN, "--method", "induct")
    assert not list(Path().glob("*edited*"))
    for copy in ("routing.edited.yaml", "routing.edited-2.yaml"):
        OUT.write_text(edited := OUT.read_text().replace(*edit))
        assert copy in cli(*LEARN, "--method", "induct").err
        assert Path(copy).read_text() == edited


@pytest.mark.parametrize("method", ["auto", "induct-learn"])
def test_a_prompt_that_got_nothing_right_fails_and_replaces_no_other(provider, cli, method):
    cli(*LEARN, "--method", "few-shot")
    before = OUT.read_bytes()
    provider.respond = Scripted(practice=wrong, answer=wrong)
    result = cli(*LEARN, "--method", method)
    assert (result.code, "got nothing right" in result.err, OUT.read_bytes()) == (1, True, before)
    assert Prompt.load("routing.failed.yaml").learned.got_nothing_right


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_prompt_file_given_as_the_instruction_gives_its_instruction(provider, cli, encoding):
    earlier = Prompt(task="other", instruction="Name the team.", rules=["Be brief."])
    Path("earlier.yaml").write_text(json.dumps(earlier.to_dict()), encoding)
    result = cli(*LEARN, "--instruction", "earlier.yaml")
    assert Prompt.load(OUT).instruction == "Name the team.\n\nRules:\n- Be brief."
    assert "--method auto" not in result.err


@pytest.mark.parametrize(
    ("value", "masked"),
    [
        ("625100", True),
        ("415.555.0134", True),
        ("(415) 555-0134", True),
        ("+49 151 1234567", True),
        ("2024-03-01", False),
        ("01.03.2024", False),
        ("12500.50", False),
    ],
)
def test_whatever_is_masked_is_named_but_not_saved(provider, cli, value, masked):
    write_csv(Path("tickets.csv"), [*PAIRS[:8], (f"About {value} again", "billing")])
    provider.respond = Scripted(induction=f"{INSTRUCTION}\n3. Treat {value} as billing.")
    result = cli(*LEARN, "--method", "induct")
    assert (value not in OUT.read_text(), f"examples: {value}." in result.err) == (masked, masked)


@pytest.mark.parametrize(
    "example",
    [
        "Example: a double charge is billing.\n",
        "\n**Example:**\nInput: I paid twice.\nAnswer: billing\n\n",
        'Examples:\n- "I paid twice" -> billing\n',
    ],
)
@pytest.mark.parametrize("rule", ["Refunds always go to billing.", "Note: refunds go to billing."])
def test_a_rule_after_an_example_is_kept(provider, example, rule):
    provider.respond = Scripted(induction=f"{INSTRUCTION}\n{example}{rule}")
    instruction = learn(PAIRS, TASK, method="induct", model=MODEL).instruction
    assert instruction.replace("\n\n" + rule, "\n" + rule) == f"{INSTRUCTION}\n{rule}"


def test_an_instruction_in_the_json_that_was_asked_for_reads_as_sections(provider):
    provider.respond = Scripted(
        induction='{"Task Content": "Send each ticket to a team.", "Input Format": "A customer\'s '
        'message.", "Output Format": "One team name.", "Operational Steps": ["Step 1: Find the '
        'complaint.", "Example: a charge.", "Name its team."]}'
    )
    assert learn(PAIRS, TASK, method="induct", model=MODEL).instruction == INSTRUCTION
    assert provider.requests[0].schema["properties"]["Operational Steps"]["type"] == "array"
