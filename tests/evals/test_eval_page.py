"""The report's page, as text and in a real browser."""

import base64
import json
import re
import shutil
from itertools import pairwise
from pathlib import Path

import pytest
from loopback import Response
from scripted import MODEL, Scripted, write_csv

from induct_learn import Prompt, evaluate
from induct_learn.evals import report as report_page
from induct_learn.evals.report import Report
from induct_learn.evals.results import EvalRun

MARKUP = '"></details><script>document.title="ran"</script><img src=x onerror="alert(1)">$^$ 票'
ROWS = {f"{MARKUP} ticket {at:02}.": ("billing", "shipping")[at % 2] for at in range(13)}
OTHER = "openai:gpt-6.3-astra"
FAILS = Response("the request is too odd", status=400)
# Each input's expected answer, and then what old.yaml and new.yaml answer.
TICKETS = {
    "My parcel is late": ("a&b #1", "a&b #1", "a&b #1"),
    "The parcel went to the wrong Straße": ("a&b #1", "card", "a&b #1"),
    "Where is my refund?": ("card", "card", "a&b #1"),
    "My card was declined": ("card", "card fee", "card fee"),
    "Why the fee?": ("card fee", "card", "?"),
    "Nothing works": ("card", "card", FAILS),
}
LABELS = {"type": "label", "labels": ["a&b #1", "card", "card fee"]}
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def page_file(provider, tmp_path):
    provider.respond = Scripted(ROWS, answer=f"{MARKUP}\nFinal answer: billing")
    evaluate(
        ROWS.items(),
        MARKUP,
        output=tmp_path,
        methods=["few-shot", "induct"],
        models=[MODEL, OTHER],
        meta_prompts={MARKUP: "Be brief."},
    )
    return tmp_path / "report.html"


def test_labels_fields_and_flipped_rows_stay_text(provider, tmp_path):
    label, prompts = f"{MARKUP} label", [tmp_path / "<i>a.yaml", tmp_path / "<i>b.yaml"]
    rows = {f"{MARKUP} parcel {at}": label for at in range(9)} | {f"{MARKUP} parcel": "<i>other"}
    fields = {text: json.dumps({MARKUP: answer}) for text, answer in rows.items()}
    for truth, answer, sections in (
        (rows, {"type": "label", "labels": [label, "<i>other"]}, ("flips", "detail", "disputes")),
        (fields, {"type": "json"}, ("flips", "detail")),
    ):
        usual = Scripted(dict.fromkeys(truth, next(iter(truth.values()))))
        provider.respond = lambda ask, usual=usual: "?" if "<i>a" in ask.text else usual(ask)
        for path in prompts:
            Prompt(task="sorting", instruction=path.name, answer=answer).save(path)
        evaluate(truth.items(), prompts=prompts, model=MODEL, output=tmp_path / "out")
        html = (tmp_path / "out/report.html").read_text(encoding="utf-8")
        assert all(f'<section id="{name}"' in html for name in sections)
        assert html.count("<script") == 1 and "<img src=x" not in html and "<i>" not in html


def test_the_page_holds_its_charts_and_no_markup_of_the_users(page_file):
    html = page_file.read_text(encoding="utf-8")
    assert html.count("<script") == 1
    assert html.count("<img") == html.count('<img src="data:image/svg+xml') == 2
    assert "http://" not in html and "https://" not in html


@pytest.fixture
def compare(provider, tmp_path, monkeypatch):
    """Evaluates old.yaml and new.yaml, which answer as a table says, and gives the page's file."""
    monkeypatch.chdir(tmp_path)

    def run(table=TICKETS, answer=LABELS, **options):
        def respond(request):
            _, old, new = table[request.question]
            return new if "Be new." in request.text else old

        provider.respond = respond
        for name in "old", "new":
            Prompt(task="sorting", instruction=f"Be {name}.", answer=answer).save(f"{name}.yaml")
        write_csv(Path("t.csv"), [(text, row[0]) for text, row in table.items()])
        options = {"models": [MODEL], "output": "out"} | options
        evaluate("t.csv", prompts=["old.yaml", "new.yaml"], **options)
        return tmp_path / "out/report.html"

    return run


def chart_texts(html):
    svg = base64.b64decode(re.search('base64,(.*?)" alt="Accuracy against cost', html)[1]).decode()
    return [text.strip() for text in re.findall(">([^<]*)</text>", svg)]


def held_rows(file):
    return json.loads(re.search('id="data" hidden>(.*?)</div>', file.read_text("utf-8"))[1])


def repeat_rows(times):
    """Makes the saved evaluation larger, with no call. Each input ends in its number."""
    saved = EvalRun.read(Path("out"))
    rows = [
        row.model_copy(update={"item": at, "input": f"{row.input} #{at}."})
        for own in saved.by_cell.values()
        for at, row in enumerate(own * times)
    ]
    saved.model_copy(update={"rows": rows}).write(Path("out"))
    return Report.rebuild("out")


