"""Several labels a row, and the options that serve every kind of task: --probabilities and --prefix."""

import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import f1_score

import likewise
from likewise import InputError
from likewise.llms.replies import read_sets
from likewise.targets.multi import MULTI
from tests.conftest import ENCODER, LLM, TOPICS, partly_labelled, read_csv, read_rows, topic_rows, write_rows
from tests.scripted_server import ScriptedServer

NAMES = ["food", "money", "sport", "weather"]
SMALL = {"encoder": ENCODER, "llm": "none"}
FLAGS = ("--encoder", ENCODER, "--llm", "none")
KEPT = 60
SINGLE = partly_labelled(topic_rows(70), 28)


def mixed_rows(count):
    chance, rows = random.Random(0), {}
    while len(rows) < count:
        labels = sorted(chance.sample(NAMES, chance.choice([0, 1, 1, 2, 2])))
        matters = " and ".join(chance.choice(TOPICS[label]) for label in labels) or "nothing much"
        rows[f"Note {len(rows)} is on {matters}"] = labels
    return list(rows.items())


ROWS = mixed_rows(160)
TEXTS, SETS = (list(column) for column in zip(*ROWS, strict=True))


def exact_share(predicted):
    return np.mean([sorted(ours) == true for ours, true in zip(predicted[KEPT:], SETS[KEPT:], strict=True)])


def joined(kept=KEPT):
    return [{"text": t, "label": ("; ".join(s) or "none") if i < kept else None} for i, (t, s) in enumerate(ROWS)]


def test_lists_joined_names_and_columns_read_the_same():
    columns = [{"text": t} | {n: int(n in s) if i < KEPT else None for n in NAMES} for i, (t, s) in enumerate(ROWS)]
    tables = (partly_labelled(ROWS, KEPT), joined(), columns)
    first, *others = (likewise.label(table, multi=True, labels=NAMES, **SMALL) for table in tables)
    assert all(other.predicted == first.predicted for other in others)
    assert exact_share(first.predicted) > 0.85
    empty = [row["decided_by"] for row, labels in zip(first.table, SETS, strict=True) if not labels]
    assert empty[0] == "given" != empty[-1]
    assert abs(np.mean([row["confidence"] for row in first.table[KEPT:]]) - exact_share(first.predicted)) < 0.15


@pytest.mark.parametrize("table", [partly_labelled(ROWS, KEPT), joined()])
def test_lists_without_the_option_get_a_message_that_offers_it(table):
    with pytest.raises(InputError, match="--multi"):
        likewise.label(table, **SMALL)


def test_a_method_that_cannot_take_it_says_so():
    with pytest.raises(InputError, match="auto"):
        likewise.label(joined(), multi=True, method="bids", encoder=ENCODER, llm=LLM)


def test_names_alone_and_a_source_teach_it():
    table = [{"text": text} for text in TEXTS]
    assert exact_share(likewise.label(table, multi=True, labels=NAMES, **SMALL).predicted) > 0.4
    source = partly_labelled(ROWS[:KEPT], KEPT)
    assert exact_share(likewise.label(table, multi=True, source=source, **SMALL).predicted) > 0.8


@pytest.mark.parametrize("form", ["csv", "xlsx", "jsonl", "parquet"])
def test_the_whole_job_in_each_format(run, form):
    write_rows("t.csv", [row | {"gold": "; ".join(s) or "none"} for row, s in zip(joined(), SETS, strict=True)])
    out, topic = f"out.{form}", ("--prefix", "topic_")
    run("label", "t.csv", "--multi", "--probabilities", *topic, "-o", out, "--save", "model", *FLAGS)
    rows = read_rows(out)
    both = next(row for row, labels in zip(rows, SETS, strict=True) if labels == ["food", "money"])
    assert both["topic_predicted"] == (["food", "money"] if form in ("jsonl", "parquet") else "food; money")
    assert [float(both[f"topic_p_{name}"]) for name in NAMES] == [1, 1, 0, 0]
    figures = json.loads(run("evaluate", out, "--gold", "gold", "--json", *topic).stdout)
    assert figures["rows"] == len(ROWS) - KEPT
    assert all(low <= figures[name] <= high for name, (low, high) in figures["intervals"].items())
    assert figures["micro_f1"] > 0.9
    run("audit", out, "-n", 20, "-o", "audit.csv", *topic)
    sets = dict(ROWS)
    write_rows("audit.csv", [row | {"label": "; ".join(sets[row["text"]]) or "none"} for row in read_csv("audit.csv")])
    assert json.loads(run("evaluate", "audit.csv", "--against", out, "--json", *topic).stdout)["micro_f1"] > 0.85
    run("predict", "model", "t.csv", "-o", "again.jsonl")
    assert exact_share([row["predicted"] for row in read_rows("again.jsonl")]) > 0.8


