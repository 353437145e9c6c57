"""Examples that are few, copied, noisy or one-sided must not make the labels wrong or the confidence high."""

import random

import numpy as np
import pytest

import likewise
from likewise.auto.head.ridge import Ridge
from likewise.auto.sampler import most_typical
from likewise.encoders.emoji import spelt_out
from likewise.encoders.encoder import unit
from likewise.llms.protocol import Answer
from tests.conftest import ENCODER, ENDINGS, OPENINGS, TOPICS, NoisyLLM, accuracy, partly_labelled, topic_rows

GAP = "do not cover the table"
REST = [topic for topic in TOPICS if topic != "money"]
STARTS, ENDS = OPENINGS[:5], ENDINGS[:5]


@pytest.fixture(autouse=True)
def vectors_are_shared(monkeypatch, tmp_path_factory, own_cache):
    monkeypatch.setenv("LIKEWISE_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "vectors"))


def label(examples, rows, **options):
    return likewise.label([text for text, _ in rows], examples=examples or None, encoder=ENCODER, **options)


def sureness(result, rows=slice(None)):
    return np.mean([row["confidence"] for row in result.table[rows]])


@pytest.mark.parametrize("positives", [15, 120])
def test_unlabelled_rows_stand_in_for_the_second_of_two_labels(positives):
    wanted = [(text, "yes") for text, _ in topic_rows(20 + positives, ["money"])]
    rows = wanted[20:] + [(text, "no") for text, _ in topic_rows(300 - positives, REST)]
    predicted = label(wanted[:20], rows, labels=["yes", "no"]).predicted
    assert accuracy(predicted, rows) > 0.9
    assert predicted[:positives].count("yes") > 0.7 * positives


def test_examples_that_all_have_the_usual_label_leave_few_rows_to_the_other():
    rows = [(text, "keep") for text, _ in random.Random(0).sample(topic_rows(300), 300)]
    assert label(rows[:100], rows[100:], labels=["keep", "drop"]).predicted.count("drop") < 20


def test_a_table_sorted_by_class_with_its_top_labelled_is_unsure_and_says_why():
    rows = sorted(topic_rows(350), key=lambda row: row[1])
    result = label(rows[:45] + rows[50:80], rows[80:])
    assert any(GAP in remark for remark in result.remarks)
    assert sureness(result, slice(20, None)) < 0.35 and sureness(result, slice(20)) > 0.7


@pytest.mark.parametrize("kept", [10, 60])
def test_random_examples_cover_the_table(kept):
    for seed in range(2):
        rows = random.Random(seed).sample(topic_rows(350), 350)
        assert not any(GAP in remark for remark in label(rows[:kept], rows[kept:]).remarks)


@pytest.mark.parametrize(("count", "endings"), [(10, [""]), (20, ["", " thanks", "!!", " cheers", " ok?"])])
def test_random_labels_and_their_near_copies_earn_little_confidence(count, endings):
    found = []
    for seed in range(5):
        chance = random.Random(seed)
        rows = [(text, "xy"[i % 2]) for i, (text, _) in enumerate(chance.sample(topic_rows(350), 100))]
        found.append(sureness(label([(text + end, y) for text, y in rows[:count] for end in endings], rows[count:])))
    assert np.mean(found) < 0.65


def test_a_group_is_held_out_as_in_a_refit():
    chance = np.random.default_rng(0)
    vectors, targets = chance.normal(size=(9, 4)), chance.normal(size=(9, 2)).astype(np.float32)
    kernel = np.exp(-((vectors[:, None] - vectors) ** 2).sum(-1) / 8).astype(np.float32)
    groups, ridge = [np.array([4, 1, 7]), np.array([2])], Ridge.fit(kernel.__getitem__, 9, targets, np.arange(9), 0.1)
    for group, scores in zip(groups, ridge.leaving_groups_out(kernel, groups), strict=True):
        kept = np.delete(np.arange(9), group)
        weights = np.linalg.solve(kernel[np.ix_(kept, kept)] + 0.1 * np.eye(len(kept)), targets[kept])
        assert scores == pytest.approx(kernel[group[0], kept] @ weights, abs=1e-3)


@pytest.mark.parametrize("topics", [["food", "money", "music"], list(TOPICS)])
def test_a_label_with_only_a_description_does_as_well_as_with_names_alone(topics):
    rows = [(text, "k7" if topic == "music" else topic) for text, topic in topic_rows(46 * len(topics) + 140, topics)]
    labels = {name: "" for name in topics if name != "music"} | {"k7": "songs, bands and instruments"}
    examples, rows = [row for row in rows[:140] if row[1] != "k7"], rows[140:]
    found, by_names = (
        sum(
            guess == truth == "k7"
            for guess, (_, truth) in zip(label(some, rows, labels=labels).predicted, rows, strict=True)
        )
        for some in (examples, [])
    )
    assert found >= max(38, by_names - 2)


def test_a_listed_label_that_no_row_has_takes_next_to_none():
    rows = topic_rows(240, REST)
    assert label(rows[:60], rows[60:], labels=list(TOPICS)).predicted.count("money") <= 3


def test_a_new_kind_of_row_near_the_old_kinds_is_caught_as_a_group(tmp_path):
    rows = topic_rows(350)
    new = [(f"{start} the pension scheme {end}", "else") for start in STARTS for end in ENDS]
    result = label(rows[:35], rows[35:] + new, other="else", save=tmp_path / "model")
    assert result.predicted[-25:].count("else") >= 20
    assert likewise.load(tmp_path / "model").predict(["Any news of the pension scheme for my sister"]) == ["else"]


def test_a_saved_model_discounts_for_other_once(tmp_path):
    rows = topic_rows(350)
    result = label(rows[:70], rows[70:], other="else", save=tmp_path / "model")
    saved = likewise.load(tmp_path / "model").label([text for text, _ in rows[70:]])
    pairs = [
        (one["confidence"], two["confidence"])
        for one, two in zip(result.table, saved.table, strict=True)
        if one["predicted"] != "else" and one["confidence"] < 0.85
    ]
    assert len(pairs) >= 10
    assert np.mean(pairs, axis=0)[1] == pytest.approx(np.mean(pairs, axis=0)[0], abs=0.07)


def test_emoji_are_told_apart():
    examples = [(f"{text} 👍", "good") for text in ("Arrived today", "The app", "Support replied")]
    examples += [(f"{text} 👎", "bad") for text in ("Came this morning", "The site", "They answered")]
    assert label(examples, [("👍👍", ""), ("👎👎", ""), ("👎🏽", "")]).predicted == ["good", "bad", "bad"]
    assert spelt_out("café ❤️❤️") == "café  heart "


class FirstListed(NoisyLLM):
    """Leans to whichever label is listed first."""

    def choose(self, choices):
        self.asked += choices
        scores = [
            [[self.noise(row, option) + 2 * (option == one.options[0]) for option in one.options] for row in one.rows]
            for one in choices
        ]
        return [[Answer(row) for row in rows] for rows in scores]


def test_a_local_llm_sees_each_label_in_each_place_however_they_are_listed():
    rows, llms = topic_rows(60), [FirstListed(), FirstListed()]
    orders = ["negative", "neutral", "positive"], ["positive", "negative", "neutral"]
    one, two = (label([], rows, labels=order, llm=llm) for order, llm in zip(orders, llms, strict=True))
    assert one.predicted == two.predicted and "llm" in one.stats["decided_by"]
    assert {choice.options for choice in llms[0].asked} == {choice.options for choice in llms[1].asked}
    assert {choice.options[0] for choice in llms[0].asked} == set(orders[0])


@pytest.mark.parametrize("kept", [0, 14, 70])
def test_a_weak_local_llm_costs_nothing(kept):
    table = partly_labelled(topic_rows(210), kept)
    for salt in "ab":
        result = likewise.label(table, labels=list(TOPICS), encoder=ENCODER, llm=NoisyLLM(salt))
        assert "llm" not in result.stats["decided_by"]


class Knowing(NoisyLLM):
    """Knows each row's topic."""

    def choose(self, choices):
        def score(row, option):
            return 3.0 * any(thing in row for thing in TOPICS[option]) + self.noise(row, option) / 4

        return [[Answer([score(row, option) for option in one.options]) for row in one.rows] for one in choices]


def test_a_strong_local_llm_earns_a_say_beside_names():
    rows = topic_rows(120, REST[:5])
    result = label([], rows, labels=REST[:5], llm=Knowing())
    assert result.stats["decided_by"] == {"llm": 120} and accuracy(result.predicted, rows) > 0.97


def test_picks_among_scattered_rows_are_typical_ones_of_what_is_not_yet_labelled():
    chance = np.random.default_rng(0)
    centres = unit(chance.normal(size=(12, 60)))
    typical = unit(np.repeat(centres, 20, axis=0) + 0.15 * chance.normal(size=(240, 60)))
    vectors = np.vstack([typical, unit(chance.normal(size=(100, 60)))]).astype(np.float32)
    picked = most_typical(vectors, centres[:4].astype(np.float32), 8)
    assert sorted(row // 20 for row in picked) == list(range(4, 12))
