"""The reports, in Chromium."""

# ruff: noqa: F811
from pathlib import Path

from playwright.sync_api import expect

import likewise
from tests.browsing import MARKUP, browser, page  # noqa: F401
from tests.conftest import DEMO, ENCODER, NoisyLLM, read_csv, topic_rows


def test_a_report_is_offline_and_markup_stays_text(page, run):
    rows = [
        row | {"text": row["text"] + MARKUP, "label": row["label"].replace("bug", MARKUP)} for row in read_csv(DEMO)
    ]
    likewise.label(rows, encoder=ENCODER).save("out.csv")
    run("report", "out.csv", "--gold", "gold", "-o", "page.html", "--encoder", ENCODER)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path("page.html").resolve().as_uri())
    expect(page.locator("h2")).to_have_text(["Map", "Labels", "Confidence", "Calibration", "Confusion", "Least sure"])
    expect(page.locator("[aria-label=Map] circle")).to_have_count(50)
    assert MARKUP in page.inner_text("body") and page.locator("img, script").count() == 0 and len(requests) == 1


def test_a_comparisons_report_has_the_papers_plots(page, tmp_path):
    table = [{"text": text, "label": label} for text, label in topic_rows(40, ["food", "pets"])]
    methods = "lpl,lpl:tau=0.6,bids,bids:hints=false"
    likewise.compare(
        table, methods, source=topic_rows(20, ["food", "pets"], 1), llm=NoisyLLM(), encoder=ENCODER, output=tmp_path
    )
    page.goto((tmp_path / "report.html").as_uri())
    titles = [
        "Accuracy against homogeneity",
        "Thresholds on table 1",
        "Rough labels by score",
        "Accuracy per round",
        "Pool per round",
    ]
    for title in [*titles, "The pool on the map", "Source and target"]:
        assert page.locator(f"[aria-label='{title}'] circle").count() >= 2
    assert all(text in page.inner_text("body") for text in ("Hinted minus unhinted", "Round 3, answered"))
