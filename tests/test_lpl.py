"""LPL and its baselines. The numbered invariants are listed in docs/methods.md."""

import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import likewise
from benchmarks.plain_loop import PlainLoop
from likewise.auto.teachers import retrieval
from likewise.auto.teachers.retrieval import context_for
from likewise.backends import Backends
from likewise.options import Options
from likewise.papers.lpl import baselines as selectors
from likewise.papers.lpl.baselines import bm25
from likewise.papers.lpl.method import LplSettings, cpp, run_rounds
from likewise.predictions import Labelled
from likewise.targets.classes import ClassForm
from likewise.targets.forms import Reading
from likewise.task import Task
from tests.conftest import ENCODER, LLM, NoisyLLM, accuracy, topic_rows

LABELS = ["food", "money", "pets"]
ROWS, SOURCE = topic_rows(60, LABELS), topic_rows(45, LABELS, seed=1)
ITEMS = [text for text, _ in ROWS]
POOL = Labelled([text for text, _ in SOURCE], [LABELS.index(label) for _, label in SOURCE])
FORM = ClassForm(Task(LABELS, [""] * 3, source=POOL))
ROUGH = [Reading(LABELS.index(label), likelihood=0.5 + i * 37 % 50 / 100) for i, (_, label) in enumerate(ROWS)]


def rounds(llm=None, judge=None, count=60, **settings):
    llm = llm or NoisyLLM()
    return run_rounds(FORM, ITEMS[:count], ROUGH[:count], llm, judge or llm, LplSettings(**settings), 0)


def pools(outcome):
    by_round = zip(*outcome.trace["pooled"], strict=True)
    return [{i: label for i, label in enumerate(labels) if label is not None} for labels in by_round]


def test_pools_only_grow_with_predicted_labels_and_no_item_shows_itself():
    """Invariant 2."""
    outcome = rounds(tau=0.6, gamma=0.5)
    first, second, third = pools(outcome)
    assert first.items() < second.items() < third.items()
    assert all(label == ROUGH[i].answer for i, label in first.items())
    assert all(label == outcome.trace["answers"][i][0] for i, label in second.items() - first.items())
    assert not any(i in shown for i, each in enumerate(outcome.trace["demonstrations"]) for shown in each)


def test_demonstrations_are_balanced_and_interleaved():
    """Invariant 3."""
    outcome = rounds(tau=0.4, rounds=1)
    assert {tuple(pools(outcome)[0][i] for i in each[0]) for each in outcome.trace["demonstrations"]} == {(0, 1, 2) * 3}


def test_cpp_of_the_worked_example():
    """Invariant 4."""
    confidence, shift = np.array([0.9, 0.9, 0.6]), np.array([0.0, 4, 1])
    assert cpp(confidence, shift, 1 / 3) == pytest.approx([1, 0.4, 1 / 3])
    assert cpp(confidence, shift, 1 / 3, bounded=False) == pytest.approx([0.9e6, 0.9, 1.2])
    assert cpp(confidence[:2], np.zeros(2), 1 / 3) == pytest.approx([0.9, 0.9])


@given(st.integers(0, 1000), st.integers(2, 9), st.floats(0.01, 100))
def test_bounded_cpp_stays_in_range_and_ignores_scale(seed, classes, scale):
    """Invariant 4."""
    confidence, shift = np.random.default_rng(seed).random((2, 12))
    scores = cpp(confidence, shift, 1 / classes)
    assert 1 / classes <= scores.min() and scores.max() <= 1
    assert cpp(confidence, shift * scale, 1 / classes) == pytest.approx(scores)


def test_thresholds():
    """Invariant 5."""
    initial = [pools(rounds(tau=tau, rounds=1))[0].items() for tau in (0.4, 0.6, 0.8, 1)]
    assert initial[0] > initial[1] > initial[2] > initial[3] == {}.items()
    assert [p.answer for p in rounds(gamma=1).predictions] == [p.answer for p in rounds(rounds=1).predictions]


def test_fast_and_plain_loops_agree(monkeypatch):
    """Invariant 7."""
    monkeypatch.setenv("LIKEWISE_DTYPE", "float32")
    settings = {"tau": 0.6, "gamma": 0.6}
    fast = rounds(Backends(Options(), Options(llm=LLM)).llm, count=12, demonstrations=1, **settings)
    labels, confidence = [r.answer for r in ROUGH[:12]], [r.likelihood for r in ROUGH[:12]]
    plain = PlainLoop(LLM, torch.float32, FORM).run(ITEMS[:12], labels, confidence, per_class=1, **settings)
    assert pools(fast) == plain.pools and len(plain.pools[0]) < len(plain.pools[2])
    assert [prediction.answer for prediction in fast.predictions] == plain.predictions
    assert plain.passes == 3 * 3 * 12


