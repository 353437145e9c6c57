import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

import likewise
from likewise import backends as backends
from likewise import blocks
from likewise.auto import labelling, model
from likewise.auto.head import neighbours, space
from likewise.auto.head import stacked as head
from likewise.auto.head.neighbours import Index, nearest
from likewise.auto.head.ridge import Ridge
from likewise.auto.head.stacking import fit_weights, log_likelihood
from likewise.auto.teachers.debias import fit_to_labels, fit_to_table
from likewise.auto.teachers.groups import group_rows
from likewise.encoders.encoder import unit
from likewise.llms.protocol import Sharing
from tests.conftest import ENCODER, LLM, TOPICS, NoisyLLM, accuracy, partly_labelled, topic_rows


def label(rows, kept, **options):
    return likewise.label(partly_labelled(rows, kept), encoder=ENCODER, **options)


def test_one_example_of_each_class():
    rows = topic_rows(280)
    assert accuracy(label(rows, 7).predicted, rows) > 0.85


def test_ten_rows_in_all():
    rows = topic_rows(10, ["food", "money"])
    assert accuracy(label(rows, 4).predicted, rows) >= 0.9


def test_a_class_with_no_example_is_found_by_its_name():
    rows = sorted(topic_rows(210), key=lambda row: row[1] == "music")
    assert label(rows, 30, labels=list(TOPICS)).predicted[-30:].count("music") >= 20


def test_rare_classes_survive_beside_one_with_nine_rows_in_ten():
    rare = topic_rows(24, ["food", "pets", "music"])
    rows = rare[:6] + topic_rows(240, ["money"]) + rare[6:]
    predicted = label(rows, 60).predicted
    assert accuracy(predicted[-18:], rows[-18:]) > 0.7
    assert accuracy(predicted[60:-18], rows[60:-18]) > 0.97


def test_copies_of_examples_do_not_inflate_confidence():
    chance = np.random.default_rng(0)
    rows = [(text, chance.choice(["x", "y"]).item()) for text, _ in topic_rows(160)]  # there is nothing to learn
    copies = [(change(text), name) for text, name in rows[:60] for change in (str, str, str.upper, str.lower)]
    result = label(copies + rows[60:], len(copies))
    assert np.mean([row["confidence"] for row in result.table[len(copies) :]]) < 0.68


def test_identical_texts_everywhere():
    result = likewise.label(["same"] * 200 + ["other"], examples=[("same", "a"), ("different", "b")], encoder=ENCODER)
    assert result.predicted[:200] == ["a"] * 200


def test_a_useless_llm_gets_no_say():
    rows = topic_rows(300)
    noisy = label(rows, 70, llm=NoisyLLM())
    assert "gets no say" in noisy.remarks[-1]
    assert noisy.table == label(rows, 70).table
    assert "llm" not in label(rows, 14, llm=NoisyLLM()).stats["decided_by"]


def test_llm_rows_bounds_what_a_real_llm_is_asked():
    rows = topic_rows(60, ["food", "money", "pets"])
    result = label(rows, 15, llm=LLM, llm_rows=9)
    asked = [row for row in result.table if row["decided_by"] == "llm"]
    assert len(asked) == 9
    assert accuracy(result.predicted, rows) > 0.9


def test_rows_beyond_the_sample_are_labelled_alike_in_any_chunks(monkeypatch):
    rows = topic_rows(400)
    monkeypatch.setattr(labelling, "SAMPLE_ROWS", 160)
    monkeypatch.setattr(neighbours, "WORTH_AN_INDEX", 100)
    whole = label(rows, 35)
    monkeypatch.setattr(model, "CHUNK_ROWS", 37)
    assert label(rows, 35).predicted == whole.predicted
    assert accuracy(whole.predicted, rows) > 0.9


def test_more_examples_than_landmarks(monkeypatch):
    monkeypatch.setattr(head, "MAX_LANDMARKS", 30)
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 64)
    rows = topic_rows(300)
    assert accuracy(label(rows, 200).predicted[200:], rows[200:]) > 0.95


@pytest.mark.parametrize(
    "given", [{"labels": ["food", "money", "pets"]}, {"source": topic_rows(45, ["food", "money", "pets"], 1)}]
)
def test_a_small_real_llm_costs_nothing_beside_names_or_a_source(given):
    rows = topic_rows(45, ["food", "money", "pets"])
    result = label(rows, 0, llm=LLM, llm_rows=36, **given)
    assert result.stats["llm"]["prompt_tokens"] > 0
    assert accuracy(result.predicted, rows) >= accuracy(label(rows, 0, **given).predicted, rows) > 0.9


