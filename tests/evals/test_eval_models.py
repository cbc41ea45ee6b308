"""Two models in one evaluation are compared with each other."""

import json
from pathlib import Path

from eval_support import EVAL, OTHER, ROWS, TICKETS, another, base_install  # noqa: F401
from scripted import MODEL, TASK, Scripted

from induct_learn import Report, evaluate


def only_the_first_model_knows(provider):
    knowing = Scripted(TICKETS)
    provider.respond = Scripted(
        TICKETS, answer=lambda r: knowing.answer(r, another(r) if r.model in OTHER else None)
    )


def test_one_method_on_two_models_gives_their_paired_difference(provider, cli):
    only_the_first_model_knows(provider)
    result = cli(*EVAL, "--model", OTHER, "--method", "few-shot")
    assert result.code == 0, result.err
    report = json.loads(Path("out/report.json").read_text())
    first, second = (scored["against_first_model"] for scored in report["results"])
    assert first is None
    assert (second["baseline"], second["difference"], second["verdict"]) == (MODEL, -1, "worse")
    assert (second["items"], second["p"]) == (report["items"], 2 / 2 ** report["items"])
    interval = "{:+.1f} to {:+.1f}".format(*(100 * end for end in second["interval"]))
    for shown in result.out, Path("out/report.html").read_text():
        assert all(part in shown for part in (f"Against {MODEL}", "-100.0", interval, "worse"))
    assert Report.rebuild("out").model_dump(mode="json") == report


def test_each_result_meets_the_same_method_and_inducer_on_the_first_model(provider):
    only_the_first_model_knows(provider)
    for models in {"models": [MODEL, OTHER]}, {"models": [OTHER], "answer_models": [MODEL, OTHER]}:
        report = evaluate(ROWS, TASK, output="out", methods=["zero-shot", "induct"], **models)
        gaps = [result.against_first_model for result in report.results]
        assert [gap and gap.difference for gap in gaps] == [None, None, -1, -1]
