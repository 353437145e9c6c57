"""Labels that do not follow topic, with the real zero-shot reader."""

import pickle
import random
import re
from functools import cache

import numpy as np
import pytest
import torch

import likewise
from likewise import backends, progress
from likewise.auto import reader_choice
from likewise.auto.codes import is_code
from likewise.auto.head.reading import names_tell, statements_of
from likewise.auto.head.unshown import likely_share
from likewise.encoders import reader
from likewise.encoders.deberta import PackedDeberta
from likewise.encoders.reader import READER
from likewise.errors import InputError
from likewise.runtime.hardware import Hardware
from likewise.runtime.hub import find_model
from likewise.task import Task
from tests.conftest import ENCODER, TOPICS, NoisyLLM, accuracy, partly_labelled, topic_rows

# Model-written. Both tones use the same words, so only a model that reads the sentence can tell them apart.
TONES = {
    "positive": ["{} was not bad at all", "I can't fault {}", "{} never disappoints", "I don't regret {} one bit"],
    "negative": ["{} was not good at all", "I can't praise {}", "{} never delights", "I don't like {} one bit"],
}
THINGS = [thing for things in TOPICS.values() for thing in things]
ROWS = [(random.Random(i).choice(TONES[tone]).format(thing), tone) for i, thing in enumerate(THINGS) for tone in TONES]
random.Random(0).shuffle(ROWS)


@pytest.fixture(autouse=True, scope="module")
def reader_loads_once():
    loaded = cache(lambda files, hardware: real(reader.Reader(files, hardware, None)))
    real = reader.Reader._loaded.func
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader.Reader._loaded, "func", lambda self: loaded(self.files, self.hardware))
        yield


@pytest.fixture
def no_reader():
    """Here, unlike in the other tests, it may run."""


