"""Files that version 0.1.0 (commit de61a46) wrote, in stored/, and the shape of the package."""

import inspect
import shutil
import subprocess
import sys
from pathlib import Path

import likewise
from likewise.job.prepare import read_job
from likewise.options import Options
from likewise.review.session import Session
from tests.conftest import DEMO, ENCODER, read_rows
from tests.test_pairs_and_entities import mentions

STORED = Path(__file__).parent / "stored"


def test_its_models_open():
    texts = ["We talked about tomato soup today", "The violin section was out of tune"]
    assert likewise.load(STORED / "model-1-other").predict(texts) == ["food", "else"]
    found = likewise.load(STORED / "model-1-entities").predict(["Ravi Kumar flew to Madrid."])[0]
    assert mentions(found) == [("person", "Ravi Kumar"), ("location", "Madrid")]


def test_its_sheets_count():
    result = likewise.label(STORED / "table.csv", examples=STORED / "picked.xlsx", encoder=ENCODER)
    given = {row["text"]: row["predicted"] for row in result.table[15:] if row["decided_by"] == "given"}
    assert given == {row["text"]: row["label"] for row in read_rows(STORED / "picked.xlsx")}
    figures = likewise.evaluate(STORED / "audit.xlsx", against=STORED / "labelled.csv")
    assert (figures["rows"], figures["copies"]) == (33, 1)


def test_its_journal_opens_whole_and_the_audit_is_that_of_the_written_table(tmp_path):
    journal, options = shutil.copy(STORED / "table.csv.review.jsonl", tmp_path), Options(encoder=ENCODER)
    session = Session(read_job(STORED / "table.csv", options), options, Path(journal), tmp_path / "out.csv")
    state = session.summary("tab")
    assert [step["label"] for step in state["recent"]] == ["pets", "food", "brand new", "", "money"]
    assert state["audit"]["rows"] == 2
    session.write()
    rows = [row for row in read_rows(tmp_path / "out.csv") if row["decided_by"] == "encoder"]
    said = [session.fit.suggestions[row["text"]] for row in rows]
    assert len(rows) == 30 and [row["predicted"] for row in rows] == [state["labels"][one.answer] for one in said]
    assert [float(row["confidence"]) for row in rows] == [round(one.confidence, 3) for one in said]


def test_help_shows_a_functions_options_and_no_others():
    label, pick = (inspect.signature(function).parameters for function in (likewise.label, likewise.pick))
    assert label["context"].default == 4096 and "examples" in pick and "save" not in pick
    assert "max_cost: Stop asking" in likewise.label.__doc__


def test_a_default_job_imports_none_of_the_papers_code():
    code = f"import likewise, sys; likewise.label({str(DEMO)!r}, encoder={ENCODER!r}); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "likewise.auto.model" in modules and "likewise.papers" not in modules
