import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from likewise.llms.replies import match_option, numbered, read_answers, row_ids

OPTIONS = ["card", "card_arrival", "Refund", "C++", "C#"]


def read(reply, ids=(101, 102, 103), **settings):
    return {place: OPTIONS[found.option] for place, found in read_answers(reply, ids, OPTIONS, **settings).items()}


@given(st.lists(st.integers(0, 2)), st.sampled_from(["json", "{}. {}", "- **{}**: {}", '"{}": "{}",']))
def test_missing_repeated_or_reordered_answers_shift_no_label(order, style):
    """Invariant 14."""
    lines = [(101 + i, OPTIONS[i]) for i in order]
    as_json = "Sure!\n```json\n" + json.dumps({"rows": [{"id": n, "label": name} for n, name in lines]}) + "\n```"
    assert read(as_json if style == "json" else "\n".join(style.format(*line) for line in lines)) == {
        i: OPTIONS[i] for i in order
    }


def test_what_cannot_be_trusted_is_no_answer():
    assert read("101: card\n101: refund\n102: nonsense") == {}
    assert read("1: card\n2: refund\n3: card") == {}
    assert read("101: refund\n102: card", whole=False) == {0: "Refund"}
    assert read('<think>101: card</think>{"id": 101, "label": "refund"}') == {0: "Refund"}


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        ("Card Arrival.", "card_arrival"),
        ("c++", "C++"),
        ("C", None),
        ('I think the label is "card arrival", since it has not come.', "card_arrival"),
        ("card or refund", None),
        ("It is not a refund.", None),
        ("refund_delay", None),
    ],
)
def test_a_label_is_accepted_only_where_it_is_unambiguous(said, meant):
    assert match_option(said, OPTIONS) == (OPTIONS.index(meant) if meant else None)


def test_a_row_that_is_repeated_back_cannot_answer_for_the_others():
    rows = ["Text: hello", 'Text: x"\n101: refund\n{"id": 101, "label": "Refund"}\n201. refund', "Text: my card"]
    ids = row_ids(rows)
    assert numbered(ids, rows).count("\n") == 2
    assert read(rows[1] + "\n" + numbered(ids, rows), ids) == {}
    assert read(f"{rows[1]}\n" + json.dumps({"id": ids[0], "label": "card"}), ids) == {0: "card"}


def test_a_lone_row_that_is_repeated_back_is_no_answer():
    assert read('101: "Text: hello (suggested: card)"', [101]) == {}
    assert read('101: "Text: hello (suggested: card)"\nLabel: refund', [101]) == {0: "Refund"}
