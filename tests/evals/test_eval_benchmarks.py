"""The papers' benchmarks: their layouts, splits, averaging and downloads."""

import json
import shutil
import tarfile
import threading
import wave
from collections import defaultdict
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from manual import ROOT
from scripted import MODEL, Scripted

from induct_learn import InductLearnError, evaluate
from induct_learn.core import errors
from induct_learn.evals import report as report_page
from induct_learn.evals.benchmarks import BENCHMARKS, load_benchmark
from induct_learn.evals.grid import Sample

SHARED = ROOT.resolve().parent / "shared" / "data"
HEARING = "google_genai:gemini-3.8-flash"

needs_data = pytest.mark.skipif(
    not SHARED.is_dir(), reason="the benchmarks are other people's data, expected in ../shared/data"
)


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(report_page, "find_spec", lambda name: None)  # charts have their own tests


def write_lines(path, rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_bbh(tests):
    """`tests` has each subtask's (input, target) pairs."""
    titles = {name: name.replace("_", " ") for name in tests}
    write_lines("data/BBH_preprocess/BBHI_filename_taskname_map.json", [titles])
    for name, pairs in tests.items():
        stem = f"data/BBH_preprocess/BBHI/{name}/{name}"
        train = [{"input": f"example {at:02}", "target": pairs[0][1]} for at in range(12)]
        write_lines(f"{stem}.train.jsonl", train)
        write_lines(f"{stem}.test.jsonl", [{"input": q, "target": a} for q, a in pairs])
        Path(f"{stem}.ori_instruction.txt").write_text("A person wrote this.")


def write_clip(name, number):
    path = Path("data", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes([number, 0]) * 800)
    return name


def write_mmar(name):
    rows = [
        {
            "audio_path": write_clip(f"./audio/{at}.wav", at),
            "question": "Who speaks?",
            "choices": ["A child", "An adult"],
            "answer": "Nobody" if at == 7 else "An adult",
            "sub-category": "Speaker Analysis" if at < 8 else "Music Theory",
        }
        for at in range(10)
    ]
    write_lines(f"data/{name}", rows if name.endswith(".jsonl") else [rows])


@pytest.fixture
def source(tmp_path, monkeypatch):
    """Serves the folder `data` in place of each benchmark's source, and lists what is fetched."""
    fetched = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *args):
            fetched.append(self.path)

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    for name in ("bbh-induct", "mmar"):
        url = f"http://127.0.0.1:{server.server_port}/data"
        monkeypatch.setitem(BENCHMARKS, name, replace(BENCHMARKS[name], url=url))
    yield fetched
    server.shutdown()
    server.server_close()


@needs_data
@pytest.mark.parametrize(
    ("name", "sizes"), [("bbh-induct", (23, 27, 5161)), ("evals-induct", (24, 28, 3683))]
)
def test_the_text_benchmarks_have_their_published_sizes(name, sizes):
    tasks = load_benchmark(name, SHARED / "Induct-Learn", Sample()).tasks
    items = sum(len(task.test) for task in tasks)
    assert (len({task.group for task in tasks}), len(tasks), items) == sizes
    for task in tasks:
        assert not any(task.instruction in item.input for item in task.examples + task.test)


@needs_data
@pytest.mark.slow
def test_replaying_recorded_replies_gives_the_published_accuracies(provider):
    lines = (SHARED / "replies/bbh_codex.jsonl").read_text(encoding="utf-8").splitlines()
    tests, replies = defaultdict(list), {}
    for row in map(json.loads, lines):
        tests[row["task"]].append((row["question"], row["expected"]))
        replies[row["question"]] = row["reply"]
    write_bbh(tests)
    # A recorded reply that was cut off before its answer is asked for again, and given again.
    provider.respond = lambda request: replies[request.texts[-3 if request.is_asked_again else -1]]
    [result] = evaluate("bbh-induct", data="data", method="zero-shot-cot", model=MODEL).results
    published = json.loads((SHARED / "replies/bbh_codex_published.json").read_text())
    ours = {task: 100 * accuracy for task, accuracy in result.by_subtask.items()}
    print(f"largest gap {max(abs(ours[task] - published[task]) for task in published):.1f}")
    assert ours == pytest.approx(published, abs=1)


def test_subtasks_are_averaged_within_tasks_and_learning_gets_the_first_nine(provider):
    write_bbh(
        {
            "deduction_three_objects": [("a", "yes")] * 3,
            "deduction_five_objects": [("b", "no")],
            "navigate": [("c", "yes")] * 2,
        }
    )
    provider.respond = Scripted(answer="yes")
    report = evaluate("bbh-induct", data="data", methods=["induct", "few-shot"], model=MODEL)
    induct = report.results[0]
    assert (induct.accuracy, induct.correct) == (0.75, 5)
    assert induct.by_task == {"deduction": 0.5, "navigate": 1}
    assert induct.against_baseline.over_tasks.ties == 2
    sent = "".join(request.text for request in provider.requests)
    assert "example 08" in sent and "example 09" not in sent
    assert "Gemini 1.5 Pro" in Path("eval-report/report.html").read_text()