@pytest.mark.parametrize("landmarks", [12, 7])
def test_held_out_scores_are_those_of_a_refit(landmarks):
    chance = np.random.default_rng(0)
    vectors, targets = chance.normal(size=(12, 5)), chance.normal(size=(12, 3)).astype(np.float32)
    kernel = np.exp(-((vectors[:, None] - vectors) ** 2).sum(-1) / 8).astype(np.float32)[:, :landmarks]
    checks = np.array([8, 10, 11])
    fitted = Ridge.fit(kernel.__getitem__, landmarks, targets, checks, 0.1)

    def refit(out):
        some, wanted = np.delete(kernel, out, 0).astype(float), np.delete(targets, out, 0)
        return np.linalg.solve(some.T @ some + 0.1 * kernel[:landmarks], some.T @ wanted)

    expected = [kernel[row] @ refit([row]) for row in checks]
    assert fitted.leaving_each_out(kernel[checks]) == pytest.approx(np.array(expected), abs=5e-3)
    assert kernel @ fitted.without(np.array([0, 2])) == pytest.approx(kernel @ refit([8, 11]), abs=5e-3)


@given(st.integers(0, 1000), st.integers(2, 30), st.booleans())
def test_groups_hold_each_row_once_with_its_likeliest_labels(seed, classes, spare):
    probabilities = np.random.default_rng(seed).dirichlet(np.full(classes, 0.2), 50)
    groups = group_rows(probabilities, Sharing(8, 6, 1, spare))
    assert sorted(row for group in groups for row in group.rows) == list(range(50))
    for group in groups:
        assert len(group.rows) <= 8 and len(group.labels) <= 6
        assert set(probabilities[group.rows].argmax(1)) <= set(group.labels)


@pytest.mark.parametrize("shares", [[1 / 3] * 3, [0.9, 0.05, 0.05], [0.05, 0.05, 0.9]])
def test_bias_is_removed_without_evening_out_the_classes(shares):
    chance = np.random.default_rng(0)

    def biased(labels):
        return 2 * np.eye(3)[labels] + chance.normal(size=(len(labels), 3)) + [2, 0, -1]

    source, labels = np.arange(90) % 3, chance.choice(3, 600, p=shares)
    scores = biased(labels)
    corrected = fit_to_table(scores, fit_to_labels(biased(source), source), None)(scores)
    assert (corrected.argmax(1) == labels).mean() > (0.83 if shares[1] > 0.1 else 0.9)


def test_more_labels_reuse_the_tables_neighbours(monkeypatch):
    rows = topic_rows(300)
    fresh = label(rows, 50, no_cache=True)
    label(rows, 30)
    monkeypatch.setattr(space, "nearest", None)
    again = label(rows, 50)
    assert again.stats["encoder"]["texts"] == 0
    assert again.predicted == fresh.predicted
    assert [r["confidence"] for r in again.table] == pytest.approx([r["confidence"] for r in fresh.table], abs=0.02)


def test_high_effort_joins_a_second_encoder(monkeypatch):
    monkeypatch.setattr(backends, "SECOND_ENCODER", "intfloat/e5-small-v2")
    rows = topic_rows(200)
    high = label(rows, 14, effort="high")
    assert accuracy(high.predicted, rows) > 0.9
    assert high.table != label(rows, 14).table


@given(st.integers(0, 1000), st.integers(1, 400), st.integers(1, 40))
def test_nearest_is_exact(seed, candidates, k):
    queries, stored = np.split(np.random.default_rng(seed).normal(size=(9 + candidates, 4)).astype(np.float32), [9])
    indices, scores = nearest(queries, stored, k)
    assert scores == pytest.approx(-np.sort(-queries @ stored.T)[:, :k], abs=1e-5)
    assert np.take_along_axis(queries @ stored.T, indices, 1) == pytest.approx(scores, abs=1e-5)


@given(st.integers(0, 1000), st.sampled_from([0.3, 3.0]))
def test_stacking_finds_the_bounded_optimum(seed, spread):
    chance = np.random.default_rng(seed)
    labels, scores = chance.integers(4, size=50), chance.normal(size=(50, 4, 3))
    scores[np.arange(50), labels] += [1, -1, 0.3]
    scores[..., 2] += scores[..., 0]

    def loss(weights):
        return ((weights - 1) ** 2).sum() / spread**2 / 2 - log_likelihood(scores @ weights, labels)

    best = minimize(loss, np.ones(3), bounds=[(0.1, None)] * 3).fun
    assert loss(fit_weights(scores, labels, np.ones(3), spread, least=0.1)) == pytest.approx(best, abs=0.02)


def test_the_index_finds_nearly_all_neighbours_even_among_copies():
    vectors = unit(np.random.default_rng(0).normal(size=(5200, 12))).astype(np.float32)
    vectors[5000:] = vectors[0]
    index, exact = Index(vectors), nearest(vectors[:200], vectors, 32)[1]
    indices, scores = index.nearest(vectors[:200], 32)
    assert (np.abs(scores - exact) < 2e-3).mean() > 0.95
    assert (pickle.loads(pickle.dumps(index)).nearest(vectors[7:8], 32)[0] == indices[7]).all()
