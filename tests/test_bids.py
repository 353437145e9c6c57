"""BIDS-ICL and its baselines. The numbered invariants are listed in docs/methods.md."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import likewise
from likewise.backends import Backends
from likewise.llms.protocol import Written
from likewise.options import Options
from likewise.papers.bids.method import make_batches
from likewise.papers.bids.plackett_luce import stage_probability, worker_profile
from tests.conftest import DEMO, ENCODER, LLM, NoisyLLM, read_csv
from tests.scripted_server import ScriptedServer, knowing

ROWS = read_csv(DEMO)
GOLD = {row["text"]: row["gold"] for row in ROWS}


def label(method, llm, **settings):
    return likewise.label(DEMO, method=method, llm=llm, set=settings, encoder=ENCODER)


@given(
    st.lists(st.integers(0, 4), min_size=1), st.sampled_from(["homogeneous", "random", "single"]), st.integers(1, 12)
)
def test_every_item_is_in_one_batch(guesses, grouping, size):
    """Invariant 11."""
    batches = make_batches(np.array(guesses), grouping, size, 0)
    assert sorted(i for batch in batches for i in batch) == list(range(len(guesses)))
    assert max(map(len, batches)) <= (1 if grouping == "single" else size)
    assert grouping != "homogeneous" or all(len({guesses[i] for i in batch}) == 1 for batch in batches)


def test_hinted_and_unhinted_batches_match_and_show_no_seed():
    """Invariants 11 and 12."""
    hinted, unhinted = NoisyLLM(), NoisyLLM()
    label("bids", hinted, batch=4)
    label("bids", unhinted, batch=4, hints=False)
    assert [tuple(row.partition(" (suggested")[0] for row in c.rows) for c in hinted.asked] == [
        c.rows for c in unhinted.asked
    ]
    prompts = "".join(choice.context + "".join(choice.rows) for choice in hinted.asked)
    assert all((row["text"] in prompts) != bool(row["label"]) for row in ROWS)


def test_with_k_of_one_assignment_is_the_nearest_seed():
    """Invariant 12."""
    vectors = Backends(Options(encoder=ENCODER)).encoder.encode(list(GOLD)).vectors
    seeds = [i for i, row in enumerate(ROWS) if row["label"]]
    assert label("encoder", None, k=1).predicted == [
        ROWS[seeds[i]]["label"] for i in (vectors @ vectors[seeds].T).argmax(1)
    ]


def test_a_model_that_echoes_hints_scores_as_the_encoder_does():
    """Invariant 13."""
    with ScriptedServer(lambda text, _: (re.findall(r"suggested: (.*)\)$", text) or ["bug"])[0]) as server:
        options = {"label": "gold", "keep": 15, "encoder": ENCODER, "llm": "echo", "base_url": server.url}
        results = likewise.compare(DEMO, "bids,bids:hints=false,encoder", **options)
    hinted, unhinted, encoder = results["summary"]
    assert hinted["accuracy"] == encoder["accuracy"] == hinted["homogeneity"] < 1
    assert hinted["hint_copy_rate"] == hinted["wrong_hint_copy_rate"] == 1
    cell = results["study"]["cells"][0]
    assert (cell["regime"], cell["hinted_minus_unhinted"]) == (
        "hint-dependent",
        hinted["accuracy"] - unhinted["accuracy"],
    )


def test_hints_auto_drops_hints_that_mislead():
    def answer(text, options):
        return "bug" if "suggested" in text else knowing(GOLD)(text, options)

    with ScriptedServer(answer) as server:
        table = [{"text": text, "label": name if i < 40 else None} for i, (text, name) in enumerate(GOLD.items())]
        result = likewise.label(table, method="bids", set="hints=auto", llm="x", base_url=server.url, encoder=ENCODER)
    assert result.stats["figures"]["hints"] is False and result.stats["figures"]["worker"]["kind"] == "expert"
    assert result.predicted == list(GOLD.values())


def test_an_expert_in_plackett_luce_is_the_softmax():
    """Invariant 15."""
    utilities = np.array([0.3, 2.0, -1.0, 0.5])
    for stage in range(4):
        assert stage_probability(utilities, np.eye(4)[0], stage) == pytest.approx(softmax(utilities[stage:])[0])
    assert stage_probability(utilities, np.full(4, 0.25)) == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("kind", "ranks"),
    [("expert", [0] * 9 + [1]), ("amateur", [0, 0, 1]), ("spammer", [0, 1, 2, 3]), ("malicious", [2, 2, 2, 0])],
)
def test_worker_profiles(kind, ranks):
    assert worker_profile(np.array(ranks * 20), 4)["kind"] == kind


@pytest.mark.parametrize(("method", "settings"), [("bids", {}), ("few-shot", {"batch": 12})])
def test_a_local_model_can_only_answer_with_labels(method, settings):
    result = label(method, LLM, **settings)
    assert result.stats["decided_by"] == {"llm": 35, "given": 15}


class Talker(NoisyLLM):
    def __init__(self, *replies):
        super().__init__()
        self.replies = list(replies)

    def generate(self, requests):
        self.asked += requests
        return [Written(self.replies.pop(0)) for _ in requests]


def talk(method, llm, texts=("one",), **settings):
    return likewise.label(list(texts), labels=["red", "blue"], method=method, llm=llm, set=settings).predicted


def test_only_the_marked_final_label_is_read():
    assert talk("cot", Talker("It could be red. Final answer: **Blue**.")) == ["blue"]
    assert talk("cot", Talker("It is red")) == [None]
    assert talk("cot", Talker("101: red?\nFinal answer:\n102: blue"), ["a", "b"], batch=2).count(None) == 1


def test_self_consistency_takes_the_plurality_and_the_earliest_on_a_tie():
    llm = Talker("?", *(f"Final answer: {name}" for name in ("blue", "red", "red", "blue")))
    assert talk("self-consistency", llm) == ["blue"]
    assert len({request.seed for request in llm.asked}) == 5


def test_self_refine_stops_when_the_critique_accepts():
    llm = Talker("red", "Verdict: wrong", "Final answer: blue", "Verdict: correct", "unused")
    assert talk("self-refine", llm) == ["blue"] and llm.replies == ["unused"]
