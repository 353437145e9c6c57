"""The walk-through's commands, as they are printed, on the demo table."""

import re
import shlex
from collections import Counter
from pathlib import Path

import likewise
from tests.conftest import DEMO, ENCODER, TOPICS, partly_labelled, read_csv, read_rows, topic_rows, write_rows

PAGE = Path(__file__).parents[1] / "docs/walkthrough.md"


def test_its_commands_lead_from_an_unread_table_to_shares(run):
    gold = {row["text"]: row["gold"] for row in read_csv(DEMO)}
    for name in ("tickets.csv", "next-week.csv"):
        write_rows(name, [{"text": text} for text in gold])
    for command in re.findall(r"\$ likewise (.*)", PAGE.read_text(encoding="utf-8")):
        words = shlex.split(re.sub(r"-n \d+", "-n 20", command))
        run(*words)
        if words[0] in ("pick", "audit"):
            write_rows(words[-1], [row | {"label": gold[row["text"]]} for row in read_rows(words[-1])])
    assert sum(row["predicted"] == gold[row["text"]] for row in read_csv("next-week-labelled.csv")) >= 40
    run("shares", "labelled.csv", "--audit", "audit.xlsx", "-o", "shares.csv")
    true, shares = Counter(gold.values()), read_csv("shares.csv")
    assert {row["label"] for row in shares} == set(true)
    assert all(float(row["low"]) <= true[row["label"]] / len(gold) <= float(row["high"]) for row in shares)


def test_a_label_lists_examples_are_not_taken_for_known_labels():
    rows = topic_rows(42)
    labels = [{"label": name, "examples": [text for text, label in rows if label == name]} for name in TOPICS]
    table = partly_labelled(topic_rows(49), 1)
    result = likewise.label(table, labels=labels, other="other", encoder=ENCODER)
    assert not any(row["note"] for row in result.table)
    assert len(likewise.audit(result.table, 48).rows) == 48
