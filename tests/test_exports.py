"""Files as other programs export them: read rightly, and written without loss."""

import csv
import datetime
import gzip
import json
import subprocess
import sys
import tempfile
import warnings
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from openpyxl.comments import Comment
from pyarrow import parquet

from likewise.errors import InputError
from likewise.remarks import Remark
from likewise.tables import limits
from likewise.tables.arrow import to_array
from likewise.tables.extras import extra_rows
from likewise.tables.files import EXTENSIONS, TEXT_EXTENSIONS, check_holds, read_table, write_table
from likewise.tables.frames import extend_like, plain_list, take_like, to_table
from likewise.tables.pieces import Pieces
from likewise.tables.records import to_records
from likewise.tables.table import Column, Table, unescaped
from tests.test_tables import read


@pytest.fixture(autouse=True)
def every_remark_is_expected(request):
    warnings.simplefilter("ignore" if "any_remarks" in request.fixturenames else "error", Remark)


@pytest.fixture
def any_remarks():
    """For a test that is not about them."""


def cells(table, name="text"):
    return table.find(name).values()


def rows_of(table):
    return [list(row) for row in zip(*(column.values() for column in table.columns), strict=True)]


def written(table, path):
    write_table(table, path)
    return read_table(path, ["text"])


def as_csv(texts):
    return "text,label\n" + "".join(f"{text},x\n" for text in texts)


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        ("cp1251", ["оплата"]),
        ("cp1250", ["Dziękuję za płatność", "Gdzie jest moja przesyłka"]),
        ("cp1250", ["Plačilo ni uspelo", "Kje je moje naročilo"]),
        ("cp1254", ["Ödeme başarısız oldu"]),
        ("cp932", ["配送が遅れています", "返金してください①"]),
        ("gbk", ["我的订单在哪里", "请退款"]),
        ("big5", ["我的訂單在哪裡", "請退款"]),
        ("cp949", ["결제가 안 됩니다"]),
        ("utf-16-le", ["Café"]),
        *(
            ("cp1252", [text])
            for text in ("Café", "naïve", "don’t", "£5", "déjà vu", "è rotto", "„Gruß“", "my\xa0card")
        ),
        ("cp1251", ["plain"] * 100_000 + ["Не прошла оплата"]),
    ],
    ids=lambda value: ascii(value[-1])[:20] if isinstance(value, list) else value,
)
def test_a_legacy_encoding_is_read_with_a_remark(tmp_path, encoding, texts):
    with pytest.warns(Remark, match="is read as .*--encoding"):
        assert cells(read(tmp_path, "t.csv", as_csv(texts).encode(encoding))) == texts


@pytest.mark.parametrize("encoding", [None, "cp1252"])
@pytest.mark.parametrize(("text", "rows"), [("Café", 1), ("оплата", 1), ("支払い", 2), ("Café", 100_000)])
def test_utf8_with_stray_bytes_is_refused_with_the_line(tmp_path, text, rows, encoding):
    with pytest.raises(InputError, match=f"Line {rows + 2:,} .* 0x93.* UTF-8"):
        read(tmp_path, "t.csv", as_csv([text] * rows).encode() + b"\x93hi,x\n", encoding=encoding)


def test_a_named_encoding_replaces_only_the_guess(tmp_path):
    warnings.filterwarnings("ignore", ".* is valid UTF-8")
    for saved in ("koi8-r", "utf-8", "utf-8-sig", "utf-16", "utf-32"):
        assert cells(read(tmp_path, "t.csv", as_csv(["да"]).encode(saved), encoding="KOI8-R")) == ["да"]
        assert cells(read(tmp_path, "t.jsonl", '{"text": "да"}'.encode(saved), encoding="KOI8-R")) == ["да"]
    for name in ("klingon", "base64"):
        with pytest.raises(InputError, match=f"no text encoding '{name}'"):
            read(tmp_path, "t.csv", "text\na\n", encoding=name)


@pytest.mark.parametrize("texts", [['"Hello', "plain", 'bye"'], ['"Good luck" from us', "b"], ['"open', "b"]])
@pytest.mark.parametrize(("header", "line"), [("text\tlabel", "{}\tx"), ("id\ttext", "1\t{}"), ("text\tlabel", "{}")])
def test_a_tsv_without_quoting_has_one_row_a_line(tmp_path, texts, header, line):
    with pytest.warns(Remark, match="one row a line"):
        assert cells(read(tmp_path, "t.tsv", "\n".join([header, *map(line.format, texts)]))) == texts


