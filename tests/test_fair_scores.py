"""No score counts a row that taught the model, and an audit counts only for what it was drawn from."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import likewise
from likewise.evaluation import trials
from likewise.runtime.hub import find_model
from tests.conftest import ENCODER, partly_labelled, read_rows, topic_rows, write_rows
from tests.scripted_server import ScriptedServer, knowing

QUICK = ("--encoder", ENCODER)
# One row in five has a label that its text does not show, so every model makes mistakes.
ROWS = [
    (f"{'@-'[i % 2]}shop {text}", "pets" if i % 5 == 0 else label)
    for i, (text, label) in enumerate(topic_rows(120, ["food", "money", "pets"]))
]
GOLD = dict(ROWS)


def filled(sheet):
    return [row | {"label": GOLD[row["text"].lstrip("'")]} for row in sheet]


@pytest.fixture
def audited(run):
    """A labelled table, a filled-in audit of it, and the true accuracy on the audited rows."""
    write_rows("t.jsonl", partly_labelled(ROWS, 20))
    run("label", "t.jsonl", "-o", "out.csv", *QUICK)
    run("audit", "out.csv", "-n", 40, "-o", "check.csv")
    sheet, said = filled(read_rows("check.csv")), {row["text"]: row["predicted"] for row in read_rows("out.csv")}
    wrong = [row for row in sheet if row["label"] != said[row["text"]]]
    assert 0 < len(wrong) < 20
    return sheet, wrong


@pytest.mark.parametrize(
    ("how", "dropped"),
    [
        ("--examples", ()),
        ("--examples", ("audit_key", "row_key")),
        ("--source", ()),
        ("--source", ("audit_key",)),
        ("by hand", ("row_key",)),
    ],
)
def test_correcting_an_audits_errors_does_not_raise_its_figure(run, audited, how, dropped):
    sheet, wrong = audited
    if how == "by hand":
        fixes = {row["text"]: row["label"] for row in wrong}
        write_rows("out.csv", [r | {"predicted": fixes.get(r["text"], r["predicted"])} for r in read_rows("out.csv")])
    else:
        write_rows("fixes.xlsx", wrong)
        run("label", "t.jsonl", how, "fixes.xlsx", "-o", "out.csv", *QUICK)
    with pytest.raises(likewise.InputError, match="draw a new sample"):
        likewise.evaluate([{k: v for k, v in row.items() if k not in dropped} for row in sheet], against="out.csv")


@pytest.mark.parametrize("extension", [".csv", ".xlsx", ".jsonl", ".parquet"])
def test_an_audit_counts_after_sorting_renaming_and_saving_in_any_format(audited, extension):
    sheet, wrong = audited
    write_rows(f"mine{extension}", sorted(sheet, key=lambda row: row["text"]))
    write_rows(f"other{extension}", read_rows("out.csv")[::-1])
    figures = likewise.evaluate(f"mine{extension}", against=f"other{extension}")
    assert (figures["rows"], figures["accuracy"], figures["remarks"]) == (40, 1 - len(wrong) / 40, [])


def test_a_sheet_with_guarded_texts_matches_the_table_that_has_none(run, audited):
    write_rows("check.csv", audited[0])
    assert "40 match rows" in run("label", "t.jsonl", "--examples", "check.csv", "-o", "out.csv", *QUICK).stderr
    assert "as examples" in run("evaluate", "check.csv", "--against", "out.csv", status=2).stderr


@pytest.mark.parametrize("deleted", [False, True])
def test_hard_rows_left_out_of_an_audit_are_reported(audited, deleted):
    sheet, wrong = audited
    easy = [row | {"label": None} if row in wrong else row for row in sheet if not (deleted and row in wrong)]
    with pytest.warns(likewise.Remark, match=f"{len(wrong)} rows .* left blank"):
        figures = likewise.evaluate(easy, against="out.csv")
    assert figures["blank"] == len(wrong) and figures["accuracy_at_worst"] < figures["accuracy"] == 1


@pytest.mark.parametrize("dropped", ["", "audit_key"])
def test_a_row_pasted_four_times_counts_once(audited, dropped):
    sheet = [{name: cell for name, cell in row.items() if name != dropped} for row in audited[0]]
    once, pasted = (likewise.evaluate(sheet * times, against="out.csv") for times in (1, 4))
    assert (pasted["rows"], pasted["interval"], pasted["repeated"]) == (40, once["interval"], 120)
    with pytest.raises(likewise.InputError, match="two answers"):
        likewise.evaluate([*sheet, sheet[0] | {"label": "else"}], against="out.csv")


def test_a_text_that_is_drawn_twice_counts_twice():
    table = [{"text": text, "predicted": "a", "decided_by": "encoder"} for text in ["same"] * 9 + ["other"]]
    sheet = [row | {"label": "a" if row["text"] == "same" else "b"} for row in likewise.audit(table, 10).table]
    assert likewise.evaluate(sheet * 2, against=table)["accuracy"] == 0.9


def test_examples_and_their_copies_are_left_out_wherever_they_came_from(tmp_path):
    table = [row | {"gold": GOLD[row["text"]]} for row in partly_labelled(ROWS[:60], 20)]
    table += [{"text": f" {text.upper()}! ", "gold": label} for text, label in [ROWS[0], ROWS[70], ROWS[80]]]
    result = likewise.label(table, examples=ROWS[70:75], source=ROWS[80:85], encoder=ENCODER, save=tmp_path / "m")
    respelt = [row | {"decided_by": f" {row['decided_by'].title()} "} for row in result.table]
    bare = [{name: row[name] for name in ("text", "gold", "predicted", "confidence", "note")} for row in result.table]
    for labelled in (result.table, respelt, bare, likewise.load(tmp_path / "m").label(table).table):
        assert likewise.evaluate(labelled, gold="gold")["rows"] == 40
    assert sorted(likewise.audit(result.table, 100).rows) == list(range(20, 60))
    compared = likewise.compare(
        table, "encoder", label="gold", examples=ROWS[70:75], source=ROWS[80:85], encoder=ENCODER
    )
    assert compared["summary"][0]["rows"] == 61


def test_compare_runs_again_when_the_code_a_model_or_the_number_type_changes(run, monkeypatch):
    encoder = shutil.copytree(find_model(ENCODER).folder, "encoder")
    Path("code").mkdir()
    monkeypatch.setattr(trials, "__file__", str(Path("code/api/compare.py").resolve()))

    def stamps():
        likewise.compare(partly_labelled(ROWS[:30], 30), "encoder", keep=9, encoder=encoder, output="out")
        return {(path, path.stat().st_ino, path.stat().st_mtime_ns) for path in Path("out/runs").iterdir()}

    before = stamps()
    assert stamps() == before
    for change in (
        lambda: Path("code/method.py").write_text("changed"),
        lambda: Path(encoder, "config.json").touch(),
        lambda: monkeypatch.setenv("LIKEWISE_DTYPE", "bfloat16"),
    ):
        change()
        assert before != (before := stamps())


def test_compare_gives_the_same_costs_from_a_warm_cache():
    with ScriptedServer(knowing(GOLD), latency=0.1) as server:
        options = {"keep": 9, "encoder": ENCODER, "llm": "x", "base_url": server.url, "concurrency": 1}
        cold, warm = (likewise.compare(partly_labelled(ROWS[:40], 40), "bids", **options)["runs"][0] for _ in "12")
    assert warm["cached_answers"] > 0 and warm["tokens"] == cold["tokens"] > 0
    assert warm["seconds"] >= 0.1 * len(server.prompts)


def test_a_dry_run_counts_rows_that_min_confidence_would_leave_unlabelled():
    options = {"encoder": ENCODER, "llm": "x", "base_url": "http://127.0.0.1:1/v1", "llm_rows": 20}
    counts = [likewise.estimate(partly_labelled(ROWS, 20), min_confidence=p, **options)["llm_rows"] for p in (0, 0.9)]
    assert counts == [20, 20]


def test_evaluate_prints_into_a_pipe_of_any_encoding(run, monkeypatch):
    Path("t.json").write_text(json.dumps([{"text": "a", "label": "оплата", "predicted": "оплата"}]))
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    done = subprocess.run([sys.executable, "-m", "likewise", "evaluate", "t.json"], capture_output=True, check=True)
    assert b"Accuracy 100.0%" in done.stdout


def test_rows_deleted_from_two_joined_audits_are_reported(audited):
    second = filled(likewise.audit("out.csv", 40, seed=1).table)
    assert likewise.evaluate([*audited[0][1:], *second[2:]], against="out.csv")["skipped"] == 3
