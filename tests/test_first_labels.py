"""The first labels must not undo what the names gave, and a label list's own examples must not flatter the fit."""

import random

import numpy as np
import pytest

import likewise
from likewise.predictions import Labelled
from likewise.task import FEWEST_FOR_OTHER, Task
from tests.conftest import ENCODER, TOPICS, accuracy, topic_rows


@pytest.fixture(autouse=True)
def vectors_are_shared(monkeypatch, tmp_path_factory, own_cache):
    monkeypatch.setenv("LIKEWISE_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "vectors"))


def label(examples, rows, labels):
    return likewise.label([text for text, _ in rows], examples=examples or None, labels=labels, encoder=ENCODER)


@pytest.mark.parametrize("count", [3, 10])
def test_the_first_examples_cost_nothing_against_names_alone(count):
    rows = topic_rows(350)
    examples = random.Random(0).sample(rows, count)
    rows = [row for row in rows if row not in examples]
    by_names, taught = (accuracy(label(some, rows, list(TOPICS)).predicted, rows) for some in ([], examples))
    assert taught >= by_names - 0.02 > 0.9


@pytest.mark.parametrize("count", [0, 3])
def test_typical_rows_teach_but_do_not_vouch_for_each_other(count):
    """Each label's typical rows are about one thing, and its name says nothing. No row shows how well that works."""
    rows = topic_rows(350)
    typical = {topic: [text for text, _ in rows if things[0] in text] for topic, things in TOPICS.items()}
    listed = [{"label": f"k{place}", "examples": texts} for place, texts in enumerate(typical.values())]
    rows = [(text, f"k{list(TOPICS).index(topic)}") for text, topic in rows if text not in typical[topic]]
    result = label(rows[:count], rows[count:], listed)
    right, sure = accuracy(result.predicted, rows[count:]), np.mean([row["confidence"] for row in result.table])
    assert right > 0.9 and 0.5 < sure < 0.75


def test_a_first_group_of_like_rows_does_not_make_all_others_unsure():
    rows = topic_rows(700)
    listed = [{"label": topic, "examples": [text for text, of in rows[:70] if of == topic]} for topic in TOPICS]
    group = [row for row in rows[70:] if row[1] == "weather"][:25]
    others = [row for row in rows[70:] if row not in group]
    result = label(group, others, listed)
    assert accuracy(result.predicted, others) > 0.95 and np.mean([row["confidence"] for row in result.table]) > 0.55


def test_typical_rows_make_way_for_a_persons_in_whatever_order_they_come():
    task, typical, given = Task(["a", "b"], ["", ""], "", False), Labelled(["x", "y"], [0, 1]), Labelled(["y"], [0])
    assert task.with_examples(typical=typical).only_typical
    for mixed in (
        task.with_examples(given, typical=typical),
        task.with_examples(given).with_examples(typical=typical),
        task.with_examples(typical=typical).with_examples(given),
    ):
        assert (list(mixed.examples), list(mixed.source), mixed.typical) == ([("y", 0)], [("x", 0)], {"x"})


def test_typical_rows_stay_examples_until_other_has_enough():
    task = Task(["a", "b", "else"], [""] * 3, "", False, other=2).with_examples(typical=Labelled(["x"], [1]))
    few = task.with_examples(Labelled.of((str(row), 0) for row in range(FEWEST_FOR_OTHER - 1)))
    assert "x" in few.examples.items and not few.source
    assert list(few.with_examples(Labelled(["last"], [1])).source) == [("x", 1)]
