"""Which rows teach what: placeholders, annotation tools' files, label lists, and sheets matched to the table."""

import json
import warnings
from pathlib import Path

import pytest

import likewise
from likewise.job.prepare import read_job
from likewise.options import Options
from tests.conftest import DEMO, ENCODER, read_csv, topic_rows, write_rows

ROWS = topic_rows(30, ["food", "money"])


def given(table, **options):
    job = read_job(table, Options(**options))
    return [None if answer is None else job.labels.values[answer] for answer in job.given]


def spans(table, **options):
    job = read_job(table, Options(entities=True, **options))
    return [[(start, end, job.labels.values[kind]) for start, end, kind in answer] for answer in job.given]


@pytest.mark.parametrize("placeholder", ["NA", -1, "-1", "NULL", "n/a", "?", "TODO", "(null)"])
def test_a_placeholder_in_every_unlabelled_row_is_asked_about(placeholder):
    table = [{"text": text, "label": label if i < 8 else placeholder} for i, (text, label) in enumerate(ROWS)]
    for data, options in [(table, {}), (["new"], {"examples": table}), (table, {"labels": "food,money"})]:
        with pytest.raises(likewise.InputError, match="--missing"):
            given(data, **options)
    assert given(table, missing=placeholder)[7:9] == ["money", None]
    assert given(table, labels=["food", "money", placeholder])[8] == placeholder


def test_na_beside_blanks_or_in_its_share_of_the_examples_is_a_label(run):
    rows = [(text, "NA" if label == "food" else "EU") for text, label in ROWS]
    assert given([text for text, _ in rows], examples=rows)[:2] == ["NA", "EU"]
    write_rows("t.csv", [{"text": text, "label": label if i < 8 else -1} for i, (text, label) in enumerate(rows)])
    said = run("label", "t.csv", "-o", "out.csv", "--missing", "-1", "--encoder", ENCODER).stderr
    assert "taken for a real label" in said and {row["predicted"] for row in read_csv("out.csv")} == {"NA", "EU"}
    assert "--missing" in run("evaluate", "out.csv", status=2).stderr


@pytest.mark.parametrize(
    "row",
    [
        {"label": [[0, 3, "person"]]},
        {"entities": [{"id": 1, "label": "person", "start_offset": 0, "end_offset": 3}]},
        {"label": [{"start": 0, "end": 3, "text": "Ann", "labels": ["person"]}]},
        {"spans": [{"start": 0, "end": 3, "label": "person"}], "answer": "accept"},
    ],
)
def test_annotation_tools_spans_are_read(row):
    assert spans([{"text": "Ann left"} | row]) == [[(0, 3, "person")]]


def test_rejected_rows_are_no_examples_and_a_list_of_one_is_a_label():
    verdicts = ["accept", "accept", "reject", "ignore"]
    table = [{"text": text, "label": [label], "answer": a} for (text, label), a in zip(ROWS, verdicts, strict=False)]
    assert given(table) == given([row["text"] for row in table], examples=table) == ["food", "money", None, None]


def test_one_mention_with_two_types_takes_them_in_order():
    row = {"text": "Florence moved to Florence", "entities": "person: Florence; location: Florence"}
    assert spans([row]) == [[(0, 8, "person"), (18, 26, "location")]]
    with pytest.raises(likewise.InputError, match="in the text's order"):
        spans([row | {"text": "Florence met Florence in Florence"}])


def test_a_key_never_wins_over_a_different_text():
    table = [{"row_key": i, "text": text} for i, text in enumerate(["ticket 1", "ticket 2", "ticket 3"])]
    export = [{"row_key": 0, "text": "ticket 12", "label": "a"}, {"row_key": 1, "text": "ticket 3", "label": "b"}]
    assert given(table, examples=export) == [None, None, "b"]
    sheet = likewise.pick([text for text, _ in ROWS[:6]], 6, encoder=ENCODER).table
    texts = sorted(row["text"] for row in sheet)
    sheet = [row | {"text": text, "label": dict(ROWS)[text]} for row, text in zip(sheet, texts, strict=True)]
    with pytest.warns(likewise.Remark, match="that of another text"):
        assert given([text for text, _ in ROWS[:6]], examples=sheet) == [label for _, label in ROWS[:6]]


def test_a_key_stands_in_for_a_text_that_is_missing_or_damaged():
    table = [{"row_key": i, "text": text} for i, text in enumerate(["- late", "ça va 👍", "same", "same"])]
    texts = ["#NAME?", "?a va ??", None, "same"]
    sheet = [{"row_key": i, "text": text, "label": "abcd"[i]} for i, text in enumerate(texts)]
    assert given(table, examples=sheet) == list("abcd")


def test_codes_spaces_and_line_ends_match_across_formats():
    table = [{"text": "a", "label": "01"}, {"text": "b", "label": "10"}, {"text": "c d\ne"}, {"text": "é"}]
    sheet = [{"text": "c\u00a0d\r\ne", "label": 1}, {"text": "e\u0301", "label": 10}]
    assert given(table, examples=sheet) == given(table, examples=sheet, labels="01,10") == ["01", "10", "01", "10"]
    assert given([{"text": "a", "label": "01"}, {"text": "b", "label": "1"}]) == ["01", "1"]
    scored = likewise.evaluate([{"text": "a", "label": 1, "predicted": "01", "decided_by": "encoder"}])
    assert scored["accuracy"] == 1


