import datetime
import errno
import os
import tempfile
import zipfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from likewise.errors import InputError, WorkError
from likewise.job.label_list import read_label_names
from likewise.tables import limits
from likewise.tables.files import EXTENSIONS, read_table, write_table
from likewise.tables.records import to_records
from likewise.tables.table import Column, Table
from likewise.targets.labels import gather_labels

CLEAN = 'id,text,label\n007,"Café, ""s\'il vous plaît""\nmerci",NA\n8,two; three | four,\n'
RECORDS = [
    {"id": "007", "text": 'Café, "s\'il vous plaît"\nmerci', "label": "NA"},
    {"id": "8", "text": "two; three | four", "label": ""},
]


def read(folder, name, content, **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(folder / name, ["text", "label"], **options)


def separated(by):
    return f'id{by}text{by}label\n007{by}"Café, ""s\'il vous plaît""\nmerci"{by}NA\n8{by}"two; three | four"{by}\n'


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        *(separated(by) for by in ";\t|"),
        "sep=;\n" + separated(";"),
        CLEAN.replace("label\n", "label\r\n").replace("NA\n", "NA\r"),
        "Ticket export\n\n" + CLEAN,
        "Ticket export;;\n" + separated(";"),
        CLEAN.replace("NA\n", "NA\n\n") + "\n\n",
        CLEAN.replace("label\n", "label,\n").replace("NA\n", "NA,\n").replace("four,", "four,,"),
        CLEAN.replace("four,\n", "four"),
    ],
)
def test_a_csv_as_people_save_it_reads_like_the_clean_one(tmp_path, content):
    assert list(to_records(read(tmp_path, "t.csv", content))) == RECORDS


def test_a_nul_in_a_cell_and_commas_in_a_tsv(tmp_path):
    assert read(tmp_path, "t.csv", "text,label\na\0,b\n").columns[0].values() == ["a\0"]
    assert list(to_records(read(tmp_path, "t.tsv", CLEAN))) == RECORDS


