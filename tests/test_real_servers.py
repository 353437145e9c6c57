import os
import shutil

import pytest

import likewise
from tests.conftest import ENCODER, LLM, partly_labelled, topic_rows
from tests.real_servers import ollama, transformers_serve

LABELS = ["food", "money", "pets"]
TABLE = partly_labelled(topic_rows(12, LABELS), 6)
MARKED = [
    {"text": "Ann flew to Rome.", "entities": "person: Ann; location: Rome"},
    {"text": "Bob lives in Oslo.", "entities": "person: Bob; location: Oslo"},
    {"text": "Maria moved to Paris.", "entities": None},
    {"text": "Tom works in Berlin.", "entities": None},
]


def mark_entities(address, name):
    """The rows that were asked about. Each has spans of its own text, or says why it has none."""
    result = likewise.label(MARKED, entities=True, method="knn", llm=name, base_url=address, encoder=ENCODER)
    assert result.stats["llm"]["completion_tokens"] > 0 and not result.stats["llm"]["halted"]
    for row in result.table[2:]:
        spans = row["predicted"]
        assert "no valid answer" in row["note"] if spans is None else all(one["text"] in row["text"] for one in spans)
    return result.table[2:]


def test_transformers_serve_which_ignores_schemas():
    with transformers_serve(LLM) as (address, name):
        result = likewise.label(TABLE[:9], method="bids", llm=name, base_url=address, encoder=ENCODER, concurrency=1)
        mark_entities(address, name)
    assert result.stats["llm"]["completion_tokens"] > 0 and not result.stats["llm"]["halted"]
    # So small a model often writes no valid answer. Then it must get no label.
    assert all(row["predicted"] in LABELS or "no valid answer" in row["note"] for row in result.table)


@pytest.mark.skipif(not shutil.which("ollama") and not os.environ.get("CI"), reason="needs ollama, which CI installs")
def test_ollama_gives_valid_answers():
    with ollama(LLM) as (address, name):
        options = {"llm": name, "base_url": address, "encoder": ENCODER}
        for method, settings in [("bids", {}), ("mdl", {"sets": 1, "demonstrations": 1})]:
            result = likewise.label(TABLE, method=method, set=settings, **options)
            assert result.stats["decided_by"] == {"given": 6, "llm": 6}
        assert min(row["confidence"] for row in result.table) < 0.9  # an answer without logprobs never gets so little
        assert any(row["predicted"] for row in mark_entities(address, name))
        with pytest.raises(likewise.InputError, match="not found"):
            likewise.label(TABLE, **options | {"llm": "missing"})
