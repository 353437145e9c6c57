import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import likewise
from likewise.job.output import OUTPUT_COLUMNS
from likewise.targets.metrics import interval, safe_threshold
from tests.conftest import DEMO, ENCODER, TOPICS, partly_labelled, read_csv, topic_rows

QUICK = ("--encoder", ENCODER)
GOLD = {row["id"]: row["gold"] for row in read_csv(DEMO)}


def fill_in(path, keep):
    """As a person might: sorted, half finished, in capitals, and with the texts touched."""
    book = openpyxl.load_workbook(path)
    header, *rows = [list(row) for row in book.active.values]
    for number, row in enumerate(sorted(rows, reverse=True), 2):
        row[1], row[-1] = f"{row[1]} (seen)", GOLD[row[0]].upper() if number - 2 < keep else None
        for place, value in enumerate(row, 1):
            book.active.cell(number, place).value = value
    book.save(path)
    return header, {row[0] for row in sorted(rows, reverse=True)[:keep]}


def test_a_picked_sheet_comes_back_as_given_rows(run):
    run("pick", DEMO, "-n", 10, "-o", "picked.xlsx", *QUICK)
    book = openpyxl.load_workbook("picked.xlsx")
    assert book.active.data_validations.dataValidation[0].sqref == "E2:E11"
    assert {cell.value for cell in book.worksheets[1]["E"]} == set(GOLD.values())
    header, filled = fill_in("picked.xlsx", 6)
    assert header == ["id", "text", "gold", "row_key", "label"]
    assert "--force" in run("pick", DEMO, "-n", 10, "-o", "picked.xlsx", status=2).stderr
    assert (
        "6 match rows of the table, 0 do not"
        in run("label", DEMO, "--examples", "picked.xlsx", "-o", "out.csv", *QUICK).stderr
    )
    newly = [row for row in read_csv("out.csv") if row["decided_by"] == "given" and not row["label"]]
    assert {row["id"] for row in newly} == filled and all(row["predicted"] == row["gold"] for row in newly)


def test_picks_cover_a_skewed_table_with_no_repeat_or_blank():
    rows = topic_rows(200, ["money"]) * 2 + topic_rows(90, ["food", "pets", "music"]) + [("", "")] * 5
    sheet = likewise.pick(pd.DataFrame(rows, columns=["text", "topic"]), 12, encoder=ENCODER).table
    assert sheet["text"].nunique() == 12 and set(sheet["topic"]) == {"money", "food", "pets", "music"}
    assert sheet["label"].isna().all()


def test_with_labels_picks_go_to_what_they_do_not_cover():
    rows = topic_rows(200, ["money", "food"]) + topic_rows(40, ["pets"])
    picked = likewise.pick(partly_labelled(rows, 60), 6, encoder=ENCODER).rows
    assert min(picked) >= 60 and sum(row >= 200 for row in picked) >= 4


def test_an_audit_hides_predictions_and_is_scored_against_them(run):
    run("label", DEMO, "-o", "old.csv", *QUICK)
    run("label", "old.csv", "-o", "out.csv", *QUICK)
    run("audit", "out.csv", "-n", 20, "-o", "check.xlsx")
    header, filled = fill_in("check.xlsx", 15)
    assert not any(name.startswith(OUTPUT_COLUMNS[:4]) for name in header)
    figures = json.loads(run("evaluate", "check.xlsx", "--against", "out.csv", "--json").stdout)
    checked = [row for row in read_csv("out.csv") if row["id"] in filled]
    assert {row["decided_by"] for row in checked} == {"encoder"}
    assert (figures["rows"], figures["accuracy"]) == (15, sum(row["predicted"] == row["gold"] for row in checked) / 15)
    Path("other.csv").write_text("text,predicted\nelse,x\n")
    assert "no row in other.csv" in run("evaluate", "check.xlsx", "--against", "other.csv", status=2).stderr


@pytest.mark.parametrize(("truth", "rows"), [(0.98, 50), (0.88, 200), (0.6, 30)])
def test_the_interval_covers_the_truth_in_a_thousand_audits(truth, rows):
    bounds = np.array([interval(right, rows) for right in np.random.default_rng(0).binomial(rows, truth, 1000)])
    assert 0.94 <= ((bounds[:, 0] <= truth) & (truth <= bounds[:, 1])).mean() < 1


def test_the_threshold_keeps_its_promise():
    chance, kept = np.random.default_rng(0), []
    for _ in range(400):
        sure = chance.uniform(0.5, 1, 400)
        if found := safe_threshold(sure, chance.random(400) < sure, 0.85):
            kept.append((1 + found["confidence"]) / 2 >= 0.85)
    assert len(kept) > 240 and kept.count(False) <= 0.07 * 400  # 5%, and chance


def test_a_given_label_that_looks_wrong_is_listed_and_kept():
    table = partly_labelled(topic_rows(140), 70)
    table[1]["label"] = "sport"
    result = likewise.label(table, encoder=ENCODER)
    assert result.predicted[1] == "sport"
    labelled = [row | {"gold": row["predicted"]} for row in result.table]
    assert likewise.evaluate(labelled, gold="gold")["doubted"] == [{"row": 2, "given": "sport", "likelier": "food"}]


def test_rows_that_fit_no_label_are_found_and_grouped():
    rows = topic_rows(150, list(TOPICS)[:5]) + topic_rows(20, ["travel"])
    result = likewise.label(partly_labelled(rows, 100), other="none of these", encoder=ENCODER)
    assert result.predicted[150:].count("none of these") >= 16 and result.predicted[:150].count("none of these") <= 10
    assert dict(rows)[result.stats["figures"]["other_groups"][0]["texts"][0]] == "travel"


def test_label_does_not_overwrite_a_sheet(run):
    run("pick", DEMO, "-n", 3, "-o", "picked.csv", *QUICK)
    assert "someone's labels" in run("label", DEMO, "-o", "picked.csv", status=2).stderr


def test_spans_from_a_sheet_follow_the_tables_own_text(tmp_path):
    table = [{"text": "@Delta lost my bag"}]
    likewise.pick(table, 1, entities=True, encoder=ENCODER).save(tmp_path / "picked.csv")
    filled = [row | {"entities": "org: Delta"} for row in read_csv(tmp_path / "picked.csv")]
    assert filled[0]["text"].startswith("'")
    found = likewise.label(table, entities=True, examples=filled).predicted
    assert found == [[{"start": 1, "end": 6, "type": "org", "text": "Delta"}]]
