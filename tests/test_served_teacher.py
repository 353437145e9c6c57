"""`auto` with a served model. Its answers are scripted, to set how strong it is."""

import json
import random
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import likewise
from likewise.auto import labelling, spending
from likewise.auto.teachers.reliability import Reliability
from tests.conftest import ENCODER, TOPICS, accuracy, partly_labelled, topic_rows
from tests.scripted_server import ScriptedServer, options_of, rows_of

EASY = topic_rows(700)
# Labels with coded names, which no encoder can learn.
HARD = [(text, f"K{zlib.crc32(text.encode()) % 7}") for text, _ in EASY[:400]]
MIXED = [(text, label if i % 4 else list(TOPICS)[int(HARD[i % 400][1][1])]) for i, (text, label) in enumerate(EASY)]


def server(rows, right=1.0, **settings):
    gold = dict(rows)

    def answer(text, options):
        chance, none = random.Random(text), [option for option in options if option.startswith("none")]
        label = gold[text] if gold[text] in options else none[0]
        return {"label": label if chance.random() < right else chance.choice(options), "sure": "high"}

    return ScriptedServer(answer, **settings)


def label(served, rows, kept, **options):
    options = {"encoder": ENCODER, "llm": "x", "base_url": served.url, "context": 32000} | options
    return likewise.label(partly_labelled(rows, kept), **options)


def asked(served):
    return [text for body in served.bodies for _, text in rows_of(body)]


def test_a_strong_model_is_asked_about_all_that_the_head_cannot_do_and_little_else():
    with server(HARD) as served:
        assert accuracy(label(served, HARD, 100).predicted, HARD) > 0.98
    with server(EASY) as served:
        assert accuracy(label(served, EASY, 100).predicted, EASY) > 0.98
    assert len(asked(served)) < 200


def test_a_useless_model_is_dropped_after_a_small_trial():
    with server(MIXED, right=0.0) as served:
        result = label(served, MIXED, 200)
    assert len(asked(served)) <= 112 and "gets no say" in result.remarks[-1]
    assert result.predicted == likewise.label(partly_labelled(MIXED, 200), encoder=ENCODER).predicted


@pytest.mark.parametrize("right", [0.0, 0.5, 1.0])
def test_from_names_alone_a_weak_model_is_not_believed(right):
    with server(EASY, right) as served:
        assert accuracy(label(served, EASY, 0, labels=list(TOPICS)).predicted, EASY) > (0.98 if right == 1 else 0.9)


def test_prompts_state_the_task_first_and_explain_coded_names():
    labels = {f"K{i}": "the first kind" * (i == 0) for i in range(7)}
    with server(HARD) as served:
        label(served, HARD, 100, labels=labels, instruction="They are codes.")
    openings = {prompt.partition("\nMore examples")[0] for prompt in served.prompts}
    assert len(openings) == 1 and all(words in min(openings) for words in ("They are codes.", "K0: the first kind"))
    assert all(f'K{i}\n- "' in min(openings) for i in range(1, 7))
    for body in served.bodies[1:]:
        assert options_of(body) == list(labels) and '"sure"' in json.dumps(body["response_format"])
        assert all(body["messages"][0]["content"].count(f'"{text}"') == 1 for _, text in rows_of(body))


def test_a_label_beyond_the_shortlist_is_reached_where_not_all_fit():
    labels = {f"K{i}": f"a kind of row, known in this office under the number {i}" for i in range(150)}
    rows = [(text, f"K{zlib.crc32(text.encode()) % 150}") for text, _ in EASY[:60]]
    with server(rows) as served:
        result = label(served, rows, 20, labels=labels, context=3000, llm_rows="all")
    assert all(len(options_of(body)) < 150 and options_of(body)[-1].startswith("none") for body in served.bodies[1:])
    assert accuracy(result.predicted, rows) > 0.95


def test_a_capped_run_spends_on_the_least_sure_rows_and_goes_on_without_paying_twice():
    with server(MIXED) as served:
        before = likewise.label(partly_labelled(MIXED, 100), encoder=ENCODER).table
        capped = label(served, MIXED, 100, max_tokens=9000)
        chosen = [
            row["confidence"] for row, new in zip(before, capped.table, strict=True) if new["decided_by"] == "llm"
        ]
        assert capped.stats["llm"]["capped"] and sum(bill["total_tokens"] for bill in served.bills) <= 9000
        assert 20 < len(chosen) < 200 and np.median(chosen) < np.quantile([r["confidence"] for r in before[100:]], 0.3)
        label(served, MIXED, 100)
    assert len(asked(served)) == len(set(asked(served))) > 300


def test_a_run_that_failed_midway_asks_only_what_it_lacks():
    with server(HARD) as served:
        served.fault = lambda body: (401, "gone") if len(served.prompts) > 3 else None
        assert label(served, HARD, 100, concurrency=1).stats["llm"]["failures"]
        paid, served.fault, served.bodies = asked(served)[: -len(rows_of(served.bodies[-1]))], lambda body: None, []
        assert accuracy(label(served, HARD, 100).predicted, HARD) > 0.98
    assert len(paid) > 100 and set(paid).isdisjoint(asked(served))


def test_the_default_bounds_the_rows_of_a_large_table(monkeypatch):
    monkeypatch.setattr(spending, "SERVED_ROWS", 50)
    monkeypatch.setattr(labelling, "SAMPLE_ROWS", 150)
    monkeypatch.setattr(labelling, "FIRST_LLM_ROWS", 30)
    with server(HARD) as served:
        assert label(served, HARD, 100).stats["decided_by"]["llm"] == 60


def test_the_command_says_what_it_would_buy_and_what_it_bought(run):
    Path("t.json").write_text(json.dumps(partly_labelled(MIXED, 100)))
    with server(MIXED) as served:
        command = ["label", "t.json", "--encoder", ENCODER, "--llm", "x", "--base-url", served.url, "--stats", "s.json"]
        command += ["--price-in", 1, "--price-out", 4, "-o", "out.csv"]
        assert "At most, it gets 600 rows" in run(*command, "--dry-run").stderr and not served.bodies
        expected = json.loads(Path("s.json").read_text())["llm"]
        assert "would add about" in run(*command, "--llm-rows", 100).stderr
        figures = json.loads(Path("s.json").read_text())["figures"]
        run(*command, "--llm-rows", "all", "--no-cache")
    assert figures["accuracy_without_llm"] < figures["accuracy_with_llm"] and figures["asking_more"]["rows"] == 500
    assert expected["cost"] / 2 < json.loads(Path("s.json").read_text())["llm"]["cost"] < expected["at_most"]["cost"]


@given(st.integers(0, 1000), st.integers(2, 12), st.floats(0.05, 0.99))
def test_an_answer_never_counts_against_its_label_and_never_gains_more_than_is_wrong(seed, classes, right):
    chance, reliability = np.random.default_rng(seed), Reliability.expected(right)
    prior = chance.dirichlet(np.full(classes, 0.5), 30)
    assert (reliability.gains(prior) <= 1 - prior.max(1) + 1e-9).all()
    after = Reliability.expected(0.9).posterior(prior, said := chance.integers(classes, size=30), [0] * 30)
    assert (after[np.arange(30), said] >= prior[np.arange(30), said] - 1e-9).all()