def test_one_column_keeps_blank_lines_and_other_separators(tmp_path):
    assert read(tmp_path, "t.csv", "text\na; b\n\nc; d | e\n").columns[0].values() == ["a; b", "", "c; d | e"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "nothing in"),
        ("t.csv", "text,label\na,b\nc,d,e\n", "Line 3 .* has 3 cells"),
        ("t.csv", 'text,label\n"open,b\nc,d\n', "quote .* line 2"),
        ("t.csv", b"PK\3\4\0\0\0\0", "not text"),
        ("t.csv", "text\n" + "x" * (limits.CELL_CHARACTERS + 1), "limit on cell length"),
        ("t.jsonl", '{"text": "a"}\n{"text": }\n', "Line 2"),
        ("t.jsonl", '{"text": "a", "text": "b"}', "twice"),
        ("t.json", "[1]", "Row 1"),
        ("t.json", "[" * 100_000, "limit on nesting"),
        ("t.json", '[{"text": ' + "[" * 200 + "]" * 200 + "}]", "limit on nesting"),
        ("t.xlsx", "text,label", "not an xlsx workbook"),
        ("t.parquet", "text,label", "not a whole Parquet file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_or_ambiguous_file_is_named_with_the_place(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, content)


@given(
    st.lists(st.tuples(st.text(), st.text(",;\t|\"'\r\n =a0_x"), st.text(min_size=1)), min_size=1, max_size=6),
    st.sampled_from(EXTENSIONS),
)
def test_any_table_written_and_read_back_is_unchanged(rows, extension):
    cells = [
        [cell.replace("\0", "") or "x" * (i == 2) for cell in column]
        for i, column in enumerate(zip(*rows, strict=True))
    ]
    table = Table(
        [Column(name, values, from_csv=True) for name, values in zip(["id", "text", "label"], cells, strict=True)]
    )
    with tempfile.TemporaryDirectory() as folder:
        write_table(table, Path(folder, f"t{extension}"))
        back = read_table(Path(folder, f"t{extension}"), ["text"])
    assert [[cell or "" for cell in column.values()] for column in back.columns] == cells


def test_json_keeps_types_absent_keys_and_long_numbers(tmp_path):
    lines = (
        '{"text": "a\u2028b", "id": 12345678901234567890123, "x": [1, {"y": null}]}\n{"text": "\\ud83d", "id": "007"}\n'
    )
    write_table(read(tmp_path, "t.jsonl", lines), tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text() == lines
    assert len(read(tmp_path, "t.json", '{"tickets": [{"text": "a"}, {"text": "b"}], "count": 2}')) == 2


def test_parquet_keeps_its_types(tmp_path):
    data = pa.table({"text": ["a"], "n": pa.array([1], pa.uint8()), "at": pa.array([1], pa.timestamp("ns", "UTC"))})
    parquet.write_table(data, tmp_path / "t.parquet")
    write_table(read_table(tmp_path / "t.parquet"), tmp_path / "out.parquet")
    assert parquet.read_table(tmp_path / "out.parquet").equals(data)


def test_a_workbook_keeps_dates_ids_and_formats_and_its_sheet_can_be_chosen(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("March")
    for row in (
        ["Export"],
        [],
        ["Text ", "id", "day", "zip"],
        ["a", "12345678901234567890", datetime.date(2026, 3, 4), 501],
    ):
        sheet.append(row)
    sheet["D4"].number_format = "00000"
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", ["text"])
    write_table(table, tmp_path / "out.csv")
    write_table(table, tmp_path / "out.xlsx")
    assert (tmp_path / "out.csv").read_text() == "Text ,id,day,zip\na,12345678901234567890,2026-03-04,00501\n"
    written = openpyxl.load_workbook(tmp_path / "out.xlsx")["March"]
    assert (written["D2"].value, written["D2"].number_format, written["C2"].is_date) == (501, "00000", True)
    book.create_sheet("April").append(["text"])
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="'March', 'April'.*--sheet"):
        read_table(tmp_path / "t.xlsx", ["text"])
    assert len(read_table(tmp_path / "t.xlsx", ["text"], "march")) == 1


def test_text_stays_text_in_spreadsheets(tmp_path):
    table = read(tmp_path, "t.csv", "text;n\n=1+1;é\n<r>x</r>;2\n").extended([Column("predicted", ["=cmd()", "-1"])])
    write_table(table, tmp_path / "out.csv")
    write_table(table, tmp_path / "out.xlsx")
    assert (
        tmp_path / "out.csv"
    ).read_bytes() == "\ufefftext;n;predicted\r\n=1+1;é;'=cmd()\r\n<r>x</r>;2;-1\r\n".encode()
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert {cell.data_type for row in sheet for cell in row} == {"s"} and sheet["A3"].value == "<r>x</r>"


def test_workbook_limits_are_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="row 1 .* cell length in a worksheet"):
        write_table(Table([Column("text", ["x" * 40_000])]), tmp_path / "out.xlsx")
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", "x" * 2000)
    with pytest.raises(InputError, match="workbook size"):
        read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_full_disk_leaves_the_previous_output_whole(tmp_path, monkeypatch, extension):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path = tmp_path / f"out{extension}"
    path.write_text("before")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(WorkError, match="No space"):
        write_table(Table([Column("text", ["a"])]), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["before"]


def test_spellings_of_a_label_are_one_label_in_the_commonest():
    labels = gather_labels([], ["refund ", "Refund", "Refund", 1, "1.0", 1, "true", True, True])
    assert labels.values == [1, "Refund", True]
    assert labels.index("REFUND") == labels.index("refund.") == labels.index("ｒｅｆｕｎｄ") == 1


def test_label_names_with_commas_and_colons(tmp_path):
    assert read_label_names('a: first, "b, c",d: e', {"d: e"}) == [("a", "first"), ("b, c", ""), ("d: e", "")]
    (tmp_path / "labels.csv").write_text("Label;Description\nx: y;why\nNA;\n", encoding="utf-16")
    assert read_label_names(tmp_path / "labels.csv", ()) == [("x: y", "why"), ("NA", "")]
