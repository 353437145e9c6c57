"""The reports, in Chromium."""

# ruff: noqa: F811
import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

import likewise
from likewise.report import table as table_page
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
    answer = ["Each label's share of the rows", "Accuracy", "Notes on these figures", "Labels that get confused"]
    expect(page.locator("h2")).to_have_text([*answer, "Confidence", "Calibration", "Least sure", "Map"])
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


@pytest.fixture
def report_of(page, run, monkeypatch):
    """The page about some rows, without its map."""
    monkeypatch.setattr(table_page, "MAP_ROWS", 0)

    def report_of(rows, *flags):
        if rows:
            write_labelled(rows)
        run("report", "out.csv", "-o", "page.html", *flags)
        page.set_viewport_size({"width": 900, "height": 700})
        page.goto(Path("page.html").resolve().as_uri())
        page.evaluate("document.querySelectorAll('details').forEach((one) => { one.open = true })")

    return report_of


def write_labelled(rows):
    write_rows("out.csv", [{"confidence": 0.6, "runner_up": "", "decided_by": "encoder", "note": ""} | r for r in rows])


def biased(count=300):
    """A third of the rows are of each label, but half of those of b were labelled a."""
    return [
        {"text": f"row {i}", "gold": "abc"[i % 3], "predicted": "abcaac"[i % 6], "runner_up": "bcbbba"[i % 6]}
        for i in range(count)
    ]


def shares_on(page):
    return [line.split("\n") for line in page.locator(".shares .row:not(.heading)").all_inner_texts()]


def confusions_on(page):
    return [row.locator("td").all_inner_texts() for row in page.locator(".confusions tr:has(td)").all()]


def fits(page, width):
    page.set_viewport_size({"width": width, "height": 700})
    return page.evaluate(
        "[...document.querySelectorAll('html, section, td')].every((one) => one.scrollWidth <= one.clientWidth + 1)"
    )


@pytest.mark.parametrize("aim", [[], ["--for", "b"]])
def test_a_report_opens_with_the_figures_of_shares_and_evaluate(page, run, report_of, aim):
    write_labelled(biased())
    run("audit", "out.csv", "-n", 90, "-o", "blank.csv", *aim)
    write_rows("sheet.csv", [row | {"label": row["gold"] if i else ""} for i, row in enumerate(read_csv("blank.csv"))])
    report_of(None, "--audit", "sheet.csv")
    shares, score = likewise.shares("out.csv", audit="sheet.csv"), likewise.evaluate("sheet.csv", against="out.csv")
    assert shares_on(page) == [
        [one["label"], f"{one['share']:.1%}", f"{100 * one['low']:.1f} to {100 * one['high']:.1f}"]
        for one in shares["overall"]
    ]
    accuracy = page.inner_text(".accuracy")
    assert all(part in accuracy for part in (f"{score['accuracy']:.1%}", "89 of the 300 rows", "sheet.csv"))
    assert ("aimed at b" in accuracy) == bool(aim) and "passed over" in page.inner_text(".notes")
    assert [row[:2] for row in confusions_on(page)] == [["b", "a"]]
    chart = page.inner_html(".shares")
    run("shares", "out.csv", "--audit", "sheet.csv", "-o", "page.html")
    page.reload()
    assert page.inner_html(".shares") == chart


def test_a_report_says_how_far_it_was_checked(page, report_of):
    report_of(biased())
    assert "Not measured" in page.inner_text(".accuracy") and "not checked" in page.inner_text(".shares")
    assert "not known mistakes" in page.inner_text(".confusions")
    assert [row[:3] for row in confusions_on(page)] == [["a", "b", "150"], ["b", "c", "100"], ["a", "c", "50"]]
    report_of(None, "--gold", "gold")
    assert [share for _, share, *_ in shares_on(page)] == ["33.3%"] * 3 and "exact" in page.inner_text(".shares")
    assert "83.3%" in page.inner_text(".accuracy") and "at random" not in page.inner_text(".accuracy")
    report_of(biased()[:200] + [row | {"gold": ""} for row in biased()[200:]], "--gold", "gold")
    assert "only if those rows were chosen at random" in page.inner_text(".accuracy")


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ({"predicted": "", "confidence": ""}, "There are no shares"),
        ({"decided_by": "given", "confidence": 1}, "nothing to measure"),
        ({"confidence": ""}, "Not measured"),
    ],
)
def test_a_table_with_little_to_report_still_gets_a_page(page, report_of, cells, words):
    report_of([row | cells for row in biased(6)])
    assert words in page.inner_text("body")


