import random

import openpyxl
import pandas as pd
import pytest

import likewise
from likewise.auto.checking import held_out, suspects
from likewise.job.prepare import read_job
from likewise.options import TaskOptions
from likewise.tables.records import from_records
from tests.conftest import ENCODER, TOPICS, read_csv, topic_rows, write_rows

QUICK = ("--encoder", ENCODER)


def flipped(count, wrong):
    """The first rows have the label that `wrong` gives."""
    rows = [{"id": i, "text": text, "label": label, "gold": label} for i, (text, label) in enumerate(topic_rows(280))]
    return [row | {"label": wrong(row["gold"])} for row in rows[:count]] + rows[count:]


def at_random(seed=0):
    chance = random.Random(seed)
    return lambda label: chance.choice([name for name in TOPICS if name != label])


def test_a_sheet_ranks_wrong_labels_and_its_corrections_overrule_the_table(run):
    write_rows("table.csv", [*flipped(20, at_random()), {"id": 280, "text": "my sick puppy needs a vet"}])
    assert "of 280 given labels are wrong" in run("check", "table.csv", "-n", 25, "-o", "sheet.xlsx", *QUICK).stdout
    assert "--force" in run("check", "table.csv", "-o", "sheet.xlsx", status=2).stderr
    book = openpyxl.load_workbook("sheet.xlsx")
    header, *rows = book.active.values
    assert header == ("id", "text", "label", "gold", "row_key", "suggested", "error_chance", "correction")
    assert {int(row[0]) for row in rows[:20]} == set(range(20)) and all(row[5] == row[3] for row in rows[:20])
    assert [row[6] for row in rows] == sorted((row[6] for row in rows), reverse=True)
    for number, row in enumerate(rows[:15], 2):
        book.active.cell(number, 8).value = row[3].upper()
    book.save("sheet.xlsx")
    said = run("label", "table.csv", "--examples", "sheet.xlsx", "-o", "out.csv", *QUICK).stderr
    assert "overrule 15 of" in said and "0 conflict" in said
    assert {row["id"] for row in read_csv("out.csv")[:280] if row["predicted"] != row["gold"]} == {
        str(row[0]) for row in rows[15:20]
    }


def test_it_estimates_the_errors_and_names_the_confusion():
    table = pd.DataFrame(flipped(70, lambda label: "food" if label == "pets" else label))
    sheet = likewise.check(table, encoder=ENCODER)
    assert set(sheet.table["id"][:10]) == set(table.query("label != gold")["id"]) and 5 < sheet.estimated_wrong < 15
    assert [(one["given"], one["suggested"]) for one in sheet.confused] == [("food", "pets")]
    assert likewise.check(flipped(0, None), encoder=ENCODER).estimated_wrong < 2


def test_copies_do_not_vouch_for_each_other_and_rows_beyond_the_fit_are_judged(monkeypatch):
    monkeypatch.setattr(suspects, "FITTED_TEXTS", 200)
    monkeypatch.setattr(held_out, "PART_ROWS", 120)
    table = flipped(14, at_random())
    table += [row | {"text": row["text"].upper()} for row in table[:14]] * 2
    assert {row["id"] for row in likewise.check(table, 42, encoder=ENCODER).table} == set(range(14))


def test_several_labels_a_row():
    pairs = zip(topic_rows(210), random.Random(0).sample(topic_rows(210, seed=1), 210), strict=True)
    table = [{"text": f"{a}. {b}.", "label": sorted({one, other})} for (a, one), (b, other) in pairs]
    right = [row["label"] for row in table]
    for row in table[:8]:
        row["label"] = [*row["label"], next(name for name in TOPICS if name not in row["label"])]
    sheet = likewise.check(table, 10, multi=True, encoder=ENCODER)
    assert (
        sum(row < 8 and one["suggested"] == right[row] for row, one in zip(sheet.rows, sheet.table, strict=True)) >= 6
    )


def labels_after(table, *sheets):
    job = read_job(table, TaskOptions(examples=[pd.DataFrame(sheet) for sheet in sheets]))
    return [job.labels.values[answer] for answer in job.given]


def test_a_correction_overrules_only_the_label_that_was_in_doubt():
    table = [{"text": "same", "label": "a"}, {"text": "same", "label": "b"}, {"text": "other", "label": "a"}]
    sheet = [table[0] | {"error_chance": 0.9, "correction": "c"}, table[2] | {"error_chance": 0.5, "correction": None}]
    assert labels_after(table, sheet) == ["c", "b", "a"]
    assert labels_after(table, sheet, [sheet[0] | {"correction": "d"}]) == ["d", "b", "a"]
    assert labels_after(table, [{"text": "other", "correction": "b"}]) == ["a", "b", "b"]
    with pytest.warns(likewise.Remark, match="changes nothing"):
        assert labels_after(table, sheet[1:]) == ["a", "b", "a"]
    with pytest.warns(likewise.Remark, match="is not read"):
        assert labels_after(table, [table[2] | {"correction": "a user's own column"}]) == ["a", "b", "a"]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [(6, {}, "Label at least 10"), (50, {"n": 0}, "at least 1"), (50, {"entities": True}, "Leave out --entities")],
)
def test_what_cannot_be_checked_is_explained(rows, options, message):
    with pytest.raises(likewise.InputError, match=message):
        likewise.check(flipped(0, None)[:rows], **options)


@pytest.mark.parametrize("order", [1, -1])
def test_a_correction_overrules_another_file_in_either_order(order):
    given = [{"text": "tomato soup", "label": "money"}, {"text": "a tax refund", "label": "money"}]
    corrections = [{"text": "tomato soup", "given": "money", "error_chance": 0.9, "correction": "food"}]
    files = [from_records(rows, "rows") for rows in (given, corrections)][::order]
    assert likewise.label(["tomato soup", "a tax refund"], examples=files, encoder=ENCODER).predicted == [
        "food",
        "money",
    ]
