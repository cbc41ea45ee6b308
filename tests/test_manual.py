"""The manual's `sh` and `python` blocks, run as printed against the loopback provider."""

import re
import shlex

import pytest
from manual import ROOT, TICKETS
from scripted import MODEL, Scripted

from induct_learn.core.files.examples import read_examples
from induct_learn.graphs import build_graph

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The other pages' examples need a server or LangSmith, and run in those tests.
SELF_CONTAINED = [
    "README.md",
    "learning.md",
    "answers.md",
    "audio.md",
    "images.md",
    "grading.md",
    "run.md",
    "improving.md",
    "graph.md",
    "evaluation.md",
]


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.S | re.M)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.name in SELF_CONTAINED], ids=lambda page: page.name
)
def test_a_page_runs_as_printed(page, provider, cli, tmp_path, monkeypatch):
    new = (ROOT / "examples/tickets-new.csv").read_text().splitlines()[1:]
    known = TICKETS | dict(row.split(",")[1:] for row in new)
    bookings = {one.input: one.output for one in read_examples(ROOT / "examples/bookings.jsonl")}
    otherwise = {"audio.md": "music", "answers.md": next(iter(bookings.values()))}
    otherwise["images.md"] = '{"shop": "Juno Grocer", "total": "41.26", "payment": "card"}'
    provider.respond = Scripted(known | bookings | {"": otherwise.get(page.name, "billing")})
    monkeypatch.setenv("INDUCT_LEARN_MODEL", MODEL)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    cli("learn", "examples/tickets.csv", "--task", "routing", "-o", "routing.yaml")
    ran, names = 0, {}
    for language, text in blocks(page):
        if language == "python":
            exec(text, names)
            ran += 1
        for line in text.replace("\\\n", "").splitlines():
            if language == "sh" and line.startswith("induct-learn "):
                result = cli(*shlex.split(line, comments=True)[1:])
                assert result.code == 0, f"{line}\n{result.err}"
                ran += 1
    assert ran


def test_the_drawn_stages_are_the_code_s():
    manual = (ROOT / "docs/graph.md").read_text()
    for name, stage in build_graph("auto").get_subgraphs():
        drawn = re.search(rf"subgraph {name}\n(.*?) end\n", manual, re.S)[1]
        edges = {(one.source, one.target) for one in stage.get_graph().edges}
        inner = {edge for edge in edges if not {"__start__", "__end__"} & set(edge)}
        assert set(re.findall(r"(\w+) -.*> (\w+)", drawn)) == inner


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in titles
            ]
