"""Past a limit the refusal is quick, and below it memory stays flat."""

import itertools
import os
import subprocess
import sys
import tracemalloc
import zipfile

import pytest
from openpyxl import Workbook

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files import limits
from induct_learn.core.files.examples import read_examples
from induct_learn.core.files.inputs import read_inputs

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (600_000_000, 600_000_000))
from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.examples import read_examples
try:
    print(ascii(read_examples(sys.argv[1])))
except InductLearnError as error:
    print(error)
"""
MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="caps memory with RLIMIT_AS")


def read_capped(path, **variables):
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1", **variables}
    command = [sys.executable, "-c", CAPPED, path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=20, env=environment)
    assert result.returncode == 0, result.stderr
    return result.stdout


def workbook(folder, rows, prologue=""):
    Workbook().save(folder / "empty.xlsx")
    sheet = f'{prologue}<worksheet xmlns="{MAIN}"><sheetData>{rows}</sheetData></worksheet>'
    with (
        zipfile.ZipFile(folder / "empty.xlsx") as empty,
        zipfile.ZipFile(folder / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for name in empty.namelist():
            archive.writestr(name, sheet if name.endswith("sheet1.xml") else empty.read(name))
    return folder / "t.xlsx"


@linux_only
@pytest.mark.parametrize(
    ("name", "start", "piece", "times", "words"),
    [
        ("field.csv", "input,output\na,", "x", 11_000_000, "row 2 is over the limit"),
        ("quote.csv", 'input,output\n"', "x" * 99 + "\n", 110_000, "never closed"),
        ("wide.csv", "input,output\na", ",", 1_000_000, "16,384 columns"),
        ("line.jsonl", '{"input": "a"}\n"', "x", 11_000_000, "line 2 is over the limit"),
        ("deep.json", "", "[", 1_000_000, "100 levels"),
        ("long.json", "[\n", '"xxxxxxx",', 5_100_000, "JSON Lines"),
    ],
    ids=["field", "quote", "wide", "line", "deep", "long"],
)
def test_an_oversized_file_is_refused(tmp_path, name, start, piece, times, words):
    (tmp_path / name).write_text(start + piece * times)
    assert words in read_capped(tmp_path / name)


@linux_only
def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(limits.FILE.most * limits.MB + 1)
    assert "4,000 MB" in read_capped(tmp_path / "t.csv")


@linux_only
def test_a_small_workbook_that_expands_enormously_is_refused(tmp_path):
    assert "unpacks to" in read_capped(workbook(tmp_path, f"<row>{'<c/>' * 8_000_000}</row>"))
    assert "columns" in read_capped(workbook(tmp_path, f"<row>{'<c/>' * 900_000}</row>"))
    assert "empty rows" in read_capped(workbook(tmp_path, '<row r="2000000000"/>'))
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    prologue = f'<!DOCTYPE worksheet [<!ENTITY e0 "ha">{entities}]>'
    assert "not a readable" in read_capped(workbook(tmp_path, "&e10;", prologue))


@linux_only
def test_the_locale_changes_nothing(tmp_path):
    (tmp_path / "t.csv").write_bytes("input,output\ncafé,中\n".encode())
    shown = read_capped(tmp_path / "t.csv", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert r"input='caf\xe9', output='\u4e2d'" in shown


def test_too_many_examples_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "EXAMPLES", limits.EXAMPLES._replace(most=100))
    with pytest.raises(InductLearnError, match="Use a sample"):
        read_examples(itertools.repeat(("a", "b")))


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [("t.csv", "id,text\n", "1,{}\n"), ("t.jsonl", "", '{{"text": "{}"}}\n')],
)
def test_inputs_are_not_held_in_memory(tmp_path, name, header, row):
    (tmp_path / name).write_text(header + row.format("word " * 400) * 2000)
    rows = read_inputs(tmp_path / name)
    next(rows)
    tracemalloc.start()
    count = sum(1 for _ in rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 1999
    assert peak < 500_000
