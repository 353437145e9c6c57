"""`review` and the reports, in Chromium."""

import json
import os
import shutil
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import likewise
from likewise.job.prepare import read_job
from likewise.options import Options
from likewise.review.journal import Journal
from likewise.review.server import make_app, open_server
from likewise.review.session import Session
from tests.conftest import DEMO, ENCODER, NoisyLLM, read_csv, topic_rows
from tests.test_pairs_and_entities import PAIRS

MARKUP = "<img src=x onerror=\"document.title='owned'\"><script>document.title='owned'</script>"
GOLD = {row["text"]: row["gold"] for row in read_csv(DEMO)}


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program and not os.environ.get("CI"):
        pytest.skip("needs Chromium, which CI installs")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    assert not errors and page.title() != "owned"
    page.close()


def session_of(table, folder, **given):
    options = Options(encoder=ENCODER, **given)
    return Session(
        read_job(table, options, need_labels=False),
        options,
        folder / "journal.jsonl",
        folder / "out.csv",
        closed="labels" in given,
    )


@contextmanager
def reviewing(page, table, folder, **given):
    server, address = open_server(session_of(table, folder, **given), 0)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    page.goto(address)
    expect(page.locator("#count")).not_to_be_empty()
    yield address
    server.shutdown()


def answer(page, name=None):
    """Label the row by searching; return its text."""
    text = page.locator("#row").inner_text().strip()
    page.keyboard.type(name or GOLD[text])
    page.keyboard.press("Enter")
    expect(page.locator("#row")).not_to_have_text(text)
    return text


def test_label_skip_undo_restart_audit_and_write(page, tmp_path):
    with reviewing(page, DEMO, tmp_path):
        expect(page.locator("#choices progress")).to_have_count(5)
        texts = [answer(page) for _ in range(5)]
        assert json.loads((tmp_path / "journal.jsonl").read_text().splitlines()[-1])["text"] == texts[-1]
        undone = answer(page, "typo")
        page.keyboard.press("Control+z")
        expect(page.locator("#row")).to_have_text(undone)
        expect(page.locator("#choices li")).to_have_count(5)
        page.keyboard.press("Alt+s")
        expect(page.locator("#recent b").first).to_have_text("skipped")
        praised = answer(page, "praise")
        page.keyboard.press("1")
        expect(page.locator("#count")).to_have_text("22")
    with reviewing(page, DEMO, tmp_path):
        expect(page.locator("#count")).to_have_text("22")
        page.click("#mode-audit")
        expect(page.locator("#choices progress")).to_have_count(0)
        texts += [answer(page) for _ in range(4)]
        expect(page.locator("#audited")).to_contain_text("From 4 random rows")
        page.click("#write")
        expect(page.locator("#message")).to_contain_text("Wrote", timeout=60_000)
    rows = {row["text"]: (row["predicted"], row["decided_by"]) for row in read_csv(tmp_path / "out.csv")}
    assert all(rows[text] == (GOLD[text], "given") for text in texts) and len(set(texts)) == 9
    assert sum(bool(row["label"]) for row in read_csv(tmp_path / "out.csv")) == 26
    assert rows[praised] == ("praise", "given") and rows[undone][1] == "encoder"


def test_from_no_labels_and_markup_stays_text(page, tmp_path):
    with reviewing(page, [MARKUP], tmp_path):
        expect(page.locator("#row")).to_have_text(MARKUP)
        answer(page, MARKUP)
        expect(page.locator("#recent b")).to_have_text(MARKUP)
        assert page.locator("img").count() == 0


def test_pairs_show_both_sides(page, tmp_path):
    with reviewing(page, PAIRS[:2], tmp_path, labels=["yes", "no"]):
        expect(page.locator("#row h2")).to_have_text(["premise", "hypothesis"])
        page.keyboard.press("1")
        expect(page.locator("#count")).to_have_text("1")


def test_entities_are_marked_from_the_keyboard_in_code_points(page, tmp_path):
    with reviewing(page, ["🙂 Ann Lee left"], tmp_path, entities=True, labels=["person"]):
        for key in ("ArrowRight", "Shift+ArrowRight", "1"):
            page.keyboard.press(key)
        expect(page.locator("mark")).to_have_text("Ann Lee")
        page.keyboard.press("Enter")
        expect(page.locator("#count")).to_have_text("1")
    assert Journal(tmp_path / "journal.jsonl", "entities").steps[0]["label"] == [
        {"start": 2, "end": 9, "type": "person"}
    ]


def test_another_site_can_neither_read_nor_write(tmp_path):
    session = session_of(DEMO, tmp_path)
    client, body = (
        make_app(session, "secret").test_client(),
        {"mode": "label", "key": next(iter(session.items)), "label": "bug"},
    )
    assert client.post("/api/record", json=body).status_code == 403
    assert client.post("/api/state", json=body, headers={"X-Likewise-Token": "guess"}).status_code == 403
    assert (
        client.post(
            "/api/record", json=body, headers={"X-Likewise-Token": "secret", "Host": "rebound.example"}
        ).status_code
        == 400
    )
    assert "Access-Control-Allow-Origin" not in client.options("/api/state").headers
    assert "frame-ancestors 'none'" in client.get("/").headers["Content-Security-Policy"]
    assert not session.journal.path.exists()
    server, _ = open_server(session, 0)
    assert server.socket.getsockname()[0] == "127.0.0.1"
    server.server_close()


def test_a_format_1_journal_opens_after_a_crash_in_mid_line(tmp_path):
    path = tmp_path / "journal.jsonl"
    steps = [
        '{"key": "k1", "mode": "label", "text": "a", "label": "x"}',
        '{"key": "k2", "mode": "audit", "text": "b"}',
        '{"undo": true}',
    ]
    path.write_text("\n".join(['{"likewise_review": 1, "kind": "classes"}', *steps, '{"key": "k3", "mo']))
    Journal(path, "classes").add({"key": "k4", "mode": "label"})
    assert [step["key"] for step in Journal(path, "classes").steps] == ["k1", "k4"]
    with pytest.raises(likewise.InputError, match="another kind"):
        Journal(path, "entities")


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
