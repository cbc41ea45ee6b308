import pytest

from induct_learn.cli.flags import with_flags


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