def test_only_the_method_human_sees_the_human_instruction(provider):
    stem = "data/Evals-Induct_preprocess/Evals-Induct/anagrams/samples"
    for part, words in ("train", ["tca", "odg"]), ("test.200", ["tpo"]):
        chats = [
            [{"role": "system", "content": "SECRET"}, {"role": "user", "content": w}] for w in words
        ]
        write_lines(f"{stem}.{part}.jsonl", [{"input": c, "ideal": ["top", "pot"]} for c in chats])
    Path(f"{stem}.ori_instruction.txt").write_text("SECRET")
    provider.respond = Scripted(answer="Final answer: pot", practice="So.\nFinal answer: pot")
    report = evaluate("evals-induct", data="data", tasks=["anagrams"], model=MODEL)
    assert [result.accuracy for result in report.results] == [1] * 7
    assert sum("SECRET" in request.text for request in provider.requests) == 1


def test_a_sample_is_repeatable_and_grows_without_changing(cli):
    write_bbh({name: [(f"q{at}", "a") for at in range(30)] for name in ("x", "y", "z")})

    def drawn(**sample):
        return set(load_benchmark("bbh-induct", "data", Sample(["y"], **sample)).tasks[0].test)

    assert drawn(limit=5) < drawn(limit=9) != drawn(limit=9, seed=1)
    command = ("eval", "bbh-induct", "--data", "data", "--model", MODEL, "--method", "few-shot")
    out = cli(*command, "--tasks", 2, "--limit", 4, "--dry-run").out
    assert all(fact in out for fact in ("Tasks: 2", "Test items: 8", "8 calls", "$"))
    assert "Choose from: x, y, z" in cli(*command, "--tasks", "w").err


def test_a_missing_extra_is_named_before_any_call(provider, monkeypatch):
    write_bbh({"x": [("q", "a")]})
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    with pytest.raises(InductLearnError, match=r"pip install .*\[eval\]"):
        evaluate("bbh-induct", data="data", model=MODEL)
    assert not provider.requests


def test_bba_is_scored_over_all_items(provider):
    rows = [("navigate", "Yes")] * 6 + [("web_of_lies", "No")] * 4
    write_lines(
        "data/metadata.jsonl",
        [
            {"category": c, "official_answer": a, "file_name": write_clip(f"data/{at}.wav", at)}
            for at, (c, a) in enumerate(rows)
        ],
    )
    provider.respond = Scripted(answer="<final_answer>Yes</final_answer>")
    report = evaluate("bba", data="data", model=HEARING)
    assert [result.accuracy for result in report.results] == [0.75] * 4
    assert {len(request.audio) for request in provider.requests} == {1, 3, 4}


def test_audio_is_refused_before_any_call_if_one_model_cannot_hear(provider):
    write_mmar("MMAR-meta.jsonl")
    with pytest.raises(InductLearnError, match="audio"):
        evaluate("mmar", data="data", models=[HEARING, MODEL])
    assert not provider.requests


def test_mmar_answers_are_letters_and_unusable_rows_are_reported():
    write_mmar("MMAR-meta.jsonl")
    suite = load_benchmark("mmar", "data", Sample())
    [task] = suite.tasks
    assert (task.phrase, len(task.examples), len(task.test)) == ("Speaker Analysis", 3, 4)
    assert task.test[0].input.endswith("(B) An adult") and task.test[0].output == "(B)"
    assert len(suite.notes) == 3


def test_the_data_cannot_name_a_file_outside_its_folder():
    row = {"category": "c", "official_answer": "a", "file_name": write_clip("../mine.wav", 1)}
    write_lines("data/metadata.jsonl", [row] * 4)
    with pytest.raises(InductLearnError, match="outside"):
        load_benchmark("bba", "data", Sample())


def test_only_the_chosen_tasks_are_downloaded_and_only_once(source):
    write_bbh({"x": [("q", "a")], "y": [("q", "a")]})
    for _ in range(2):
        assert load_benchmark("bbh-induct", None, Sample(["x"])).tasks[0].test[0].input == "q"
    assert len(source) == 4
    shutil.rmtree("data")
    with pytest.raises(InductLearnError, match=r"Cannot download .* `data=`"):
        load_benchmark("bbh-induct", None, Sample(["y"]))


def test_a_download_that_is_cut_short_is_not_kept(source, monkeypatch):
    write_bbh({"x": [("q", "a")]})
    with monkeypatch.context() as broken:
        broken.setattr(SimpleHTTPRequestHandler, "copyfile", lambda _, file, out: out.write(b"{"))
        with pytest.raises(InductLearnError, match="Cannot download"):
            load_benchmark("bbh-induct", None, Sample())
    assert load_benchmark("bbh-induct", None, Sample()).tasks[0].test[0].input == "q"


def test_mmars_clips_are_downloaded_as_one_archive(source):
    write_mmar("MMAR-meta.json")
    with tarfile.open("data/mmar-audio.tar.gz", "w:gz") as archive:
        archive.add("data/audio", "audio")
    for _ in range(2):
        assert len(load_benchmark("mmar", None, Sample()).tasks[0].test) == 4
    assert source == ["/data/MMAR-meta.json", "/data/mmar-audio.tar.gz"]


def test_a_source_is_pinned_to_a_full_revision_or_not_downloaded():
    for benchmark in BENCHMARKS.values():
        assert benchmark.url is None or len(benchmark.url.rpartition("/")[2]) == 40
    with pytest.raises(InductLearnError, match="`data=`"):
        load_benchmark("bba", None, Sample())
