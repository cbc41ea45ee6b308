"""The report's page, as text and in a real browser."""

import json
import shutil

import pytest
from scripted import MODEL, Scripted

from induct_learn import Prompt, evaluate

MARKUP = '"></details><script>document.title="ran"</script><img src=x onerror="alert(1)">$^$ 票'
ROWS = {f"{MARKUP} ticket {at:02}.": ("billing", "shipping")[at % 2] for at in range(13)}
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
        models=[MODEL, "openai:gpt-6.3-astra"],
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


@pytest.mark.slow
def test_the_page_works_offline_in_a_browser(page_file):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page, requests, problems = browser.new_page(offline=True), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.goto(page_file.as_uri())
        assert page.inner_text("h1") == MARKUP and page.title() != "ran"
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")

        shown = page.locator("#mistakes details:visible")
        assert shown.count() == 12
        page.select_option("#mistakes [name=cells]", "0")
        assert shown.count() == 2
        page.fill("#mistakes input", "ticket 11")
        shown.locator("summary").click()
        assert f"{MARKUP} ticket 11." in shown.locator("dl").inner_text()

        page.set_viewport_size({"width": 400, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        assert [url for url in requests if not url.startswith("data:")] == [page_file.as_uri()]
        assert not problems
