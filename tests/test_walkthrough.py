"""The walk-through's commands, as they are printed, on the real table that ships for it."""

import re
import shlex
import shutil
from collections import Counter
from pathlib import Path

import likewise
from tests.conftest import DEMO, ENCODER, TOPICS, partly_labelled, read_csv, read_rows, topic_rows, write_rows

PAGE = Path(__file__).parents[1] / "docs/walkthrough.md"
ENCODING_COMMANDS = ("discover", "pick", "label", "report")


def test_its_commands_lead_from_an_unread_table_to_shares(run):
    shutil.copytree(DEMO.parent, "demo")
    for command in re.findall(r"\$ likewise (.*)", PAGE.read_text(encoding="utf-8")):
        words = shlex.split(command)
        run(*words, *["--encoder", ENCODER] * (words[0] in ENCODING_COMMANDS))
        if words[0] in ("pick", "audit"):  # as a reader who skips the labelling does
            write_rows(words[-1], [row | {"label": row["gold"]} for row in read_rows(words[-1])])
    table = read_csv("demo/changes.csv")
    assert sum(row["rows"] for row in read_rows("found.xlsx")) == len(table)
    assert "Library" in Path("report.html").read_text(encoding="utf-8")

    accuracy = likewise.evaluate("labelled.csv", gold="gold")["accuracy"]
    low, high = likewise.evaluate("audit.xlsx", against="labelled.csv")["interval"]
    assert accuracy > 0.6  # always saying Library gets 0.41
    assert low - 0.05 < accuracy < high + 0.05  # another processor draws other rows, and one audit in 20 misses

    true, shares = Counter(row["gold"] for row in table), likewise.shares("labelled.csv", audit="audit.xlsx")["shares"]
    missed = [one["label"] for one in shares if not one["low"] <= true[one["label"]] / len(table) <= one["high"]]
    assert len(shares) >= 9
    assert len(missed) <= 1
    assert all(one["high"] - one["low"] < 0.12 for one in shares)


def test_a_label_lists_examples_are_not_taken_for_known_labels():
    rows = topic_rows(42)
    labels = [{"label": name, "examples": [text for text, label in rows if label == name]} for name in TOPICS]
    table = partly_labelled(topic_rows(49), 1)
    result = likewise.label(table, labels=labels, other="other", encoder=ENCODER)
    assert not any(row["note"] for row in result.table)
    assert len(likewise.audit(result.table, 48).rows) == 48
