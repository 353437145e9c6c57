import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import likewise
from likewise.llms.protocol import Written
from likewise.targets.classes import ClassForm
from likewise.targets.mentions import locate
from likewise.targets.span_cells import read_spans
from likewise.targets.spans import EntityForm, Span, entity_figures
from likewise.task import Task
from likewise.words import split_words
from tests.conftest import ENCODER, LLM, NoisyLLM, read_csv, topic_rows

PEOPLE = ["Ann Lee", "Omar Haddad", "Maria Silva", "Tom Brown", "Yuki Tanaka", "Lena Fischer"]
PLACES = ["Rome", "Oslo", "Lagos", "Lima", "Paris", "Denver"]
FRAMES = ["{} flew to {} on Monday.", "We met {} near {}.", "Did {} ever live in {}?", "{} has left {} for good."]
MARKED = [
    {"text": frame.format(person, place), "entities": f"person: {person}; location: {place}"}
    for i, frame in enumerate(FRAMES)
    for person, place in zip(PEOPLE, PLACES[i:] + PLACES[:i], strict=True)
] + [{"text": text, "entities": "none"} for text in ("Nothing happened today.", "It was a quiet week.")]
PAIRS = [
    {"premise": "A man is playing a guitar on stage.", "hypothesis": "A man is making music."},
    {"premise": "The shop is closed all day.", "hypothesis": "The shop is open."},
    {"premise": "Filler about the weather. " * 400 + "The lease ends in May.", "hypothesis": "The lease will end."},
    {"premise": "One side only.", "hypothesis": " "},
]


def mentions(spans):
    return [(span["type"], span["text"]) for span in spans]


def test_inference_from_names_alone_with_a_long_premise_and_a_blank_side():
    result = likewise.label(PAIRS, labels=["Entailment", "neutral", "contradiction"])
    assert result.predicted == ["Entailment", "contradiction", "Entailment", None]
    assert [row["note"] for row in result.table] == [None, None, "text cut", "blank text on one or both sides"]


def test_pairs_with_labels_of_their_own():
    rows = topic_rows(48, ["food", "money", "pets"])
    pairs = [(a, rows[(i + 3 - i % 2) % 48][0], "other" if i % 2 else "same") for i, (a, _) in enumerate(rows)]
    table = [{"a": a, "b": b, "label": label if i < 32 else None} for i, (a, b, label) in enumerate(pairs)]
    predicted = likewise.label(table, pair=("a", "b"), encoder=ENCODER).predicted
    assert sum(guess == label for guess, (*_, label) in zip(predicted[32:], pairs[32:], strict=True)) >= 12


def test_pairs_that_nothing_has_taught_get_no_made_up_label():
    with pytest.raises(likewise.InputError, match="needs an LLM"):
        likewise.label(PAIRS[:2], labels=["same", "other"], llm="none", encoder=ENCODER)
    assert all(likewise.label(PAIRS[:2], labels=["same", "other"], llm=NoisyLLM(), encoder=ENCODER).predicted)


def test_a_pair_keeps_its_roles_and_loses_its_premise_first():
    shown = ClassForm(Task(["a", "b"], ["", ""], paired=True)).show(("word " * 500, "short claim"))
    assert shown == "Premise: " + "word " * 98 + "Hypothesis: short claim"


def test_entities_from_examples_slice_back_and_are_scored(run):
    text = "  Ravi Kumar 🙂 flew to Madrid, and Ravi Kumar stayed."
    rows = [
        *MARKED,
        {"text": text, "gold": "person: Ravi Kumar; location: Madrid"},
        {"text": "Nothing at all.", "gold": "none"},
    ]
    Path("t.json").write_text(json.dumps(rows))
    run("label", "t.json", "--entities", "-o", "out.csv")
    found, nothing = (json.loads(row["predicted"]) for row in read_csv("out.csv")[-2:])
    assert mentions(found) == [("person", "Ravi Kumar"), ("location", "Madrid"), ("person", "Ravi Kumar")]
    assert all(text[span["start"] : span["end"]] == span["text"] for span in found) and nothing == []
    figures = json.loads(run("evaluate", "out.csv", "--gold", "gold", "--json").stdout)
    assert (figures["f1"], figures["pooled_jaccard"], figures["rows"]) == (1, 1, 2)


