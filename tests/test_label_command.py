import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from likewise.job.output import OUTPUT_COLUMNS
from likewise.tables.files import EXTENSIONS, read_table, write_table
from likewise.tables.records import to_records
from tests.conftest import DEMO, ENCODER, read_csv

QUICK = ("--encoder", ENCODER)
SMALL = (
    "id,text,label\n007,my card was charged twice,NA\nNA,the parcel is late,None\nnull,,\n1.0,,NA\n,late delivery,\n"
)


def test_the_demo_table_is_labelled_summed_up_and_scored(run):
    said = run("label", DEMO, "-o", "out.csv", "--stats", "stats.json", *QUICK)
    rows, stats = read_csv("out.csv"), json.loads(Path("stats.json").read_text())
    assert list(rows[0]) == ["id", "text", "label", "gold", *OUTPUT_COLUMNS]
    assert [{key: row[key] for key in ("id", "text", "label", "gold")} for row in rows] == read_csv(DEMO)
    assert stats["decided_by"] == {"encoder": 35, "given": 15}
    assert not said.stdout and all(word in said.stderr for word in ("billing", "given 15", "Unsure", "Next:"))
    figures = json.loads(run("evaluate", "out.csv", "--gold", "gold", "--json").stdout)
    assert figures["accuracy"] == sum(row["predicted"] == row["gold"] for row in rows if not row["label"]) / 35 > 0.6
    assert "coverage 100.0%" in run("evaluate", "out.csv", "--gold", "gold").stdout
    assert "nothing to score" in run("evaluate", "out.csv", status=2).stderr


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_each_format_keeps_odd_values_and_blank_rows(run, extension):
    Path("small.csv").write_text(SMALL)
    write_table(read_table(Path("small.csv")), Path(f"in{extension}"))
    run("label", f"in{extension}", "-o", f"out{extension}", *QUICK)
    rows = list(to_records(read_table(Path(f"out{extension}"))))
    assert [row["id"] or "" for row in rows] == ["007", "NA", "null", "1.0", ""]
    assert [row["predicted"] or "" for row in rows] == ["NA", "None", "", "NA", "None"]
    assert [row["note"] or "" for row in rows] == ["", "", "blank text", "blank text", ""]


def test_the_same_input_gives_the_same_bytes(run):
    for name in ("a.xlsx", "b.xlsx"):
        run("label", DEMO, "-o", name, "--no-cache", *QUICK)
    assert Path("a.xlsx").read_bytes() == Path("b.xlsx").read_bytes()


def test_where_and_min_confidence_leave_notes(run):
    run(
        "label",
        DEMO,
        "-o",
        "out.csv",
        "--where",
        "gold=bug",
        "--where",
        "Gold=billing",
        "--min-confidence",
        "0.9",
        *QUICK,
    )
    rows = read_csv("out.csv")
    assert all(row["note"] == "left out by --where" for row in rows if row["gold"] not in ("bug", "billing"))
    unsure = [row for row in rows if row["confidence"] and float(row["confidence"]) < 0.9]
    assert unsure and all(
        (row["predicted"], row["decided_by"], row["note"]) == ("", "", "confidence below 0.9") for row in unsure
    )
    assert json.loads(run("evaluate", "out.csv", "--gold", "gold", "--json").stdout)["coverage"] < 0.5


def test_examples_match_rows_and_later_files_win(run):
    Path("t.csv").write_text("title,body,label\nLate,parcel,\nLate,parcel,\nCharged,twice,Billing\nSlow,courier,\n")
    Path("a.csv").write_text("title,body,tag\nLate,parcel,billing \nCharged,twice,delivery\nHigh,invoice,Billing\n")
    Path("b.csv").write_text("Title,body,label\nLate,parcel,delivery\n")
    files = ("--examples", "a.csv", "--examples", "b.csv", "--rename", "tag=label")
    said = run("label", "t.csv", "-o", "out.csv", "--text", "title", "--text", "body", *files, *QUICK).stderr
    assert [(row["predicted"], row["decided_by"]) for row in read_csv("out.csv")] == [
        ("delivery", "given"),
        ("delivery", "given"),
        ("Billing", "given"),
        ("delivery", "encoder"),
    ]
    assert "3 match rows of the table, 1 do not, 2 conflict" in said


def test_labels_from_a_file_with_descriptions(run):
    Path("t.csv").write_text("text\nmy dog is ill\nthe loan rate rose\n")
    Path("labels.txt").write_text("A, B: pets and animals\n\n12:30: banks and money\n")
    run("label", "t.csv", "-o", "out.csv", "--labels", "labels.txt", "--llm", "none", *QUICK)
    assert [row["predicted"] for row in read_csv("out.csv")] == ["A, B", "12:30"]