@pytest.mark.parametrize("text", ["a\nb", '"a" b', "a\tb\nc", "a\n\nb"])
def test_a_tsv_with_quoting_reads_back(tmp_path, text):
    table = Table([Column("text", [text, "d"]), Column("label", ["x", "y"])])
    assert rows_of(written(table, tmp_path / "t.tsv")) == rows_of(table)


TICKETS = "id,text,team,label\n1,card declined,a,billing\n2,parcel is late,b,\n"
H, F = "header row", "footer row"
EXPORTS = [
    ('Q1,label\nWhy?,Topic\n"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\nlate,a\n', {0: H, 1: H}),
    ("StartDate,text\nStart Date,Why?\n2026-01-01,late\n", {0: H}),
    ("V1,V2,text\nResponseID,ResponseSet,Why?\nR_1,Default,late\n", {0: H}),
    ("Respondent ID,text,Happy?\n,Open-Ended Response,Response\n11,late,No\n", {0: H}),
    (TICKETS + "\ufeff" + TICKETS, {2: H}),
    (TICKETS + "Total\n" + TICKETS + "Total,2\n", {2: F, 3: H, 6: F}),
    (TICKETS + "\nTotal,,2,\nGenerated by Helpdesk\nAcme Ltd\n", {2: F, 3: F, 4: F}),
    ("text,label\nlate,a\nlost,\nGenerated by Helpdesk on Jan 5, 2026, 10:00\n", {2: F}),
    ("text,label\nlate,a\nlost,\nTotal,2\n", {2: F}),
    ("text,label\nlate,a\ntotal,\n", {}),
    ("text,label\nlate,0\nTotal,1\n", {}),
    ("text,label\nlate,a\nGenerated by mistake so please cancel,\n", {}),
    ("text,label\nResponse,label\ntext,a\n", {}),
    ("text\nlate\ntext\nTotal\n", {}),
    (TICKETS + "3,Total,a,\n", {}),
]


@pytest.mark.usefixtures("any_remarks")
@pytest.mark.parametrize(("content", "extras"), EXPORTS)
def test_extra_rows_are_found_in_every_form_of_a_table(tmp_path, content, extras):
    table = read(tmp_path, "t.csv", content)
    data = {column.name: column.values() for column in table.columns}
    output = table.extended([Column(name, [None] * len(table)) for name in ("predicted", "decided_by", "note")])
    forms = [to_table(frame(data), "t") for frame in (pd.DataFrame, pl.DataFrame, pa.table)]
    forms += [table, *(written(output, tmp_path / f"out{extension}") for extension in EXTENSIONS)]
    assert [extra_rows(form) for form in forms] == [extras] * len(forms)


def test_extra_rows_of_a_part_and_of_a_sorted_output(tmp_path):
    survey = read(tmp_path, "t.csv", EXPORTS[1][0])
    assert extra_rows(replace(survey, numbers=[0, 9])) == {0: H}
    assert extra_rows(replace(survey, numbers=[8, 9])) == {}
    added = [Column("predicted", [None, "a"]), Column("decided_by", [None, "head"]), Column("note", [H, None])]
    assert extra_rows(survey.extended(added).take([1, 0])) == {1: H}


@pytest.mark.parametrize("rows", ["3,cut off\n", "```\n", "3\n4,late,a,b\n", "3\n" * 20, "Total charge, wrong,1,2,3\n"])
def test_a_row_of_the_wrong_width_is_no_footer(tmp_path, rows):
    with pytest.raises(InputError, match="Line 4 .* cells"):
        read(tmp_path, "t.csv", TICKETS + rows)


@pytest.mark.usefixtures("any_remarks")
@pytest.mark.parametrize("extension", EXTENSIONS)
def test_repeated_headers_are_kept_unless_needed(tmp_path, extension):
    table = read(tmp_path, "t.csv", "text,Comment,Comment,Comment_2,note,note\na,b,c,d,e,f\n")
    with pytest.raises(InputError, match="Columns 2 and 3"):
        table.find("Comment")
    back = written(table.extended([Column("note", ["g"])]), tmp_path / f"out{extension}")
    assert rows_of(back) == [list("abcdefg")] and cells(back, "note") == ["g"] and cells(back, "Comment_2") == ["d"]


