"""A folder of made-up data sets, laid out as the benchmarks expect."""

from pathlib import Path

from benchmarks.processes import write_rows
from tests.conftest import TOPICS, topic_rows

FEELINGS = {"negative": "I hate it", "positive": "I love it", "neutral": "It is on Monday"}
PEOPLE, PLACES = ["Ann Lee", "Tom Hill", "Eva Cruz", "Raj Rao"], ["Oslo", "Lima", "Cairo"]


def classes() -> list[dict]:
    """Ten labels that take turns: each of five topics in two halves."""
    by_label: dict[str, list[dict]] = {}
    for text, topic in topic_rows(10**4, list(TOPICS)[:5]):
        label = topic if any(subject in text for subject in TOPICS[topic][:3]) else f"more {topic}"
        by_label.setdefault(label, []).append({"text": text, "label": label})
    return [row for turn in zip(*by_label.values(), strict=True) for row in turn]


def feelings(rows: list[dict]) -> list[dict]:
    labels = list(FEELINGS) * len(rows)
    return [
        {"text": f"{row['text']}. {FEELINGS[label]}", "label": label} for row, label in zip(rows, labels, strict=False)
    ]


def two_topics(rows: list[dict]) -> list[dict]:
    pairs = zip(rows[::3], rows[1::3], strict=False)
    return [{"text": f"{a['text']}. {b['text']}", "labels": sorted({a["label"], b["label"]})} for a, b in pairs]


def trips() -> list[dict]:
    def span(text: str, words: str, kind: str) -> dict:
        return {"start": text.index(words), "end": text.index(words) + len(words), "type": kind}

    texts = [(f"{person} flew to {place}.", person, place) for place in PLACES for person in PEOPLE]
    return [{"text": text, "entities": [span(text, a, "person"), span(text, b, "location")]} for text, a, b in texts]


def answered(rows: list[dict], key: str) -> list[dict]:
    """With the answers of an LLM that is always right."""
    return [
        row | {"example": i < 20, "answer": row[key], "second": rows[i - 1][key], "sure": "high"}
        for i, row in enumerate(rows)
    ]


def write_data(folder: Path) -> Path:
    rows = classes()
    files = {
        "banking77/train": rows[:200],
        "banking77/test": rows[200:230],
        "massive-scenario/train": rows[:200],
        "sentiment/target-sst": feelings(rows[70:110]),
        "clinc150/train": rows[:200],
        "clinc150/test": rows[200:410],
        "clinc150/oos-test": [{"text": text} for text, _ in topic_rows(10, ["pets"])],
        "sentiment/source-amazon": feelings(rows[:30]),
        "sentiment/target-dynasent": feelings(rows[30:70]),
        "multi-label/nlupp-banking/train": two_topics(rows[:90]),
        "multi-label/nlupp-banking/test": two_topics(rows[90:150]),
        "own-entities/music/train": trips()[:8],
        "own-entities/music/test": trips()[8:],
        "answered/banking77": answered(rows[:50], "label"),
        "answered/nlupp-banking": answered(two_topics(rows[:120]), "labels"),
    }
    for name, some in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_rows(folder / f"{name}.jsonl", some)
    return folder