def test_pick_report_and_compare_take_it(run):
    write_rows("t.csv", joined())
    run("pick", "t.csv", "--multi", "-n", 10, "-o", "picked.csv", "--encoder", ENCODER)
    assert len({row["text"] for row in read_csv("picked.csv")} - set(TEXTS[:KEPT])) == 10
    run("label", "t.csv", "--multi", "--prefix", "a_", "-o", "out.csv", *FLAGS)
    run("report", "out.csv", "--prefix", "a_", "-o", "report.html", "--encoder", ENCODER)
    page = Path("report.html").read_text()
    assert all(name in page for name in NAMES)
    write_rows("full.csv", joined(len(ROWS)))
    assert "auto" in run("compare", "full.csv", "--multi", "--methods", "auto", "--keep", 40, "-o", "c", *FLAGS).stdout


def test_a_served_model_is_asked_for_lists_and_mends_a_poor_head():
    """The names say nothing, and the labels follow no topic."""
    gold = {text: sorted(random.Random(text).sample(["K1", "K2", "K3"], len(text) % 3)) for text in TEXTS}
    with ScriptedServer(lambda text, _: {"labels": gold[text], "sure": "high"}) as server:
        table, options = partly_labelled(gold.items(), KEPT), {"llm": "m", "base_url": server.url, "encoder": ENCODER}
        assert likewise.estimate(table, multi=True, **options)["llm"]["prompt_tokens"] > 0 == len(server.prompts)
        result = likewise.label(table, multi=True, **options)
    assert [sorted(labels) for labels in result.predicted] == list(gold.values())


def test_a_small_local_llm_does_no_harm():
    result = likewise.label(joined(20)[:80], multi=True, encoder=ENCODER, llm=LLM, llm_rows=10)
    assert np.mean([sorted(ours) == true for ours, true in zip(result.predicted[20:], SETS[20:80], strict=True)]) > 0.7


def test_a_reply_with_a_stray_name_or_two_answers_gives_that_row_none():
    said = [(101, ["b", "A"]), (102, ["a", "z"]), (103, []), (104, ["a"]), (104, ["b"]), (105, ["none"]), (106, "a")]
    reply = json.dumps({"rows": [{"id": number, "labels": labels, "sure": "Low"} for number, labels in said]})
    assert read_sets(reply, range(101, 107), "ab") == {0: ({0, 1}, "low"), 2: (set(), "low"), 4: (set(), "low")}


@given(st.lists(st.tuples(*[st.sets(st.integers(0, 3))] * 2), min_size=2, max_size=12).filter(lambda r: r[0][1]))
def test_figures_agree_with_scikit_learn(rows):
    said, true = ([tuple(sorted(labels)) for labels in side] for side in zip(*rows, strict=True))
    figures, seen = MULTI.figures(said, true, []), sorted(set().union(*said, *true))
    matrices = [np.array([[label in row for label in range(4)] for row in side]) for side in (true, said)]
    for kind in ("micro", "macro"):
        assert figures[f"{kind}_f1"] == pytest.approx(f1_score(*matrices, labels=seen, average=kind))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, lambda y: pd.DataFrame(y, columns=NAMES[::-1])])
