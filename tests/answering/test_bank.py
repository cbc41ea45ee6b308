"""`auto` with many examples: the race, the bank, and rules."""

import asyncio
import json
from itertools import takewhile
from pathlib import Path

import pytest
from banks import NEW, RIGHT, ROWS, SMALL, TOPICS, banked, good_only_with, kind_shown, wrong
from langchain_core.embeddings import Embeddings
from langchain_core.messages import HumanMessage
from loopback import Response
from scripted import MODEL, PAIRS, TASK, Scripted, kind_of, write_csv

from induct_learn import InductLearnError, Prompt, evaluate, learn
from induct_learn.answering.index import Index
from induct_learn.graphs import as_node, as_template, as_tool, build_graph
from induct_learn.nodes import read_input
from induct_learn.nodes.select import compare
from induct_learn.nodes.select.candidates import tokens_to_pay


@pytest.mark.parametrize("replies", [{}, pytest.param(SMALL, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", ["learned", "nearest", "many"])
def test_the_kind_that_answers_best_wins_and_no_score_counts_what_it_could_see(
    provider, kind, replies
):
    provider.respond = good_only_with(kind, **replies)
    prompt = learn(ROWS.items(), TASK, model=MODEL)
    check = prompt.learned.check
    assert (check.chosen.removesuffix("-alone"), check.held_out) == (kind, True)
    assert len(provider.requests) == prompt.learned.usage.calls <= 150
    assert min(check.answered.values()) == 8 < check.items or (replies and kind == "nearest")

    # After the race, one call tries the size of `many`, or the guideline's writer reads the rest.
    scored = list(takewhile(lambda r: "<guideline>" not in r.last, provider.requests))
    scored = scored[:-1] if kind == "many" else scored
    raced = {request.last for request in scored if kind_of(request) == "answer"}
    for request in scored:
        shown = request.texts[:-1] if kind_of(request) == "answer" else request.texts
        assert not any(item in text for item in raced for text in shown)
    held = {one.input for one in (*prompt.demonstrations, *prompt.examples)}
    assert held == set(ROWS)


@pytest.mark.slow
def test_a_prompt_of_many_stays_as_raced_if_the_rest_would_not_fit(provider):
    def respond(request):
        too_long = Response("maximum context length", status=400)
        return too_long if len(request.turns) > 200 else good_only_with("many")(request)

    provider.respond = respond
    prompt = learn(ROWS.items(), TASK, model=MODEL)
    assert len(prompt.demonstrations) == 90
    assert prompt.ask("Zebra crossing?", model=MODEL).answer == "technical"


@pytest.mark.slow
def test_eval_gives_auto_half_of_a_large_file(provider, tmp_path):
    provider.respond = RIGHT
    report = evaluate(ROWS.items(), TASK, method="auto", model=MODEL, output=tmp_path)
    assert (report.items, report.results[0].accuracy) == (60, 1)


@pytest.mark.parametrize(("words", "winner"), [(250, "told"), (400, "bare")])
def test_a_tie_keeps_the_instruction_unless_dropping_it_saves_much(words, winner):
    state = {"read": 0, "candidates": {"told": {"instruction": "Do it."}, "bare": {}}}
    points = {"told": [1] * 20, "bare": [1] * 20}
    assert compare.best(points, state | {"costs": {"told": words, "bare": 100}}) == winner


@pytest.mark.parametrize(("words", "winner"), [(120, "ahead"), (400, "cheap")])
def test_a_slight_lead_is_given_up_only_for_a_real_saving(words, winner):
    right = {"ahead": [1, 1, 0] + [1] * 20, "cheap": [0, 0, 1] + [1] * 20}
    sizes = {"ahead": words, "cheap": 100}
    prompts = {name: Prompt(task=TASK, instruction="word " * size) for name, size in sizes.items()}
    costs = {name: tokens_to_pay(own) for name, own in prompts.items()}
    state = {"read": 0, "costs": costs, "candidates": {name: {} for name in sizes}}
    assert compare.best(right, state) == winner


@pytest.mark.parametrize("limit", [10, 30])
def test_a_tight_limit_still_gives_a_prompt(provider, limit):
    provider.respond = RIGHT
    prompt = learn(ROWS.items(), TASK, model=MODEL, max_calls=limit)
    assert len(provider.requests) <= limit
    assert prompt.ask("Zebra crossing?", model=MODEL).answer == "technical"


def test_every_label_gets_a_line_and_the_users_own_stays(provider):
    provider.respond = good_only_with("many", **SMALL)
    labels = {"billing": "Mine.", "shipping": "", "technical": ""}
    prompt = learn(ROWS.items(), TASK, model=MODEL, labels=labels)
    assert "- billing: Mine.\n- shipping: About shipping.\n" in prompt.messages()[0].text


def test_with_no_bank_the_file_holds_only_its_demonstrations(provider):
    provider.respond = RIGHT
    prompt = learn(ROWS.items(), TASK, model=MODEL, bank="no")
    assert (len(prompt.learned.contains), "examples" in prompt.to_dict()) == (3, False)


@pytest.mark.parametrize("method", ["few-shot", "induct-learn"])
def test_a_bank_may_be_asked_for_with_any_method(provider, method):
    prompt = learn(PAIRS, TASK, method=method, model=MODEL, bank="yes")
    prompt.ask(f"{PAIRS[-1][0]} Please.", model=MODEL)
    assert all(text in provider.requests[-1].text for text, _ in PAIRS)


@pytest.mark.parametrize("harmful", [False, True])
@pytest.mark.slow
def test_a_rule_is_kept_only_if_it_helps_on_other_items(provider, harmful):
    def answer(request):
        told, is_billing = (
            "Money is billing." in request.texts[0],
            RIGHT.truth(request) == "billing",
        )
        slips = (harmful and not is_billing) if told else is_billing
        return wrong(request) if slips else RIGHT.answer(request)

    rules = json.dumps({"Rules": ["Be kind.", "Money is billing."]})
    provider.respond = Scripted(ROWS, answer=answer, rules=rules, **SMALL)
    prompt = learn(ROWS.items(), TASK, model=MODEL, bank="no")  # or the classifier would win
    assert prompt.rules == ([] if harmful else ["Money is billing."])
    [written] = [request for request in provider.requests if kind_of(request) == "rules"]
    tried = [request.last for request in provider.requests if "Be kind." in request.texts[0]]
    assert tried and not any(item in written.text for item in tried)
    assert len(provider.requests) <= 150


def test_every_interface_sends_the_same_nearest_examples_last(provider, cli):
    provider.respond, prompt, question = RIGHT, banked(bank={"nearest": 4}), next(iter(NEW))
    prompt.save("p.yaml")
    shown = json.loads(cli("show", "p.yaml", question, "--format", "messages").out)
    assert all("courier" in turn["content"] for turn in shown[1::2])
    assert len(shown) == 10

    Prompt.load("p.yaml").ask(question, model=MODEL)
    asyncio.run(prompt.abatch([question], model=MODEL))
    as_node(prompt, model=MODEL).invoke({"messages": [HumanMessage(question)]})
    as_tool(prompt, model=MODEL).invoke({"question": question})
    given = {"prompt": prompt.to_dict(), "questions": [question]}
    asyncio.run(build_graph("auto").ainvoke(given, context={"model": MODEL}))
    assert [request.body["messages"] for request in provider.requests] == [shown] * 5
    formatted = as_template(prompt).invoke({"question": question}).to_messages()
    assert [message.text for message in formatted] == [turn["content"] for turn in shown]


def test_eval_leaves_out_the_banks_own_examples(provider, tmp_path):
    provider.respond = RIGHT
    banked().save(tmp_path / "p.yaml")
    report = evaluate(
        (ROWS | NEW).items(), prompts=[tmp_path / "p.yaml"], model=MODEL, output=tmp_path
    )
    assert report.items == 2


class ByTopic(Embeddings):
    def embed_documents(self, texts):
        return [[float("Zebra" in text or "login" in text), 0.01] for text in texts]

    embed_query = None


def test_ones_own_embeddings_are_used_and_a_file_never_chooses_a_host(provider, monkeypatch):
    provider.respond = RIGHT
    banked(bank={"nearest": 2}).ask("Zebra crossing?", model=MODEL, embeddings=ByTopic())
    assert provider.requests[0].text.count("login") == 2
    monkeypatch.delenv("INDUCT_LEARN_EMBEDDINGS")
    with pytest.raises(InductLearnError, match="no embeddings are named"):
        banked(bank={"embeddings": "openai:text-embedding-3-small"}).ask("Hello", model=MODEL)
    assert len(provider.requests) == 1


def test_named_embeddings_go_through_their_client_and_the_examples_only_once(
    provider, monkeypatch, tmp_path
):
    def respond(request):
        if not request.path.endswith("/embeddings"):
            return RIGHT(request)
        vectors = ByTopic().embed_documents(request.body["input"])
        data = [{"index": at, "embedding": vector} for at, vector in enumerate(vectors)]
        embedded.extend(request.body["input"])
        return Response(body={"data": data})

    embedded, provider.respond = [], respond
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for question in NEW:
        banked().ask(question, model=MODEL, embeddings="openai:text-embedding-3-small")
    for _ in range(2):
        banked().batch(list(NEW), model=MODEL, embeddings="openai:text-embedding-3-small")
    assert embedded == [*ROWS, *TOPICS, *NEW, *NEW]


def test_too_many_examples_are_thinned_with_a_message(provider, monkeypatch, caplog):
    monkeypatch.setattr(read_input, "MOST_EXAMPLES", 30)
    prompt = learn(ROWS.items(), TASK, method="zero-shot", bank="yes")
    assert (len(prompt.examples), len({one.answer for one in prompt.examples})) == (30, 3)
    assert "at most 30 examples" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("examples", "question"),
    [
        (["I want my money back", "The parcel is late"], "Please refund me"),
        (
            ["Ich möchte mein Geld zurück", "Das Paket ist verspätet"],
            "Bitte erstatten Sie den Betrag",
        ),
    ],
)
def test_the_default_embeddings_find_a_paraphrase(provider, monkeypatch, examples, question):
    monkeypatch.delenv("INDUCT_LEARN_EMBEDDINGS")
    provider.respond = lambda request: "a"
    prompt = learn(zip(examples, "ab", strict=True), TASK, method="zero-shot", bank="yes")
    prompt.ask(question, model=MODEL)
    assert provider.requests[0].texts[-3] == examples[0]
    assert ("multilingual" in prompt.bank.embeddings) == ("Geld" in examples[0])


def test_a_rare_label_is_shared_between_learning_and_testing(provider, tmp_path):
    rows = {f"note {n:03}.": "spam" if n % 5 == 0 else "ham" for n in range(100)}
    provider.respond = Scripted(rows, answer="ham")
    report = evaluate(rows.items(), TASK, method="auto", bank="no", model=MODEL, output=tmp_path)
    assert report.results[0].accuracy == pytest.approx(0.8)


@pytest.mark.slow
def test_an_outage_in_the_race_is_told_and_its_replies_are_kept(provider, cli):
    write_csv(Path("in.csv"), ROWS.items())
    command = ("learn", "in.csv", "--task", TASK, "--model", MODEL)
    model = good_only_with("many")
    provider.respond = lambda r: Response(status=503) if len(provider.requests) > 43 else model(r)
    assert "cut the comparison short" in cli(*command).err
    provider.respond, provider.requests = model, []
    assert cli(*command).code == 0
    assert len(provider.requests) == Prompt.load("prompt.yaml").learned.usage.calls - 43


def test_a_description_that_quotes_an_example_is_not_kept(provider):
    said = {"meaning of billing": "As in My invoice is wrong.", "meaning of shipping": "Parcels."}
    provider.respond = good_only_with("learned", **SMALL)
    provider.respond.replies["notes"] = json.dumps(said)
    prompt = learn(ROWS.items(), TASK, model=MODEL, bank="no")
    assert prompt.answer.descriptions == {"shipping": "Parcels."}


def test_a_dry_run_sends_nothing_to_be_embedded(provider, cli):
    banked().save("p.yaml")
    write_csv(Path("in.csv"), NEW.items())
    options = ("--model", MODEL, "--embeddings", "openai:text-embedding-3-large", "--dry-run")
    for command in ("run", "p.yaml", "in.csv"), ("eval", "in.csv", "--prompt", "p.yaml"):
        assert "2 calls" in cli(*command, *options).out
    assert not provider.requests


@pytest.mark.slow
def test_an_instruction_that_fails_in_practice_is_not_put_before_many_examples(provider):
    provider.respond = good_only_with("many", **SMALL)
    assert learn(ROWS.items(), TASK, model=MODEL).instruction
    provider.respond.replies["practice"] = "No idea."
    prompt = learn(ROWS.items(), TASK, model=MODEL)
    assert (prompt.learned.check.chosen, prompt.instruction) == ("many", "")


@pytest.mark.parametrize("count", [9, 40])
def test_auto_shows_only_the_chains_that_work_their_number_out(provider, count):
    sums = {f"Add {n} and 1000.": str(n + 1000) for n in range(11, 11 + count)}
    model = Scripted(sums)

    def practice(request):
        total = int(model.truth(request))
        said = "Add them." if worked_out else f"That makes {total:,}."
        worked_out.append(total)
        return json.dumps({"reasoning": said, "answer": total})

    def answer(request):
        return Scripted.answer(model, request, None if kind_shown(request) == "learned" else "0")

    worked_out, model.replies = [], {"practice": practice, "answer": answer}
    provider.respond = model
    prompt = learn(sums.items(), "sums", model=MODEL, concurrency=1)
    assert [one.reasoning for one in prompt.demonstrations] == [f"That makes {worked_out[0]:,}."]
    assert "write out any calculation" in prompt.messages()[0].text


def test_a_rare_word_counts_for_more_than_common_ones():
    common = [
        f"could you please help me with the {thing}" for thing in ("car", "dog", "tax", "pen")
    ]
    [near] = Index([*common, "zebra"], "none").search(["could you please help zebra"])
    assert near.places[0] == 4


def test_reasoning_is_priced_as_output():
    def shown(field):
        example = {"input": "x", "reasoning": "x", "answer": "a"} | {field: "word " * 80}
        return tokens_to_pay(Prompt(task=TASK, demonstrations=[example]))

    assert shown("reasoning") - shown("input") == pytest.approx(5 * 100, abs=10)


@pytest.mark.parametrize(("behind", "stays"), [(2, True), (3, False)])
def test_two_mistakes_in_a_round_do_not_end_a_candidate_s_race_but_three_do(behind, stays):
    points = {"leader": [1] * 8, "other": [0] * behind + [1] * (8 - behind)}
    assert ("other" in compare.near_the_leader(points, compare.CLEARLY_BEHIND)) == stays


def test_a_rambling_chain_is_not_shown_while_shorter_ones_passed(provider):
    def practice(request):
        said = "Hm. " * 50 if PAIRS[0][0] in request.question else "Plain."
        return json.dumps({"reasoning": said, "answer": script.truth(request)})

    provider.respond = script = Scripted(practice=practice)
    prompt = learn(PAIRS, TASK, method="induct-learn", model=MODEL)
    assert [example.reasoning for example in prompt.demonstrations] == ["Plain."] * 3