def test_a_label_list_that_could_be_read_two_ways_is_refused(tmp_path):
    (tmp_path / "labels.csv").write_text("Topic\nbilling\ndelivery\n")
    for labels in (tmp_path / "labels.csv", "billing: charges, refunds,delivery: late"):
        with pytest.raises(likewise.InputError, match="could be a"):
            given(["text"], labels=labels)
    for labels, column in [(tmp_path / "labels.csv", "topic"), ('"billing: charges, refunds",delivery', "label")]:
        job = read_job([{"text": "a", column: None}], Options(labels=labels, label=column))
        assert job.labels.values == ["billing", "delivery"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("--label label --label gold", "takes one value"), (f"--examples {DEMO} --rename tex=x", "Did you mean 'text'")],
)
def test_an_option_that_would_be_ignored_is_an_error(run, arguments, message):
    assert message in run("label", DEMO, "-o", "out.csv", *arguments.split(), status=2).stderr


def test_pick_refuses_what_it_would_ignore_and_starts_a_new_column(run):
    with pytest.raises(likewise.InputError, match="no option 'save'"):
        likewise.pick(DEMO, 3, save="model")
    run("pick", DEMO, "-n", 3, "--label", "Product", "-o", "picked.csv", "--encoder", ENCODER)
    assert list(read_csv("picked.csv")[0])[-1] == "Product"


def test_where_also_chooses_among_examples_that_have_its_column():
    examples = [{"text": text, "label": label, "shop": "ab"[i // 20]} for i, (text, label) in enumerate(ROWS)]
    job = read_job([{"text": "new", "shop": "b"}], Options(examples=examples, where={"shop": "b"}))
    assert job.task.examples.items == [text for text, _ in ROWS[20:]]


def test_python_callers_hear_what_was_skipped_and_nothing_of_a_clean_job(tmp_path, monkeypatch):
    with warnings.catch_warnings(action="error", category=likewise.Remark):
        assert likewise.label(DEMO, encoder=ENCODER).remarks == []
    (tmp_path / "t.csv").write_text("Export of May\n\n" + DEMO.read_text())
    monkeypatch.setenv("LIKEWISE_CACHE_DIR", str(tmp_path / "t.csv"))
    with pytest.warns(likewise.Remark) as heard:
        remarks = likewise.label(tmp_path / "t.csv", encoder=ENCODER).remarks
    assert [str(one.message) for one in heard if one.category is likewise.Remark] == remarks
    assert "title" in remarks[0] and "Cannot use the cache" in remarks[1]


def test_a_surveys_extra_header_rows_teach_nothing_and_are_kept(run):
    extra = [["Your comment?", "Its topic?"], ['{"ImportId":"QID1_TEXT"}', '{"ImportId":"QID2"}']]
    rows = [*extra, *ROWS[:6], (ROWS[6][0], "")]
    write_rows("t.csv", [{"text": text, "label": label} for text, label in rows])
    assert "header row" in run("label", "t.csv", "-o", "out.csv", "--encoder", ENCODER).stderr
    out = read_csv("out.csv")
    assert [(row["text"], row["label"], row["predicted"], row["note"]) for row in out[:2]] == [
        (*row, "", "header row") for row in extra
    ]
    assert {row["predicted"] for row in out[2:]} == {"food", "money"}


def test_encoding_names_a_legacy_table_and_spares_a_unicode_sheet(run):
    Path("t.csv").write_bytes("text,label\nоплата,a\nдоставка,\n".encode("koi8-r"))
    Path("sheet.csv").write_text("text,label\nдоставка,b\n", encoding="utf-8")
    assert given("t.csv", examples="sheet.csv", encoding="koi8-r") == ["a", "b"]


def test_spans_in_a_csv_slice_back(run):
    write_rows("t.jsonl", [{"text": "@Delta lost my bag", "entities": [{"start": 1, "end": 6, "type": "org"}]}])
    run("label", "t.jsonl", "--entities", "-o", "out.csv")
    row = read_csv("out.csv")[0]
    found = [json.loads(row[name])[0] for name in ("entities", "predicted")]
    assert [row["text"][span["start"] : span["end"]] for span in found] == ["Delta", "Delta"]


def test_minus_one_beside_one_is_a_label():
    assert given([{"text": text, "label": [1, -1, -1, -1][i % 4]} for i, (text, _) in enumerate(ROWS)])[:2] == [1, -1]


@pytest.mark.parametrize(
    "content",
    [
        'text, label\n"a, b", "x"\n"c", "y"\n"d", ""\n',
        "text,label\n----,-----\na,x\nText,Label\nc,y\nd,\u200b\n",
    ],
)
def test_spaces_rules_and_repeated_headers_make_no_class(tmp_path, content):
    (tmp_path / "t.csv").write_text(content, encoding="utf-8")
    assert list(filter(None, given(tmp_path / "t.csv"))) == ["x", "y"]


def test_joined_exports_with_swapped_columns_are_refused(tmp_path):
    (tmp_path / "t.csv").write_text("text,label\na,x\nlabel,text\ny,b\n")
    with pytest.raises(likewise.InputError, match="another order"):
        given(tmp_path / "t.csv")