def test_frames_keep_repeated_headers():
    names = ["text", "Comment", "Comment"]
    for frame in (pd.DataFrame([list("abc")], columns=names), pa.table([["a"], ["b"], ["c"]], names)):
        extended = extend_like(take_like(frame, [0], names), to_table(frame, "t"), [Column("note", ["d"])])
        back = to_table(extended, "t")
        assert (back.names, rows_of(back)) == ([*names, "note"], [list("abcd")])


@pytest.mark.parametrize("extension", TEXT_EXTENSIONS)
def test_gzip_reads_and_writes_the_same_bytes(tmp_path, monkeypatch, extension):
    table, path = Table([Column("text", ["Café", "b"])]), tmp_path / f"t{extension}.gz"
    assert cells(written(table, path)) == ["Café", "b"]
    write_table(table, tmp_path / f"t{extension}")
    packed = path.read_bytes()
    assert gzip.decompress(packed) == (tmp_path / f"t{extension}").read_bytes() and packed[3:8] == bytes(5)
    with pytest.raises(InputError, match="not a whole gzip"):
        read(tmp_path, path.name, packed[:-9])
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 5)
    with pytest.raises(InputError, match="unpacked size"):
        read(tmp_path, path.name, packed)


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def saved(book, folder):
    book.save(folder / "t.xlsx")
    return read_table(folder / "t.xlsx", ["text"])


def sheet_of(table, folder):
    write_table(table, folder / "out.xlsx")
    return openpyxl.load_workbook(folder / "out.xlsx").active


@pytest.mark.usefixtures("any_remarks")
def test_links_comments_and_formulas_follow_their_cells(tmp_path):
    rows = [["Title"], [], [None, "text", "n", "sum"], [None, "a", 1, "=C4*2"], [None, "b", 2, "=SUM($C$4:C5)"]]
    book = workbook(rows)
    book.active["B5"].hyperlink, book.active["C5"].hyperlink = "https://example.com/?t=2#top", "files/b.pdf"
    book.active["B5"].comment = Comment("Check", "Ann")
    table = saved(book, tmp_path)
    assert rows_of(table) == [["a", 1, None], ["b", 2, None]]
    sheet = sheet_of(table, tmp_path)
    assert list(sheet.values)[1:] == [("a", 1, "=B2*2"), ("b", 2, "=SUM($B$2:B3)")]
    assert rows_of(read_table(tmp_path / "out.xlsx")) == rows_of(table)
    with pytest.warns(Remark, match="never computed that need other cells"):
        sheet = sheet_of(table.take([1, 0]), tmp_path)
    assert list(sheet.values)[1:] == [("b", 2, None), ("a", 1, "=B3*2")] and sheet["C2"].comment.text == rows[4][3]
    link, comment = sheet["A2"].hyperlink, sheet["A2"].comment
    assert (link.target, link.location) == ("https://example.com/?t=2", "top")
    assert (comment.text, comment.author, sheet["B2"].hyperlink.target) == ("Check", "Ann", "files\\b.pdf")
    with pytest.warns(Remark, match="links and comments in column 'text'.*never computed in column 'sum'"):
        write_table(table, tmp_path / "out.csv")


def test_computed_formulas_are_values_and_placeholders_are_not(tmp_path):
    def with_results(first, second):
        with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["text", "n", "far"])
            sheet.write(1, 0, "a")
            sheet.write_formula(1, 1, "=LEN(A2)-1", None, first)
            sheet.write_formula(1, 2, "=Rates!A1", None, second)
            book.add_worksheet("Rates").write(0, 0, 7)
            book.add_worksheet("Empty")
        return read_table(tmp_path / "t.xlsx", ["text"])

    with pytest.warns(Remark, match=r"the sheet 'Rates'; formulas that need other cells, now their values \(1\)"):
        assert list(sheet_of(with_results(0, 7), tmp_path).values)[1] == ("a", "=LEN(A2)-1", 7)
    assert rows_of(read_table(tmp_path / "out.xlsx")) == [["a", 0, 7]]
    with pytest.warns(Remark, match="never computed"):
        assert rows_of(with_results(0, 0)) == [["a", None, None]]