def test_two_priced_models_with_failed_rows(compare):
    html = compare(models=[MODEL, OTHER]).read_text("utf-8")
    results = json.loads(Path("out/report.json").read_text())["results"]
    assert [result["failed"] for result in results] == [0, 1, 0, 1]
    costs = {result["per_100_answers"]["cost"] for result in results}
    assert len(costs) > 1 and all(f"${cost:.4f}" in html for cost in costs)
    assert {"US dollars per 100 answers", MODEL, OTHER} <= set(chart_texts(html))
    assert "Some calls failed" in html and "the request is too odd" in html


def test_a_method_whose_every_call_failed_does_not_look_free(compare):
    html = compare({"Hello": ("card", "card", FAILS)}).read_text("utf-8")
    assert "every call failed" in html
    texts = chart_texts(html)
    assert {"US dollars per 100 answers", "old.yaml"} <= set(texts) and "new.yaml" not in texts


@pytest.mark.slow
def test_a_charts_gridlines_are_named_exactly(compare):
    file = compare({"a": ("card",) * 3, "b": ("card",) * 3, "c": ("card", "card fee", "card fee")})
    repeat_rows(35)
    texts = chart_texts(file.read_text("utf-8"))
    ticks = [float(text[:-1]) for text in texts if text.endswith("%")]
    assert {high - low for low, high in pairwise(ticks)} == {2.5} and "67.5%" in texts


@pytest.mark.parametrize(("limit", "most"), [("MOST_ROWS", 5), ("MOST_CHARACTERS", 400)])
def test_a_page_that_cannot_hold_every_row_keeps_mistakes_and_says_so(
    compare, no_charts, monkeypatch, limit, most
):
    monkeypatch.setattr(report_page, limit, most)
    file = compare()
    inputs = [row[2] for row in held_rows(file)]
    assert inputs and inputs == [text for text in list(TICKETS)[1:] if text in inputs]
    assert f"holds {len(inputs)} of the 6 rows" in file.read_text("utf-8")


