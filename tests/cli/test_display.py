import pytest

from induct_learn.cli import display
from induct_learn.cli.display import with_flags
from induct_learn.core.usage import Budget, Usage


@pytest.mark.parametrize(
    ("setting", "flag"),
    [
        ("`max_calls=`", "--max-calls"),
        ("`k=`", "-k"),
        ("`output=`", "-o"),
        ("`overwrite=True`", "--overwrite"),
        ('`method="few-shot"`', "--method few-shot"),
        ('`task="ticket routing"`', '--task "ticket routing"'),
        ('`Columns(output="")`', '--output-column ""'),
        ('`Columns(encoding="cp1252")`', "--encoding cp1252"),
        ("the field `instruction`", "the field `instruction`"),
    ],
)
def test_the_command_line_spells_a_setting_as_its_flag(setting, flag):
    assert with_flags(f"Change {setting}.") == f"Change {flag}."


def test_the_time_left_leaves_out_the_loading_of_the_model(monkeypatch, capsys):
    clock, budget = [0.0], Budget()
    monkeypatch.setattr(display, "monotonic", lambda: clock[0])
    with display.row_progress(132, budget) as advance:
        for second in range(100, 112):
            clock[0], budget.spent = second, budget.spent + Usage(calls=1)
            advance(None)
    assert capsys.readouterr().err.startswith("12/132 rows, 1.0/s, 0:02:00 left")