def test_a_merged_cell_fills_its_rows_but_a_title_does_not(tmp_path):
    book = workbook([["Title"], [], ["text", "label"], ["a", "x"], ["b"], ["c"], ["March"], ["d"]])
    for area in ("A1:B2", "B4:B6", "A7:B7"):
        book.active.merge_cells(area)
    with pytest.warns(Remark, match="row 3"):
        assert cells(saved(book, tmp_path), "label") == ["x", "x", "x", None, None]


def test_only_real_escapes_are_unescaped(tmp_path):
    assert cells(saved(workbook([["text"], ["col_x0020_name"], ["a_x000D_b"]]), tmp_path)) == ["col_x0020_name", "a\rb"]
    texts = ["col_x0020_name", "_x000D_", "a\rb", "x005F_"]
    assert cells(written(Table([Column("text", texts)]), tmp_path / "out.xlsx")) == texts


@pytest.mark.parametrize(
    ("cell", "rows"), [("A1048576", [["a", "x"], ["!", None]]), ("XFD2", [["a", "x", "!"]])], ids=["row", "column"]
)
def test_a_stray_cell_is_kept_without_the_gap_before_it(tmp_path, cell, rows):
    book = workbook([["text", "label"], ["a", "x"]])
    book.active[cell] = "!"
    with pytest.warns(Remark, match="are left out"):
        assert rows_of(saved(book, tmp_path)) == rows


def test_a_long_sheet_name_and_no_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.warns(Remark, match="sheet name"):
        assert sheet_of(Table([Column("text", ["a"])], sheet="a/b" + "c" * 40), tmp_path).title == "a b" + "c" * 28


def test_columns_that_would_not_fit_a_worksheet_are_refused(tmp_path):
    columns = [Column(str(place), ["a"]) for place in range(16_385)]
    check_holds(Table(columns[:16_379]), tmp_path / "out.xlsx")
    for refuse, width in ((check_holds, 16_380), (write_table, 16_385)):
        with pytest.raises(InputError, match="columns in a worksheet"):
            refuse(Table(columns[:width]), tmp_path / "out.xlsx")


DAY, TIME = datetime.date(2026, 1, 1), datetime.datetime(2026, 1, 2, 13, 30)


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ([DAY, TIME], [datetime.datetime(2026, 1, 1), TIME]),
        ([TIME, TIME.replace(tzinfo=datetime.UTC)], ["2026-01-02 13:30:00", "2026-01-02 13:30:00+00:00"]),
        ([DAY, 5], ["2026-01-01", "5"]),
        ([0.5, 2**53 + 1], ["0.5", "9007199254740993"]),
        ([0.5, True], ["0.5", "true"]),
        ([[0.5], [True]], ["[0.5]", "[true]"]),
        (["a", b"b"], ["a", "b"]),
        ([0.5, 2, None], [0.5, 2.0, None]),
        ([{"a": 1}, {"b": "x"}], [{"a": 1, "b": None}, {"a": None, "b": "x"}]),
    ],
)
def test_mixed_values_reach_parquet_without_loss(given, kept):
    assert to_array(Column("x", given)).to_pylist() == kept


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("rows", [None, [2, 0], [2, 1, 0]])
def test_a_named_range_index_survives(tmp_path, extension, rows):
    frame, path = pd.DataFrame({"body": list("abc")}, pd.RangeIndex(10, 13, name="ticket")), tmp_path / f"o{extension}"
    frame.to_parquet(tmp_path / "t.parquet")
    for table in (read_table(tmp_path / "t.parquet"), to_table(frame, "t")):
        assert table.names == ["body"]
        back = written(table.take(rows) if rows else table, path)
        ids = pd.read_parquet(path).reset_index()["ticket"] if extension == ".parquet" else cells(back, "ticket")
        assert list(map(int, ids)) == [10 + row for row in rows or range(3)]