def test_help_starts_with_the_options_that_most_people_need(cli):
    sections = {
        text.split(":")[0]: re.findall(r"^  (-[\w-]+)", text, re.M)
        for text in cli("eval", "--help").out.split("\n\n")
    }
    first = next(flags for flags in sections.values() if flags)
    assert {"--task", "--test", "--method", "--prompt", "--model"} <= set(first)
    assert len(first) <= 10
    assert sections["Checks for CI"] == ["--fail-under", "--fail-if-worse", "--margin"]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """An offline tab, in which no script may fail and nothing may be fetched."""
    tab, requests, problems = browser.new_page(offline=True), [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("pageerror", lambda error: problems.append(error))
    tab.on("console", lambda message: problems.append(message.text))
    yield tab
    tab.close()
    assert all(re.match(r"data:|file:.*/report\.html", url) for url in requests)
    assert not problems


@pytest.fixture
def no_charts(monkeypatch):
    """Drawing takes longer than all else."""
    monkeypatch.setattr(report_page, "find_spec", lambda name: None)


def listed(page):
    """The rows in view, by their places in TICKETS."""
    return [list(TICKETS).index(text) for text in page.locator("#rows .input").all_inner_texts()]


def follow(page, row, link):
    page.locator("tr:visible", has_text=re.compile(row)).first.get_by_text(link, exact=True).click()


@pytest.mark.slow
def test_the_users_markup_stays_text_in_a_browser(page_file, page):
    page.goto(page_file.as_uri())
    assert page.inner_text("h1") == MARKUP and page.title() != "ran"
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    page.fill("[name=search]", "11. ticket")
    page.click("#rows summary")
    page.wait_for_selector("#rows dl")
    assert page.inner_text("#rows .input") == f"{MARKUP} ticket 11."
    assert page.locator("#rows img, #rows script").count() == 0
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.slow
def test_each_row_is_listed_once_and_found_by_its_own_words(compare, page, no_charts):
    page.goto(compare().as_uri())
    assert listed(page) == [0, 1, 2, 3, 4, 5]
    cells = page.locator("#rows .answers").nth(1).locator("> *").all_inner_texts()
    assert cells == ["Expected\na&b #1", "old.yaml\nwrong card", "new.yaml\ncorrect a&b #1"]
    for words, rows in {
        "parcel": [0, 1],
        "  LATE parcel ": [0],
        "wrong": [1],
        "straße": [1],
        "declined fee": [3],
        "row 4": [2],
        "t.csv, row 4": [2],
        **{word: [] for word in ("correct", "expected", "yaml", "csv", "odd", ".*")},
    }.items():
        page.fill("[name=search]", words)
        assert listed(page) == rows, words
    page.fill("[name=search]", "too odd")
    page.check("[name=reasoning]")
    assert listed(page) == [5]

    page.click("#clear")
    for show, rows in {"mistakes": [1, 2, 3, 4, 5], "correct": [0], "wrong": [1, 2, 3, 4]}.items():
        page.select_option("[name=show]", show)
        assert listed(page) == rows
    page.select_option("[name=method]", label="old.yaml")
    assert listed(page) == [1, 3, 4]


@pytest.mark.slow
def test_links_lead_to_as_many_rows_as_they_count_and_back_restores_the_filter(
    compare, page, no_charts
):
    file = compare()
    page.goto(file.as_uri())
    page.click(".panel:not([open]) summary")
    counts = page.locator("td a").filter(has_text=re.compile(r"^\d+$")).all()
    assert len(counts) > 15
    for link in counts:
        link.dispatch_event("click")
        assert len(listed(page)) == int(link.inner_text()), link.get_attribute("href")
    follow(page, "yaml →", "Show fixed")
    assert listed(page) == [1]
    follow(page, "yaml →", "Show broken")
    assert listed(page) == [2]  # and not the row that failed
    page.locator("#detail th a", has_text="a&b #1").first.click()
    assert listed(page) == [1] and "the label a&b #1 was missed" in page.inner_text("output")
    assert page.locator("#rows h2").bounding_box()["y"] < 200

    page.go_back()
    assert listed(page) == [2]
    page.click("#clear")
    page.fill("[name=search]", "parcel")
    page.select_option("[name=show]", "wrong")
    page.goto("about:blank")
    for come_back in page.go_back, page.reload:
        come_back()
        assert (listed(page), page.input_value("[name=search]")) == ([1], "parcel")


@pytest.mark.slow
def test_a_wrong_json_answer_shows_the_fields_that_differ(compare, page, no_charts):
    same = {"note": "the same first thirty characters"}
    wanted = same | {"to": {"city": "Oslo"}, "lines": [{"n": 0}, {"n": 2}]}
    given = same | {"to": {"city": "Lima"}, "lines": [{"n": 2}], "gift": False}
    table = {
        "My parcel is late": [json.dumps(wanted)] * 3,
        "Where is my refund?": [json.dumps(value) for value in (wanted, given, wanted)],
    }
    schema = {"type": "object", "properties": {name: {} for name in given}}
    page.goto(compare(table, {"type": "json", "schema": schema}).as_uri())
    page.click(".panel:not([open]) summary")
    follow(page, "to.city.*50", "to.city")
    assert listed(page) == [2]
    assert page.locator("#rows .field").all_inner_texts() == [
        "to.city: Lima, expected Oslo",
        "lines[].n: (empty), expected 0",
        "gift: false, expected (empty)",
    ]
    page.click("#rows summary")
    page.wait_for_selector(".fields")
    assert [line.split("\t") for line in page.locator(".differs").all_inner_texts()] == [
        ["to.city", "Oslo", "Lima", "wrong"],
        ["lines[].n", "0", "", "missed"],
        ["gift", "", "false", "added"],
    ]


@pytest.mark.slow
def test_a_phone_shows_every_verdict_and_name_and_each_colour_has_one_meaning(compare, page):
    slips = {f"I lost my PIN on day {day}": ("card", "card", "card") for day in range(9)}
    slips["I lost my PIN on day 9"] = ("card fee", "card", "card")
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(compare(TICKETS | slips, models=[MODEL, OTHER]).as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    edges = page.locator(".tag, .cards td, .answer").evaluate_all(
        "all => all.map(node => node.getBoundingClientRect().right)"
    )
    assert max(edges) <= 390
    assert (
        page.locator("#rows .answer").nth(3).inner_text().startswith(f"new.yaml, {OTHER}\ncorrect")
    )

    colours = "all => all.map(node => [node.textContent, getComputedStyle(node).color])"
    key = dict(page.locator("#rows .lead .tag").evaluate_all(colours))
    used = page.locator("#entries *, #disputes *").evaluate_all(colours)
    assert "Your label" in page.inner_text("#disputes")
    for word, colour in key.items():
        assert {text for text, own in used if own == colour} == {word}


@pytest.mark.slow
def test_10_000_rows_are_searched_paged_by_keyboard_and_printed(compare, page, no_charts):
    names = [f"label {at}" for at in range(40)]
    table = {f"case {name}": (name, name, names[at - 1]) for at, name in enumerate(names)}
    file = compare(table, {"type": "label", "labels": names})
    repeat_rows(250)
    page.goto(file.as_uri())
    assert page.inner_text("output") == "25 of 10,000 rows"
    page.press("#more", "Enter")
    assert page.inner_text(":focus .input") == "case label 25 #25."
    page.fill("[name=search]", "#9999.")
    assert page.inner_text("output") == "1 of 1 row"

    page.fill("[name=search]", "#99")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 1000})
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.inner_text("output") == "111 of 111 rows"
    assert page.locator(".panel:not([open])").count() == 0
    is_whole = "node.scrollHeight <= node.clientHeight + 1 && node.scrollWidth <= node.clientWidth"
    assert all(page.locator(".scroll, .tall").evaluate_all(f"all => all.map(node => {is_whole})"))
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.inner_text("output") == "25 of 111 rows"


@pytest.mark.slow
@pytest.mark.parametrize("release", ["format_1", "format_2"])
def test_a_folder_from_a_release_opens(release, page, tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / release / "report", tmp_path / "report")
    report = Report.rebuild(folder)
    page.goto((folder / "report.html").as_uri())
    assert page.locator("#rows .entry").count() == report.items