def test_the_classifier_takes_indicator_matrices(form):
    y = np.array([[name in labels for name in NAMES[::-1]] for labels in SETS], float)
    hidden = np.where(np.arange(len(y))[:, None] < KEPT, y, -1)
    model = likewise.Classifier(**SMALL).fit(TEXTS, form(hidden))
    assert model.classes_.tolist() in ([0, 1, 2, 3], NAMES[::-1])
    assert model.predict_proba(TEXTS).shape == y.shape
    assert model.score(TEXTS[KEPT:], form(y[KEPT:])) == (model.predict(TEXTS[KEPT:]) == y[KEPT:]).all(1).mean() > 0.8
    assert not model.predict([""]).any()


def test_two_prefixes_share_a_table_and_probabilities_sum_to_one(run):
    write_rows("t.csv", [row | {"tone": row["label"] and "ab"[i % 2]} for i, row in enumerate(SINGLE)])
    run("label", "t.csv", "--prefix", "topic_", "--probabilities", "-o", "one.csv", *FLAGS)
    run("label", "one.csv", "--label", "tone", "--prefix", "tone_", "-o", "two.csv", *FLAGS)
    for row in read_csv("two.csv"):
        chances = {name: float(row[f"topic_p_{name}"]) for name in TOPICS}
        assert sum(chances.values()) == pytest.approx(1, abs=0.01)
        assert chances[row["topic_predicted"]] == pytest.approx(float(row["topic_confidence"]), abs=0.002)
        assert row["tone_predicted"] in "ab"
    assert "--prefix" in run("audit", "two.csv", "-n", 5, "-o", "a.csv", status=2).output


def test_an_entity_types_probability_is_that_the_row_holds_one():
    texts = ["Angela Merkel spoke for an hour.", "It rained all week in Lisbon."]
    result = likewise.label(texts, entities=True, labels=["person", "location"], probabilities=True, llm="none")
    assert [[row[f"p_{name}"] > 0.5 for name in result.labels] for row in result.table] == [
        [True, False],
        [False, True],
    ]


def test_a_frames_header_names_its_columns_in_any_order():
    y = pd.DataFrame([[int(name in labels) for name in NAMES] for labels in SETS], columns=NAMES)
    model = likewise.Classifier(labels=y.columns[::-1], **SMALL).fit(TEXTS[:KEPT], y[:KEPT])
    assert model.classes_[model.predict(["Note 0 is on tomato soup"])[0] > 0].tolist() == ["food"]
    assert model.score(TEXTS, y) == model.score(TEXTS, y[NAMES[::-1]]) > 0.8


def test_a_label_without_its_column_is_named_and_lines_part_labels():
    with pytest.raises(InputError, match="none for 'sport'"):
        likewise.label([{"text": "a", "food": 1, "sprot": 0}], multi=True, labels=["food", "sport"], **SMALL)
    assert MULTI.parse("food\r\nsport", "", str) == ("food", "sport")


def test_a_label_that_was_never_predicted_is_scored_from_its_column():
    row = {"predicted": "food", "confidence": 0.9, "runner_up": "sport", "decided_by": "encoder", "note": None}
    table = [{"text": text, "food": 1, "sport": 1} | row for text in TEXTS[:4]]
    assert likewise.evaluate(table, multi=True)["micro_f1"] == pytest.approx(2 / 3)


def test_shares_of_guessed_sets_have_width_and_blank_rows_need_probabilities():
    shares = likewise.shares(likewise.label(joined(), multi=True, **SMALL).table)["shares"]
    assert all(one["low"] < one["share"] < one["high"] for one in shares)
    with pytest.raises(InputError, match="--probabilities"):
        likewise.shares(likewise.label(joined(), multi=True, min_confidence=0.99, **SMALL).table)


def test_a_users_column_is_no_probability_and_groups_keep_their_names():
    table = likewise.label(SINGLE, probabilities=True, prefix="a_", **SMALL).table
    found = likewise.shares([row | {"a_p_value": 0.5} for row in table], prefix="a_", by=["a_decided_by"])
    assert {one["label"] for one in found["overall"]} == set(TOPICS)
    assert {one["group"] for one in found["groups"]} == {"given", "encoder"}