def test_usual_entity_types_from_names_alone():
    result = likewise.label(["Angela Merkel visited Siemens in Munich."], entities=True, labels=["Person", "place"])
    assert mentions(result.predicted[0]) == [("Person", "Angela Merkel"), ("place", "Munich")]


def test_other_entity_types_from_names_alone_teach_the_tagger():
    texts = [row["text"] for row in MARKED]
    result = likewise.label(texts, entities=True, labels=["person", "gene"], llm=NoisyLLM(), llm_rows=20)
    assert result.stats["decided_by"] == {"llm": 20, "encoder": 6}


@pytest.mark.parametrize("settings", [{}, {"labeller": "google-t5/t5-small", "epochs": 1}])
def test_lpl_marks_only_what_is_in_the_text(settings):
    texts = [f"{person} flew to {place}." for person, place in zip(PEOPLE, PLACES, strict=True)]
    result = likewise.label(texts, entities=True, source=MARKED, method="lpl", set=settings | {"rounds": 2}, llm=LLM)
    for text, row in zip(texts, result.table, strict=True):
        assert (
            row["note"] == "no valid answer"
            if row["predicted"] is None
            else all(s["text"] in text for s in row["predicted"])
        )
    assert settings or any(result.predicted)


@pytest.mark.parametrize(
    ("reply", "cut_off", "answer"),
    [
        ("person: ann lee; person: Bob; animal: Rome", False, (Span(0, 7, 0),)),
        ("none", False, ()),
        ("I am not sure", False, None),
        ("person: Bob", False, None),
        ("location: Rome; person: Ann", True, (Span(11, 15, 1),)),
    ],
)
def test_an_unreadable_reply_is_not_no_entities(reply, cut_off, answer):
    form = EntityForm(Task(["person", "location"], ["", ""]))
    assert form.read("Ann Lee in Rome", Written(reply, cut_off=cut_off)).answer == answer


def test_mentions_are_whole_words_in_any_script():
    assert locate("Ann, Anna and Ann Lee", [(0, "Ann"), (1, "Ann Lee")]) == [(0, 3, 0), (14, 21, 1)]
    assert locate("我在北京见了李明", [(0, "北京")]) == [(2, 4, 0)]
    assert split_words("北京 हिन्दी é!") == [(0, 1), (1, 2), (3, 9), (10, 11), (11, 12)]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ([{"start": 2, "end": 99, "type": "x"}], "not inside its text"),
        ([{"start": 0, "end": 3, "type": "x", "text": "Bob"}], "covers 'Ann'"),
        ([{"start": 0, "end": 5, "type": "x"}, {"start": 4, "end": 7, "type": "x"}], "overlap"),
        ("person: Bob", "not in the text"),
        ("Ann", "Cannot read"),
    ],
)
def test_bad_spans_name_the_row(cell, message):
    with pytest.raises(likewise.InputError, match=message) as error:
        read_spans(cell, "Ann Lee", "row 7")
    assert "row 7" in str(error.value)


def test_a_source_label_outside_labels_names_the_row():
    with pytest.raises(likewise.InputError, match="'location' in row 1 of --source"):
        likewise.label(["a"], entities=True, source=MARKED, labels=["person"])


@given(st.lists(st.tuples(st.sets(st.integers(0, 5)), st.sets(st.integers(0, 5))), min_size=1, max_size=4))
def test_pooled_jaccard_follows_from_f1(rows):
    """Invariant 9."""
    predicted, gold = ([[(i, i + 1, "x") for i in some] for some in side] for side in zip(*rows, strict=True))
    figures = entity_figures(predicted, gold, ["abcdef"] * len(rows))
    assert figures["pooled_jaccard"] == pytest.approx(figures["f1"] / (2 - figures["f1"]))