def test_proxy_disagreement_blocks_growth():
    """Invariant 8."""

    class Contrary(NoisyLLM):
        def choose(self, choices):
            return [[type(a)(np.roll(a.scores, 1).tolist()) for a in some] for some in super().choose(choices)]

    assert len(set(rounds(NoisyLLM(), Contrary(), gamma=0).figures["pool_sizes"])) == 1
    assert rounds(NoisyLLM(), NoisyLLM(), gamma=0).figures["pool_sizes"][-1] == 60


def test_ablations_and_top_up():
    assert (
        np.argsort(rounds(score="confidence").trace["cpp"]).tolist()
        == np.argsort([r.likelihood for r in ROUGH]).tolist()
    )
    assert rounds(score="perplexity").trace["cpp"] != rounds().trace["cpp"]
    assert sorted(pools(rounds(tau=1, top_up=True))[0].values()) == [0, 0, 0, 1, 1, 1, 2, 2, 2]


def test_baselines_reduce_to_knn():
    """Invariant 10."""
    search = selectors.Search(FORM, ITEMS[:8], POOL, Backends(Options(encoder=ENCODER), Options(llm=NoisyLLM())))
    knn = selectors.pick_knn(search, selectors.Settings())
    assert (
        selectors.pick_dicl(search, selectors.DiclSettings(alpha=1))
        == knn
        != selectors.pick_dicl(search, selectors.DiclSettings())
    )
    assert (
        selectors.pick_mdl(search, selectors.MdlSettings(sets=1))
        == knn
        != selectors.pick_mdl(search, selectors.MdlSettings())
    )
    cone = selectors.pick_cone(search, selectors.ConeSettings(candidates=3))
    assert [list(map(set, picks)) for picks in cone] == [list(map(set, picks)) for picks in knn]


def test_bm25_is_the_standard_formula():
    asked, stored = bm25(["cat"], ["cat cat dog", "dog"])
    expected = np.log(1 + 1.5 / 1.5) * 2 * 2.5 / (2 + 1.5 * (0.25 + 0.75 * 3 / 2))
    assert (asked @ stored.T).toarray()[0] == pytest.approx([expected, 0])


def test_a_prompt_sheds_its_farthest_demonstrations_until_it_fits():
    llm = NoisyLLM()
    llm.fits = lambda prompt, reply_tokens: prompt.count("\n") <= 4
    context = context_for(FORM, llm, "query", POOL, [[0, 3], [1, 4], [2, 5]])
    assert [item in context for item in POOL.items[:6]] == [True] * 3 + [False] * 3


@pytest.mark.parametrize(
    "method", ["lpl", "labeller", "zero-shot", "random", "bm25", "knn", "mdl", "cone", "dicl", "dricl"]
)
def test_each_method_labels_every_row_with_a_real_llm(method):
    reduced = {
        "mdl": {"sets": 2},
        "cone": {"candidates": 2},
        "dricl": {"retriever": ENCODER, "queries": 3, "candidates": 4},
    }
    settings = reduced.get(method, {}) | ({} if method in ("labeller", "zero-shot") else {"demonstrations": 1})
    result = likewise.label(ITEMS[:6], source=SOURCE, method=method, set=settings, llm=LLM, encoder=ENCODER)
    assert set(result.predicted) <= set(LABELS)
    assert result.stats["decided_by"] == {"encoder" if method == "labeller" else "llm": 6}


def test_a_fine_tuned_labeller_learns():
    settings = {"labeller": "distilbert/distilbert-base-uncased", "learning_rate": 2e-4, "batch": 16, "epochs": 2}
    result = likewise.label(ITEMS, source=topic_rows(150, LABELS, seed=1), method="labeller", set=settings)
    assert accuracy(result.predicted, ROWS) > 0.8


def test_retrieval_never_holds_all_pairs(monkeypatch):
    monkeypatch.setattr(retrieval, "BLOCK_CELLS", 20_000)
    items, vectors = [str(i) for i in range(2000)], np.random.default_rng(0).random((2000, 4))
    tracemalloc.start()
    retrieval.retrieve(FORM, items, vectors, Labelled(items, [0] * 2000), vectors, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 2000
