"""The reports, in Chromium."""

# ruff: noqa: F811
from pathlib import Path

from playwright.sync_api import expect

import likewise
from tests.browsing import MARKUP, browser, page  # noqa: F401
from tests.conftest import DEMO, ENCODER, NoisyLLM, read_csv, topic_rows, write_rows


def test_a_report_is_offline_and_markup_stays_text(page, run):
    rows = [
        row | {"text": row["text"] + MARKUP, "label": row["label"].replace("bug", MARKUP)} for row in read_csv(DEMO)
    ]
    likewise.label(rows, encoder=ENCODER).save("out.csv")
    run("report", "out.csv", "--gold", "gold", "-o", "page.html", "--encoder", ENCODER)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path("page.html").resolve().as_uri())
    expect(page.locator("h2")).to_have_text(["Confusion", "Map", "Labels", "Confidence", "Calibration", "Least sure"])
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


def report_of(page, run, rows, *flags):
    write_rows("out.csv", [{"runner_up": "", "decided_by": "encoder", "note": ""} | row for row in rows])
    run("report", "out.csv", "-o", "page.html", "--encoder", ENCODER, *flags)
    page.set_viewport_size({"width": 900, "height": 700})
    page.goto(Path("page.html").resolve().as_uri())


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title))


def test_a_report_names_every_mistake_and_its_figures_agree(page, run):
    names = [f"a_very_long_name_for_the_label_with_the_number_{i}" for i in range(77)]
    sure = [0.7, 0.699, 0.3, 1.0, 0.1]
    rows = [
        {"premise": "long " * 99, "hypothesis": "The end.", "gold": names[i % 77], "runner_up": names[0]}
        | {"predicted": "" if i % 5 == 4 else names[(i + 1) % 77], "confidence": sure[i % 5]}
        for i in range(200)
    ]
    report_of(page, run, rows, "--gold", "gold")
    mistakes = section(page, "Confusion")
    assert sum(map(int, mistakes.locator("td.number").all_inner_texts())) == 160
    assert all(name in mistakes.text_content() for name in names)
    text = section(page, "Least sure").locator("td.text").first
    assert text.bounding_box()["width"] > 300 and text.inner_text().endswith("→ The end.")
    bars = [int(bar.split()[0]) for bar in page.locator(".histogram > div").all_inner_texts()]
    assert bars == [0, 0, 0, 40, 0, 0, 40, 40, 0, 40]
    assert page.locator(".tiles b").all_inner_texts()[2:5] == ["160", "80", "40"]


def test_a_report_says_which_of_several_labels_were_missed(page, run):
    pairs = [("a; b", "a; c"), ("a; b", "a"), ("b; c", "b; c")]
    rows = [{"text": f"row {i}", "gold": a, "predicted": b, "confidence": 0.5} for i, (a, b) in enumerate(pairs)]
    report_of(page, run, rows, "--gold", "gold")
    assert section(page, "Confusion").locator("td[dir]").all_inner_texts() == ["b", "c", "b", "nothing"]


def test_a_comparison_says_what_was_run_and_marks_the_winner(page, tmp_path):
    write_rows(table := tmp_path / "pets.csv", [{"text": a, "label": b} for a, b in topic_rows(40, ["food", "pets"])])
    results = likewise.compare(table, "auto,encoder,encoder:k=1", keep=6, seeds=2, encoder=ENCODER, output=tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    rows = results["summary"]
    best, baseline = max(row["score"] for row in rows), max(rows[1:], key=lambda row: row["score"])
    assert [row["gap"] for row in rows] == [row["score"] - baseline["score"] for row in rows]
    winners = [f"{row['method']} ★" for row in rows if row["score"] == best]
    assert page.locator(".winner td.text").all_inner_texts() == winners
    assert all(part in page.inner_text("#answer") for part in ("pets.csv", "34 rows", "2 seeds", "keep 6", ENCODER))
    assert page.inner_text("table").count("±") == 3 and page.inner_text("table").count("is the best baseline") == 1
