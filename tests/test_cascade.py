"""On a large table, easy rows skip the encoder's layers. Here a table counts as large from 1,000 rows."""

import random

import numpy as np
import pytest

import likewise
from likewise.auto import cascade, labelling, model, skimmer
from likewise.auto.imputing import Imputer
from likewise.backends import Backends
from likewise.encoders.bags import Bags
from likewise.encoders.embedders import LibraryEmbedder
from likewise.options import ModelOptions
from likewise.predictions import Prediction
from tests.conftest import ENCODER, TOPICS, NoisyLLM, accuracy, partly_labelled, topic_rows

ROWS = topic_rows(2000)
TEXTS = [text for text, _ in ROWS]


@pytest.fixture(autouse=True)
def smaller_sizes(monkeypatch):
    monkeypatch.setattr(cascade, "FEWEST_ROWS", 1000)
    monkeypatch.setattr(cascade, "FIRST_ROWS", 400)
    monkeypatch.setattr(labelling, "SAMPLE_ROWS", 900)
    monkeypatch.setattr(skimmer, "FEWEST_HELD_OUT", 100)


@pytest.fixture
def encoder():
    return Backends(ModelOptions(encoder=ENCODER)).encoder


def label(rows=ROWS, kept=70, **options):
    return likewise.label(partly_labelled(rows, kept), encoder=ENCODER, **options)


@pytest.mark.parametrize("sample", [900, 2000], ids=["beyond the sample", "imputed"])
def test_many_rows_are_never_encoded_and_the_labels_hold(sample, monkeypatch):
    monkeypatch.setattr(labelling, "SAMPLE_ROWS", sample)
    quick, full = label(no_cache=True, probabilities=True), label(effort="full")
    assert quick.stats["encoder"]["texts"] < 1400 and full.stats["encoder"]["texts"] >= 2000
    assert accuracy(quick.predicted, ROWS) > accuracy(full.predicted, ROWS) - 0.005 > 0.97
    sure = [np.mean([row["confidence"] for row in result.table]) for result in (quick, full)]
    assert sure[0] == pytest.approx(sure[1], abs=0.02)
    assert quick.stats["decided_by"] == full.stats["decided_by"]
    assert quick.probabilities.sum(1) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("sample", [900, 2000], ids=["beyond the sample", "imputed"])
def test_labels_depend_on_neither_the_cache_nor_chunks_nor_the_order_of_rows(sample, monkeypatch):
    monkeypatch.setattr(labelling, "SAMPLE_ROWS", sample)
    first = {row["text"]: (row["predicted"], row["confidence"]) for row in label().table}
    monkeypatch.setattr(model, "CHUNK_ROWS", 333)
    again = label([*ROWS[:70], *random.Random(0).sample(ROWS[70:], len(ROWS) - 70)])
    assert all(
        first[row["text"]] == (row["predicted"], pytest.approx(row["confidence"], abs=0.002)) for row in again.table
    )


def test_a_rare_label_is_not_swallowed():
    rows = [(text, "pet" if topic == "pets" else "no pet") for text, topic in ROWS]
    rows = [row for place, row in enumerate(rows) if row[1] != "pet" or place < 70 or place % 91 == 5]
    result = label(rows)
    found = [said for said, (_, truth) in zip(result.predicted, rows, strict=True) if truth == "pet"]
    assert result.stats["encoder"]["texts"] < 0.8 * len(rows)
    assert len(found) > 25 and set(found) == {"pet"}


def test_answers_that_tokens_do_not_show_make_no_skimmer(encoder):
    chance = random.Random(0)
    noise = {text: Prediction(chance.randrange(3), 0.9) for text in TEXTS[:800]}
    assert skimmer.Skimmer.fit(encoder, noise, 800, 3, 0) is None


def test_a_row_that_the_full_model_only_guesses_is_skimmed_as_a_guess(encoder):
    chance, topics = random.Random(0), list(TOPICS)
    said = {
        text: Prediction(chance.randrange(7), 0.01) if topic == "pets" else Prediction(topics.index(topic), 0.95)
        for text, topic in ROWS[:1500]
    }
    pets = [text for text, topic in ROWS[1500:] if topic == "pets"]
    taken = skimmer.Skimmer.fit(encoder, said, 1500, 7, 0).skim(pets)
    assert len(taken) > len(pets) / 2
    assert all(one.confidence < 0.2 and one.probabilities.max() < 0.25 for one in taken.values())


class KnowingLLM(NoisyLLM):
    scores_text = False

    def noise(self, context, row, option):
        return 0.0 if any(subject in row for subject in TOPICS.get(option.strip(), ())) else -9.0


def test_rows_that_a_teacher_may_be_asked_about_are_not_skimmed(monkeypatch):
    monkeypatch.setattr(labelling, "FIRST_LLM_ROWS", 0)
    result = likewise.label(TEXTS[:1100], labels=list(TOPICS), encoder=ENCODER, llm=KnowingLLM(), llm_rows="all")
    assert result.stats["decided_by"] == {"llm": 1100}


def test_imputed_vectors_lie_near_the_real_ones(encoder):
    texts, easy = TEXTS[:600], set(TEXTS[300:600])
    imputed = Imputer(Bags.fit(encoder, texts), easy).encode(texts).vectors
    assert encoder.usage.texts == 300
    cosines = (imputed * encoder.encode(texts).vectors).sum(1)
    assert cosines[:300].min() > 0.999 and cosines[300:].mean() > 0.95


def test_an_encoder_that_the_library_runs_has_the_same_bags(encoder):
    ours = Bags.fit(encoder, TEXTS[:50])(TEXTS[:50])[0]
    encoder.unload()
    encoder.embedder = LibraryEmbedder(encoder.files, encoder.hardware)
    assert Bags.fit(encoder, TEXTS[:50])(TEXTS[:50])[0] == pytest.approx(ours, abs=1e-3)


def test_a_saved_model_skims_too_and_ignores_its_company(tmp_path):
    label(ROWS[:1500], save=tmp_path / "model")
    saved, new = likewise.load(tmp_path / "model"), [*TEXTS[1500:], "\u200b", "cats " * 5000]
    result = saved.label(new)
    assert saved.student.encoders[0].usage.texts < 200 and saved.agreement > 0.98
    assert accuracy(result.predicted[:500], ROWS[1500:]) > 0.98
    assert result.table[-1]["predicted"] == "pets" and result.table[-1]["note"] == "text cut"
    assert [saved.predict([text])[0] for text in new[::25]] == result.predicted[::25]


def test_a_model_saved_at_full_effort_encodes_every_row(tmp_path):
    label(ROWS[:1000], save=tmp_path / "model", effort="full")
    assert likewise.load(tmp_path / "model").skimmer is None