def test_string_views_can_be_read_and_taken(tmp_path):
    data = pa.table({"text": pa.array(list("abc"), pa.string_view())})
    parquet.write_table(data, tmp_path / "t.parquet")
    assert cells(written(read_table(tmp_path / "t.parquet").take([2, 0]), tmp_path / "out.parquet")) == ["c", "a"]
    assert cells(Pieces(tmp_path / "t.parquet").take([1], ["text"])) == ["b"]
    assert [take_like(data, rows)["text"].to_pylist() for rows in ([], [1])] == [[], ["b"]]


def test_nanoseconds_need_no_pandas(tmp_path):
    kind = pa.timestamp("ns")
    data = pa.table({"at": pa.array([1], kind), "all": pa.array([[1]], pa.list_(kind))})
    parquet.write_table(data, tmp_path / "t.parquet")
    script = """
import pathlib, sys
class NoPandas:
    def find_spec(self, name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoPandas())
from likewise.tables.files import read_table, write_table
write_table(read_table(pathlib.Path(sys.argv[1], "t.parquet")), pathlib.Path(sys.argv[1], "t.jsonl"))
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    time = "1970-01-01 00:00:00.000000001"
    assert json.loads((tmp_path / "t.jsonl").read_text()) == {"at": time, "all": [time]}


def test_json_output_is_valid_without_finite_numbers(tmp_path):
    write_table(Table([Column("x", [float("nan"), [{"y": -float("inf")}]])]), tmp_path / "t.jsonl")
    assert (tmp_path / "t.jsonl").read_text() == '{"x": null}\n{"x": [{"y": "-Infinity"}]}\n'


def test_missing_values_in_lists_and_frames_of_one_column():
    assert cells(to_table(["a", pd.NA, pd.NaT, {"text": pd.NA}], "t")) == ["a", None, None, None]
    assert list(to_records(to_table({"text": ["a"], "label": [pd.NA]}, "t"))) == [{"text": "a", "label": None}]
    y = {"y": ["a", None]}
    frames = [pd.DataFrame(y), pl.DataFrame(y), pa.table(y), np.array([["a"], [pd.NA]])]
    columns = [pd.Series(y["y"]), pd.Index(y["y"]), pd.Categorical(y["y"]), pl.Series(y["y"]), pa.array(y["y"])]
    assert [plain_list(values) for values in frames + columns] == [["a", None]] * 9
    with pytest.raises(InputError, match="One column"):
        plain_list(pd.DataFrame(y | {"z": [1, 2]}))


@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v1.metadata.json", ".hoodie/hoodie.properties"])
def test_a_lake_tables_folder_is_refused(tmp_path, log):
    for path in (tmp_path / "t" / log, tmp_path / "t/data/0.parquet"):
        path.parent.mkdir(parents=True)
        parquet.write_table(pa.table({"text": ["a"]}), path)
    for folder in (tmp_path, tmp_path / "t", tmp_path / "t/data"):
        with pytest.raises(InputError, match="Export the table as plain Parquet"):
            Pieces(folder)


def test_only_what_would_run_gets_an_apostrophe(tmp_path):
    inert, live = ["+", "-", "+/-", "--", "=", "-1", "\tword", "'tis"], ["=1+1", "@Delta", "- item", "\t=A1", "+(A1)"]
    back = cells(written(Table([Column("text", inert + live)]), tmp_path / "t.csv"))
    assert back == inert + [f"'{text}" for text in live] and list(map(unescaped, back)) == inert + live


def test_spans_slice_back_after_an_apostrophe(tmp_path):
    columns = [
        Column("text", ["@Delta lost it", "Delta"]),
        Column("entities", ['[[1, 6, "org"]]', '[[0, 5, "org"]]']),
        Column("predicted", [[{"start": 1, "end": 6, "type": "org"}], [{"start": 0, "end": 5, "type": "org"}]]),
        Column("sizes", [[1, 6], [1, 6]]),
    ]
    write_table(Table(columns, spans_in="text"), tmp_path / "t.csv")
    for row in csv.DictReader((tmp_path / "t.csv").read_text().splitlines()):
        (start, end, _), span = json.loads(row["entities"])[0], json.loads(row["predicted"])[0]
        assert row["text"][start:end] == row["text"][span["start"] : span["end"]] == "Delta"
        assert row["sizes"] == "[1, 6]"
