"""Running an example exactly as a page of the manual prints it."""

import runpy
from pathlib import Path

from scripted import MODEL

from induct_learn.core.files.examples import read_examples

ROOT = Path(__file__).parents[2]
TICKETS = {one.input: one.output for one in read_examples(ROOT / "examples/tickets.csv")}


def run_example(path, page, monkeypatch, capsys, model=MODEL):
    """The lines that the example prints."""
    manual = (ROOT / "docs" / page).read_text()
    if f"(../{path})" not in manual:  # a page may only link to it
        assert f"python {path}" in manual
        assert (ROOT / path).read_text().split('"""\n\n', 1)[1] in manual
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("INDUCT_LEARN_MODEL", model)
    runpy.run_path(path)
    return capsys.readouterr().out.splitlines()