def test_last_weeks_output_loses_nothing(run):
    run("label", DEMO, "-o", "1.csv", *QUICK)
    run("label", "1.csv", "-o", "2.csv", *QUICK)
    run("label", "2.csv", "-o", "3.csv", *QUICK)
    assert [row["confidence_previous"] for row in read_csv("3.csv")] == [row["confidence"] for row in read_csv("1.csv")]
    assert len(read_csv("3.csv")[0]) == 4 + 3 * len(OUTPUT_COLUMNS)


def test_a_table_in_another_language_gets_a_multilingual_encoder(run):
    texts = [
        "Mein Hund ist krank und frisst nicht",
        "Die Zinsen für meinen Kredit sind gestiegen",
        "Unsere Katze schläft viel",
    ]
    Path("t.csv").write_text(
        "text,label\n" + "".join(f"{t},{name}\n" for t, name in zip(texts, ["pets", "money", ""], strict=True))
    )
    assert "multilingual" in run("label", "t.csv", "-o", "out.csv").stderr
    assert read_csv("out.csv")[2]["predicted"] == "pets"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.csv -o out.csv", "no file missing.csv"),
        ("t.csv -o out.csv --text txt", "Did you mean 'text'"),
        ("t.csv -o out.csv --label nothing", "no column 'nothing'"),
        ("bare.csv -o out.csv", "no labels to learn from"),
        ("bare.csv -o out.csv --labels one", "only label"),
        ("t.csv -o out.csv --examples empty.csv", "Label some first"),
        ("t.csv -o out.csv --labels billing,bug", "of t.csv is not among --labels"),
        ("t.csv -o out.csv --labels missing.txt", "no file missing.txt"),
        ("t.csv -o out.csv --label id --examples many.csv", "limit on classes"),
        ("t.csv -o ./t.csv", "would overwrite"),
        ("t.csv -o out.csv --stats out.csv", "would overwrite"),
        ("t.csv -o nowhere/out.csv", "Cannot write"),
        ("t.csv -o out.doc", "Cannot tell the format"),
        ("t.csv -o out.csv --where gold=nothing", "matches --where"),
        ("t.csv -o out.csv --min-confidence 80", "from 0 to 1"),
        ("t.csv -o out.csv --llm-rows many", "whole number"),
        ("t.csv -o out.csv --encoder ./no/such/folder", "Cannot get the model"),
        (f"t.csv -o out.csv --llm {ENCODER}", "writes no text"),
        ("t.csv -o out.csv --device quantum", "Cannot use the device"),
        ("t.csv -o out.csv --method lpl --set round=2", "Did you mean 'rounds'"),
        ("t.csv -o out.csv --method lpl --set rounds=0", "from 1 up"),
        ("t.csv -o out.csv --method lpl --llm none", "needs an LLM"),
        ("t.csv -o out.csv --method magic", "no method 'magic'"),
        ("t.csv -o out.csv --base-url http://127.0.0.1:1/v1", "add --llm NAME"),
    ],
)
def test_a_mistake_gets_one_message_and_no_output(run, arguments, message):
    shutil.copy(DEMO, "t.csv")
    Path("bare.csv").write_text("text\nhello\n")
    Path("empty.csv").write_text("text,label\nhello,\n")
    Path("many.csv").write_text("text,id\n" + "".join(f"row {i},c{i}\n" for i in range(1001)))
    said = run("label", *arguments.split(), status=2).stderr
    assert message in said and said.count("Error:") == 1
    assert {path.name for path in Path().iterdir()} == {"t.csv", "bare.csv", "empty.csv", "many.csv"}
    assert Path("t.csv").read_bytes() == DEMO.read_bytes()


@pytest.mark.parametrize("arguments", [["--help"], ["label", DEMO, "-o", "out.csv", "--text", "wrong"]])
def test_help_and_a_wrong_column_load_no_model_code(tmp_path, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "likewise", *arguments]
    lines = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "click" in imported and not imported & {"torch", "transformers", "sklearn", "scipy"}


def test_a_label_cannot_drive_the_terminal(run):
    Path("t.csv").write_text("text,label\na,[red]x\x1b[2J\nb,y\n")
    said = run("label", "t.csv", "-o", "out.csv", *QUICK).stderr
    assert "[red]x\\x1b[2J" in said and "\x1b" not in said
