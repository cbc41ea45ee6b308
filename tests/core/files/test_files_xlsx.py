"""Workbooks read as the spreadsheet shows them."""

from datetime import datetime, time, timedelta

import pytest
from openpyxl import Workbook, load_workbook

from induct_learn.core.errors import InductLearnError
from induct_learn.core.files.columns import Columns
from induct_learn.core.files.examples import read_examples
from induct_learn.core.files.inputs import read_inputs

TABLE = [("input", "output"), ("a", "b")]


def save(folder, **sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "t.xlsx")
    return folder / "t.xlsx"


def test_cells_read_as_shown(tmp_path):
    cells = [
        (7, "000", "007"),
        (1.1, "0.00", "1.10"),
        (2.5, "0", "3"),
        (0, "General", "0"),
        (0.1 + 0.2, "General", "0.3"),
        (0.125, "0.0%", "12.5%"),
        (1250, '"$"#,##0.00', "$1,250.00"),
        (-5, "0.00_);[Red](0.00)", "(5.00)"),
        (-5, "0;[Red]0", "-5"),
        (3, "#,##0.00\\ [$€-407]", "3.00 €"),
        (1500, "0.00E+00", "1500"),
        (True, "General", "TRUE"),
        (datetime(2026, 1, 2), "mm-dd-yy", "2026-01-02"),
        (datetime(2026, 1, 2, 9, 30), "mm-dd-yy h:mm", "2026-01-02 09:30:00"),
        (time(9, 30), "h:mm", "09:30"),
        (timedelta(hours=26), "[h]:mm:ss", "26:00:00"),
        ("one_x000D_\ntwo", "@", "one\ntwo"),
    ]
    book = Workbook()
    book.active.append(TABLE[0])
    for number, (value, number_format, _) in enumerate(cells, 2):
        book.active.append((number, value))
        book.active.cell(number, 2).number_format = number_format
    book.save(tmp_path / "t.xlsx")
    assert [e.output for e in read_examples(tmp_path / "t.xlsx")] == [c[2] for c in cells]


def test_a_title_margins_and_a_sheet_of_notes_are_passed_over(tmp_path):
    rows = [("Tickets",), (), *((None, *row) for row in TABLE)]
    [example] = read_examples(save(tmp_path, notes=[("Read me",)], data=rows))
    assert (example.input, example.output, example.origin) == ("a", "b", "t.xlsx, row 4")


def test_two_sheets_of_data_need_a_choice(tmp_path):
    path = save(tmp_path, train=TABLE, test=[TABLE[0], ("c", "d")])
    with pytest.raises(InductLearnError, match=r'sheet=\)` one of "train" or "test"'):
        read_examples(path)
    with pytest.raises(InductLearnError, match='no sheet "dev"'):
        read_examples(path, Columns(sheet="dev"))
    assert read_examples(path, Columns(sheet="Test"))[0].input == "c"


def test_a_legend_is_not_mistaken_for_the_data(tmp_path):
    tickets = [("Description", "Team"), ("Charged twice", "billing")]
    path = save(tmp_path, tickets=tickets, legend=[("Label", "Meaning"), ("billing", "Money")])
    with pytest.raises(InductLearnError, match="sheet="):
        read_examples(path)
    assert read_examples(path, Columns(("Description",), "Team"))[0].input == "Charged twice"


def test_a_formula_with_no_result_is_not_an_empty_cell(tmp_path):
    with pytest.raises(InductLearnError, match="cell B3 is a formula"):
        read_examples(save(tmp_path, data=[*TABLE, ("c", "=1+1")]))


def test_hidden_rows_are_left_out_and_counted(tmp_path, caplog):
    path = save(tmp_path, data=[*TABLE, ("secret", "=1+1"), (), ("filtered", "x"), ("c", "d")])
    book = load_workbook(path)
    for number in 3, 4, 5:
        book["data"].row_dimensions[number].hidden = True
    book.save(path)
    assert [(row.origin, row.text) for row in read_inputs(path)] == [
        ("t.xlsx, row 2", "a"),
        ("t.xlsx, row 6", "c"),
    ]
    assert caplog.text.count("Left out 2 hidden rows of t.xlsx") == 1


def test_a_damaged_workbook_is_named(tmp_path):
    path = save(tmp_path, data=TABLE)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InductLearnError, match="not a readable xlsx"):
        read_examples(path)