def test_a_report_names_every_mistake_and_its_figures_agree(page, report_of):
    names = [f"a_very_long_name_for_the_label_with_the_number_{i}" for i in range(150)]
    sure = [0.7, 0.699, 0.3, 1.0, 0.1]
    rows = [
        {"premise": "long " * 99, "hypothesis": "The end.", "gold": names[i % 150], "runner_up": names[0]}
        | {"predicted": "" if i % 5 == 4 else names[(i + 1) % 150], "confidence": sure[i % 5]}
        for i in range(200)
    ]
    report_of(rows, "--gold", "gold")
    assert sum(map(int, page.locator(".confusions td.number").all_inner_texts())) == 160
    assert {name for name, *_ in shares_on(page)} == set(names)
    text = page.locator(".least-sure td.text").first
    assert text.bounding_box()["width"] > 300 and text.inner_text().endswith("The end.")
    bars = [int(bar.split()[0]) for bar in page.locator(".histogram > div").all_inner_texts()]
    assert bars == [0, 0, 0, 40, 0, 0, 40, 40, 0, 40]
    assert "160 were labelled by likewise, and 40 have no label" in page.inner_text(".lead")
    assert page.inner_text("#unsure") == "80 of the 160 rows"

    lines_of_words = """(name) => [...name.childNodes].filter((one) => one.data).map((word) => {
        const range = new Range(); range.selectNode(word); return range.getClientRects().length })"""
    for width in (900, 400):
        assert fits(page, width) and set(page.locator(".confusions bdi").first.evaluate(lines_of_words)) == {1}
    page.reload()
    assert page.locator(".shares .row:not(.heading):visible").count() == 10
    page.emulate_media(media="print")
    assert page.locator(".shares .row:not(.heading):visible").count() == 150


def test_a_report_is_dark_only_on_a_dark_screen_and_texts_keep_their_direction(page, report_of):
    report_of([{"text": "لم يصل طلبي بعد!", "predicted": "משלוח?"}, {"text": "x" * 400, "predicted": "y" * 200}])
    assert page.locator(".least-sure p:dir(rtl)").count() == page.locator(".shares bdi:dir(rtl)").count() == 1
    assert fits(page, 400)
    inks = []
    for media, scheme in [("screen", "light"), ("screen", "dark"), ("print", "dark")]:
        page.emulate_media(media=media, color_scheme=scheme)
        inks.append(page.evaluate("getComputedStyle(document.body).color"))
    assert inks[0] == inks[2] != inks[1]


def test_a_report_says_which_of_several_labels_were_missed(page, report_of):
    pairs = [("a; b", "a; c"), ("a; b", "a"), ("b; c", "b; c"), ("a; b", "c")]
    report_of([{"text": f"row {i}", "gold": a, "predicted": b} for i, (a, b) in enumerate(pairs)], "--gold", "gold")
    expected = [["b", "–", "2"], ["b", "c", "1"], ["a", "–", "1"], ["–", "c", "1"]]
    assert [row[:3] for row in confusions_on(page)] == expected
    assert "need not add up" in page.inner_text(".shares") and "25.0% of those" in page.inner_text(".accuracy")


def test_a_report_shows_the_spans_that_were_mistaken(page, report_of):
    gold, said = (json.dumps([{"start": 0, "end": end, "type": "person"}]) for end in (7, 3))
    report_of([{"text": "Ann Lee flew.", "gold": gold, "predicted": said}], "--gold", "gold")
    assert page.locator(".spans").all_inner_texts() == ["missed person: Ann Lee", "added person: Ann"]


def test_a_comparison_says_what_was_run_and_marks_the_winner(page, tmp_path):
    write_rows(table := tmp_path / "pets.csv", [{"text": a, "label": b} for a, b in topic_rows(40, ["food", "pets"])])
    results = likewise.compare(table, "auto,encoder,encoder:k=1", keep=6, seeds=2, encoder=ENCODER, output=tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    rows = results["summary"]
    best, baseline = max(row["score"] for row in rows), max(rows[1:], key=lambda row: row["score"])
    assert [row["gap"] for row in rows] == [row["score"] - baseline["score"] for row in rows]
    winners = [f"{row['method']} ★" for row in rows if row["score"] == best]
    assert page.locator(".winner .head").all_inner_texts() == winners
    assert "pets.csv" in page.inner_text(".contest h2") and f"{best:.1%}" in page.inner_text(".answer")
    assert all(part in page.inner_text(".run") for part in ("34 rows", "2 seeds", "6 of the table's labels", ENCODER))
    assert page.inner_text("table").count("±") == 3 and page.inner_text("table").count("is the best baseline") == 1
    assert page.locator(".dot").count() == 6 and fits(page, 870) and fits(page, 400)
