"""Entities from the names of their types, and what labelled rows add."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import likewise
from likewise.auto.head import start
from likewise.auto.head.asking import plain_name
from likewise.auto.head.blend import Views, _tagger_share
from likewise.auto.head.tags import likely_spans, tags_of
from likewise.auto.labelling import fit
from likewise.backends import Backends
from likewise.encoders import word_scores, words
from likewise.encoders.answerer import ANSWERER, Answerer
from likewise.encoders.bert import PackedBert
from likewise.options import ModelOptions
from likewise.remarks import Remark
from likewise.targets.spans import SPANS, Span
from likewise.task import Task
from likewise.words import PASSAGE_WORDS, split_passages, split_words
from tests.conftest import ENCODER, NoisyLLM
from tests.test_pairs_and_entities import MARKED, PEOPLE, mentions

# Model-written, with the spans as they were put in.
DRUGS = ["penicillin", "ibuprofen", "insulin", "warfarin", "morphine", "metformin"]
ILLNESSES = ["pneumonia", "arthritis", "diabetes", "thrombosis", "cancer", "asthma"]
FRAMES = ["She was given {} for {}.", "He takes {} to treat his {}.", "The doctor prescribed {} against the {}."]
CASES = {
    frame.format(drug, illness): [("drug", drug), ("illness", illness)]
    for i, frame in enumerate(FRAMES)
    for drug, illness in zip(DRUGS, ILLNESSES[i:] + ILLNESSES[:i], strict=True)
}
NEWS = {
    "Angela Merkel visited Siemens in Munich.": "person: Angela Merkel; organization: Siemens; location: Munich",
    "Toyota will close a plant in the U.S. next year.": "organization: Toyota; location: U.S.",
    "The United Nations sent Kofi Annan to Kenya.": "organization: United Nations; person: Kofi Annan; location: Kenya",
    "Jean-Paul Sartre never joined Reuters.": "person: Jean-Paul Sartre; organization: Reuters",
    "Prices fell again on Monday.": "none",
    "It was Ann's first day in London.": "person: Ann; location: London",
}


@pytest.fixture(autouse=True, scope="module")
def weights_load_once():
    loaded = {}

    def shared(files, hardware):
        return loaded.get(files.name) or loaded.setdefault(files.name, PackedBert(files, hardware))

    with pytest.MonkeyPatch.context() as patch:
        for module in (words, word_scores):
            patch.setattr(module, "PackedBert", shared)
        yield


def found(texts, labels=("drug", "illness"), **options):
    result = likewise.label(list(texts), entities=True, labels=labels, llm="none", **options)
    return list(map(mentions, result.predicted))


def share_right(predicted):
    return np.mean([said == spans for said, spans in zip(predicted, CASES.values(), strict=True)])


def test_types_that_no_recogniser_knows_need_no_example_and_no_llm():
    result = likewise.label(["She was given penicillin for pneumonia."], entities=True, labels=["drug", "illness"])
    assert mentions(result.predicted[0]) == [("drug", "penicillin"), ("illness", "pneumonia")]
    assert result.stats["decided_by"] == {"encoder": 1}


@pytest.mark.parametrize("count", [0, 1, 5, 15])
def test_right_labels_never_hurt(count):
    predicted = found(NEWS, ["person", "organization", "location"], examples=MARKED[:count] or None)
    written = ["; ".join(f"{kind}: {text}" for kind, text in spans) or "none" for spans in predicted]
    assert written == list(NEWS.values())


def test_a_type_with_no_example_is_found_beside_types_that_the_recogniser_knows():
    text = "Ravi Kumar was given penicillin in Madrid."
    assert found([text], ["person", "location", "drug"], examples=MARKED[:8]) == [
        [("person", "Ravi Kumar"), ("drug", "penicillin"), ("location", "Madrid")]
    ]


def test_examples_put_the_start_right_where_it_is_wrong():
    texts = [f"Dr {name} saw the patient." for person in PEOPLE for name in person.split()]
    examples = [{"text": text, "entities": f"person: {text.partition(' saw')[0]}"} for text in texts]
    assert found(["Dr Okafor saw the patient."], ["person"]) == [[("person", "Okafor")]]
    assert found(["Dr Okafor saw the patient."], ["person"], examples=examples) == [[("person", "Dr Okafor")]]


def test_a_description_explains_a_coded_name():
    labels = {"T1": "a drug or medicine", "T2": "an illness"}
    assert found(list(CASES)[:1], labels) == [[("T1", "penicillin"), ("T2", "pneumonia")]]
    assert plain_name("DRUG_NAME") == plain_name("drugName") == "drug name"


def test_examples_take_over_where_the_names_mean_nothing():
    examples = [
        {"text": text, "entities": f"X1: {drug}; X2: {illness}"} for text, ((_, drug), (_, illness)) in CASES.items()
    ]
    predicted = found(["He takes codeine to treat his migraine."], ["X1", "X2"], examples=examples[::3])
    assert predicted == [[("X1", "codeine"), ("X2", "migraine")]]


def test_an_llm_that_is_worse_on_held_out_examples_gets_no_say():
    with pytest.warns(Remark, match="gets no say"):
        result = likewise.label(list(NEWS), entities=True, examples=MARKED[:8], llm=NoisyLLM())
    assert result.stats["decided_by"] == {"encoder": len(NEWS)}


def test_a_long_text_is_read_to_its_end_and_an_odd_one_does_no_harm():
    long = (
        "The ward was quiet and nothing at all happened that night. " * 60 + "She was given penicillin for pneumonia."
    )
    predicted = found([long, "x9Q" * 2000, "🙂" * 150, "\u200b", "<s> </s>"], ["drug", "illness", "person"])
    assert predicted[0][-2:] == [("drug", "penicillin"), ("illness", "pneumonia")] and len(predicted) == 5


def test_of_a_large_table_a_part_is_read_and_a_tagger_learns_from_it(monkeypatch):
    read, compute = set(), Answerer._compute
    monkeypatch.setattr(start, "ASKED_WORDS", 320)
    monkeypatch.setattr(Answerer, "_compute", lambda *given: read.update(t for _, t in given[1]) or compute(*given))
    with pytest.warns(Remark, match="a tagger learns"):
        assert share_right(found(CASES)) >= 0.8
    assert 5 < len(read) < 14


def test_a_second_run_reads_the_cache_and_a_saved_model_finds_the_same(tmp_path, monkeypatch):
    predicted = found(CASES)
    monkeypatch.setattr(Answerer, "_compute", None)
    assert found(CASES, save=tmp_path / "model") == predicted and share_right(predicted) >= 0.8
    said = likewise.load(tmp_path / "model").predict(["She was given insulin for asthma."])[0]
    assert mentions(said) == [("drug", "insulin"), ("illness", "asthma")]


def test_a_workers_copy_of_the_model_gives_the_same_answers():
    texts, task = list(CASES), Task(["drug", "illness"], ["", ""], target=SPANS)
    model = fit(task, texts[:6], Backends(ModelOptions()))
    assert pickle.loads(pickle.dumps(model)).predict(texts) == model.predict(texts)


def test_a_first_pick_asks_no_questions(monkeypatch):
    monkeypatch.setattr(Answerer, "_compute", None)
    assert len(likewise.pick(list(CASES), 3, entities=True, labels=["drug"], encoder=ENCODER).table) == 3


def test_another_language_is_told_that_no_model_reads_it():
    texts = ["Sie bekam Penicillin gegen ihre Lungenentzündung.", "Er nimmt jeden Tag Insulin gegen seinen Diabetes."]
    with pytest.warns(Remark) as said, pytest.raises(likewise.InputError, match="give examples"):
        found(texts)
    assert any("outside English" in str(one.message) and "'drug'" in str(one.message) for one in said)


def test_the_papers_labeller_is_the_tagger_alone(monkeypatch):
    monkeypatch.setattr(word_scores.WordScorer, "scores", None)
    result = likewise.label(["Ravi Kumar flew to Madrid."], entities=True, source=MARKED[:8], method="labeller")
    assert mentions(result.predicted[0]) == [("person", "Ravi Kumar"), ("location", "Madrid")]


def test_the_answerer_scores_as_transformers_does():
    import torch
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    question, text = "Which drug is mentioned?", "She took pills."
    answerer = Backends(ModelOptions()).named(ANSWERER, Answerer)
    tokens = AutoTokenizer.from_pretrained(answerer.files.folder)(question, f" {text}", return_tensors="pt")
    with torch.no_grad():
        theirs = AutoModelForQuestionAnswering.from_pretrained(answerer.files.folder)(**tokens)
    expected = np.c_[theirs.start_logits[0], theirs.end_logits[0]][[0, -5, -4, -3, -2]]
    assert answerer.scores([text], [question])[0][0][0, :, 0] == pytest.approx(expected, abs=0.5)


@pytest.mark.parametrize(("right", "low", "high"), [("start", 0, 0.05), ("tagger", 0.9, 1)])
def test_held_out_rows_give_the_say_to_whichever_is_right(right, low, high):
    views = Views(np.tile([1.0, 0, 0], (300, 1)), np.tile([0, 1.0, 0], (300, 1)))
    assert low <= _tagger_share([(views, getattr(views, right))], np.array([False, True, True]), 0.25) <= high


@given(st.lists(st.sampled_from(["Dr. ", "It ended. ", "a ", ", ", "\n", "北京。", "é", "🙂", "x " * 70]), max_size=30))
def test_passages_hold_every_word_once(parts):
    def words_of(text):
        return [text[start:end] for start, end in split_words(text)]

    passages = list(map(words_of, split_passages("".join(parts))))
    assert [word for some in passages for word in some] == words_of("".join(parts))
    assert all(0 < len(some) <= PASSAGE_WORDS for some in passages)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(1, 3), st.integers(0, 2)), max_size=5))
def test_sure_tags_give_their_spans_back(parts):
    spans, place = [], 0
    for gap, length, kind in parts:
        spans.append(Span(2 * (place + gap), 2 * (place + gap + length) - 1, kind))
        place += gap + length
    text = "w " * (place + 1)
    assert likely_spans(np.eye(7)[tags_of(text, spans)], text) == (tuple(spans), pytest.approx(1))