@pytest.fixture(autouse=True)
def readings_are_shared(tmp_path_factory, monkeypatch, own_cache):
    monkeypatch.setenv("LIKEWISE_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "readings"))


def label(rows=ROWS, kept=0, **options):
    return likewise.label(partly_labelled(rows, kept), encoder=ENCODER, **options)


def confidences(result):
    return [row["confidence"] for row in result.table]


@pytest.mark.parametrize("given", [{}, {"source": ROWS[60:]}])
def test_tone_needs_no_llm_and_the_order_of_the_labels_costs_nothing(given):
    one, two = (label(ROWS[:60], labels=order, **given) for order in (list(TONES), list(TONES)[::-1]))
    assert READER in one.stats and "llm" not in one.stats
    assert accuracy(one.predicted, ROWS[:60]) > 0.8
    assert one.predicted == two.predicted
    assert confidences(one) == pytest.approx(confidences(two), abs=0.01)


def test_a_source_teaches_the_reader_labels_that_are_codes():
    rows = [(text, str(int(tone == "positive"))) for text, tone in ROWS]
    source = [(f"Honestly, {text}", code) for text, code in rows[30:]]
    result = label(rows[:30], source=source)
    assert READER in result.stats and accuracy(result.predicted, rows[:30]) > 0.9


def test_the_reader_joins_a_few_examples(monkeypatch):
    joined = accuracy(label(kept=8).predicted[8:], ROWS[8:])
    monkeypatch.setattr(reader_choice, "MOST_LABELS", 0)
    assert joined > max(0.9, accuracy(label(kept=8).predicted[8:], ROWS[8:]) + 0.1)


@pytest.mark.parametrize(("topics", "kept"), [(7, 0), (3, 0), (3, 6), (3, 60)])
def test_topics_fetch_neither_the_reader_nor_an_llm(monkeypatch, topics, kept):
    fetched, names = [], list(TOPICS)[:topics]
    monkeypatch.setattr(backends, "find_model", lambda name: fetched.append(name) or find_model(name))
    label(topic_rows(120, names), kept, labels=names)
    assert fetched == [ENCODER]


@pytest.mark.parametrize("kept", [20, 50])
def test_a_listed_label_that_no_row_has_takes_few_rows(kept):
    predicted = label(kept=kept, labels=[*TONES, "an opinion"]).predicted[kept:]
    assert predicted.count("an opinion") < 0.1 * len(predicted)  # by its name alone, it gets a quarter
    assert accuracy(predicted, ROWS[kept:]) > 0.85


@pytest.mark.parametrize("kept", [6, 20])
def test_a_common_label_is_found_though_only_the_other_was_labelled(kept):
    examples = [row for row in ROWS if row[1] == "positive"][:kept]
    rest = [row for row in ROWS if row not in examples]
    assert accuracy(label(examples + rest, kept, labels=list(TONES)).predicted[kept:], rest) > 0.8


def test_a_share_is_what_the_reader_names_beyond_its_mistakes():
    def share(in_table, in_examples, examples):
        return likely_share(np.arange(1000) < 1000 * in_table, np.arange(examples) < examples * in_examples, 4)

    assert share(0.15, 0.15, 200) < share(0.15, 0.15, 20) < 0.1
    assert share(0.15, 0.15, 200) < 0.05
    assert 0.3 < share(0.4, 0.1, 200) < 0.6
    assert share(0.0, 0.0, 5000) < 0.02 and share(1.0, 0.0, 5000) > 0.9


def test_a_reader_that_fails_its_trial_reads_only_the_examples():
    chance = random.Random(0)
    rows = [(text, chance.choice(list(TONES))) for text, _ in topic_rows(200)]
    assert label(rows, 60).stats[READER]["texts"] <= 2 * 60


def test_of_a_large_table_a_part_is_read_and_teaches_the_rest(monkeypatch):
    monkeypatch.setattr(reader_choice, "CPU_TOKENS", 1900)
    monkeypatch.setattr(reader_choice, "GPU_TOKENS", 1900)
    result = label(labels=list(TONES))
    assert 0 < result.stats[READER]["texts"] + result.stats[READER]["cached"] < 2 * 0.7 * len(ROWS)
    assert accuracy(result.predicted, ROWS) > 0.8


def test_a_classifier_reads_new_rows_and_pickles():
    texts, tones = zip(*ROWS, strict=True)
    fitted = likewise.Classifier(encoder=ENCODER).fit(texts[:40], [*tones[:8], *[None] * 32])
    copy = pickle.loads(stored := pickle.dumps(fitted))
    assert len(stored) < 20e6
    assert copy.score(texts[40:], tones[40:]) > 0.9
    assert copy.predict_proba(texts[50:51]) == pytest.approx(fitted.predict_proba(texts[40:])[10:11], abs=1e-3)


def test_a_saved_model_learns_from_the_reader(tmp_path):
    label(labels=list(TONES), save=tmp_path / "model")
    assert accuracy(likewise.load(tmp_path / "model").predict([text for text, _ in ROWS]), ROWS) > 0.8


def test_a_weak_local_llm_changes_nothing():
    result = label(labels=list(TONES), llm=NoisyLLM())
    assert "gets no say" in result.remarks[-1]
    assert result.table == label(labels=list(TONES)).table


def test_the_cut_of_a_long_text_is_stated_and_its_end_is_read():
    long = "The parcel came on Tuesday in a brown box. " * 30 + "In the end, I absolutely love it."
    result = label([*ROWS, (long, "positive")], labels=list(TONES))
    assert "last 32 tokens of 1 long text." in result.remarks[-1]
    assert result.predicted[-1] == "positive"


def test_without_the_reader_the_job_says_so_and_goes_on(monkeypatch):
    def offline(name):
        if name == READER:
            raise InputError("Check the connection.")
        return find_model(name)

    monkeypatch.setattr(backends, "find_model", offline)
    result = label(labels=list(TONES))
    assert "not at hand" in result.remarks[-1] and set(result.predicted) == set(TONES)


def test_statements_leave_out_names_that_are_codes():
    task = Task(["FEATURE_REQUEST", "1", "Spam"], ["", "a complaint.", "unwanted advertising"])
    claims = ["feature request", "a complaint", "spam: unwanted advertising"]
    assert statements_of(task) == [f"This text is {claim}." for claim in claims]
    assert names_tell(task) and not names_tell(Task(["yes", "no"], ["", ""]))


def test_only_short_capitals_leave_doubt_whether_a_name_is_a_code():
    for answers, names in {
        (True, True): ["0", "K3", "yes", "LABEL_1", "class B"],
        (False, True): ["JOY", "ENTY", "C API"],
        (False, False): ["joy", "no refund", "BILLING", "好"],
    }.items():
        assert {(is_code(name), is_code(name, if_in_doubt=True)) for name in names} == {answers}


def test_packed_deberta_agrees_with_transformers(tmp_path):
    from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

    sizes = {"hidden_size": 32, "pooler_hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 4}
    sizes |= {"num_hidden_layers": 2, "vocab_size": 50, "position_buckets": 16, "max_position_embeddings": 64}
    torch.manual_seed(0)
    config = DebertaV2Config(**find_model(READER).json("config.json") | sizes | {"initializer_range": 0.3})
    model = DebertaV2ForSequenceClassification(config).float().eval()
    model.save_pretrained(tmp_path)
    texts = [torch.randint(1, 50, (length,)).tolist() for length in (3, 7, 7, 40)]
    logits, _ = PackedDeberta(find_model(str(tmp_path)), Hardware(torch.device("cpu"), torch.float32))(texts)
    expected = [model(torch.tensor([text])).logits[0].tolist() for text in texts]
    assert logits.numpy() == pytest.approx(np.array(expected), abs=1e-3)


def test_a_dry_run_that_would_ask_no_llm_does_not_wait_for_the_reader():
    assert READER not in likewise.estimate(partly_labelled(ROWS, 0), labels=list(TONES), encoder=ENCODER)


def test_the_reader_is_announced_before_it_reads_and_its_progress_counts_rows(monkeypatch, capsys):
    monkeypatch.setattr(progress, "LOG_EVERY", 0)
    monkeypatch.setattr(reader, "PAIRS_AT_ONCE", 32)
    chance = random.Random(0)
    label([(text, chance.choice(list(TONES))) for text, _ in topic_rows(80)], 60, progress=True, no_cache=True)
    lines = r"second model reads.*\n.* reads (\d+) rows: about \d+ .*\n(Reading rows: \d+ of \1,.*\n)+It does not help"
    assert re.search(lines, capsys.readouterr().err)
