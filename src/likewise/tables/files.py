"""Read and write a table in the format that its extension names. Each format's libraries load only when needed."""

import gzip
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from likewise.errors import InputError, suggestion
from likewise.remarks import remark
from likewise.tables.table import Table
from likewise.tables.writing import Role, check_writable, writing

TEXT_EXTENSIONS = (".csv", ".tsv", ".jsonl", ".ndjson", ".json")
EXTENSIONS = (*TEXT_EXTENSIONS, ".parquet", ".xlsx")
ENDINGS = (*EXTENSIONS, *(f"{extension}.gz" for extension in TEXT_EXTENSIONS))
ADDED_COLUMNS = 5  # by a job


def extension_of(path: Path) -> str:
    """The format's own, without `.gz`."""
    ending = next((ending for ending in ENDINGS if path.name.lower().endswith(ending)), None)
    if ending is None:
        raise InputError(f"Cannot tell the format of {path}. Use a file that ends in one of {', '.join(EXTENSIONS)}.")
    return ending.removesuffix(".gz")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    if not path.exists():
        nearby = [other.name for other in path.parent.glob("*")]
        raise InputError(f"There is no file {path}.{suggestion(path.name, nearby) or ' Check the path.'}")
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Name a file that you can open.") from error


def read_table(
    path: Path, expected: Collection[str] = (), sheet: str | None = None, encoding: str | None = None
) -> Table:
    """`expected` are column names that help to find the header under a title, and the sheet among others."""
    with reading(path):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name one of its files. Only `label --ray` reads a whole folder.")
        match extension := extension_of(path):
            case ".csv" | ".tsv":
                from likewise.tables.delimited import read_delimited

                return read_delimited(path, extension, expected, encoding)
            case ".parquet":
                from likewise.tables.arrow import read_parquet

                return read_parquet(path)
            case ".xlsx":
                from likewise.tables.workbook_reading import read_workbook

                return read_workbook(path, expected, sheet)
            case _:
                from likewise.tables.records import read_json

                return read_json(path, extension, encoding)


def write_table(
    table: Table, path: Path, choices: Mapping[str, Sequence[object]] | None = None, role: Role = "table"
) -> None:
    """In a workbook, `choices` gives columns a drop-down list."""
    extension = extension_of(path)
    lost = [] if role == "sheet" else list(table.left_behind)
    with writing(path, role) as draft, draft.open("wb") as raw, _packing(raw, path) as file:
        match extension:
            case ".csv" | ".tsv":
                from likewise.tables.delimited import write_delimited

                write_delimited(table.flattened(), file, "\t" if extension == ".tsv" else table.separator)
            case ".parquet":
                from likewise.tables.arrow import write_parquet

                write_parquet(table, file)
            case ".xlsx":
                from likewise.tables.workbook_writing import write_workbook

                lost += write_workbook(table.flattened(), file, choices or {})
            case _:
                from likewise.tables.records import write_json

                write_json(table, file, lines=extension != ".json")
    if extension != ".xlsx":
        lost += _only_for_workbooks(table)
    if lost:
        remark(f"{path} lacks some of what {table.title} holds: {'; '.join(lost)}.")


def _packing(file: Any, path: Path) -> Any:
    """Without a name or a time inside, the same table gives the same bytes."""
    return gzip.GzipFile("", "wb", 6, file, mtime=0) if path.suffix.lower() == ".gz" else nullcontext(file)


def _only_for_workbooks(table: Table) -> list[str]:
    lost = []
    for column in table.columns:
        if origin := column.origin:
            uncomputed = [row for row, (_, value) in origin.formulas.items() if value is None]
            kinds = {"links": origin.links, "comments": origin.comments, "formulas never computed": uncomputed}
            if held := [kind for kind, rows in kinds.items() if rows and not set(rows).isdisjoint(origin.rows)]:
                lost.append(f"{' and '.join(held)} in column {column.name!r}, which an .xlsx output keeps")
    return lost


def check_holds(table: Table, path: Path, more_columns: int = 0) -> None:
    """Refuse now what could not be written after the work."""
    if extension_of(path) == ".xlsx":
        from likewise.tables.workbook_writing import check_fits_workbook

        check_fits_workbook(table.flattened(), ADDED_COLUMNS + more_columns)


def paths_among(*given: object) -> list[Path]:
    """The tables that are files, among some tables or lists of them."""
    some = (one for each in given for one in (each[:100] if isinstance(each, list | tuple) else [each]))
    # A list may hold texts instead, on which Path's own methods raise.
    paths = (os.path.expanduser(one) for one in some if isinstance(one, str | os.PathLike))  # noqa: PTH111
    return [Path(path) for path in paths if os.path.isfile(path)]  # noqa: PTH113


def check_output(path: Path, inputs: Iterable[Path], role: Role = "table", *, force: bool = False) -> None:
    extension_of(path)
    check_writable(path, inputs, role, force=force)


def check_is_no_table(path: Path, ending: str) -> None:
    """For a page or a file of figures, which under a table's name is a slip of the hand."""
    if path.name.lower().endswith(ENDINGS) and path.suffix.lower() != ending:
        raise InputError(f"{path} is named like a table, but will not hold one. Choose a name that ends in {ending}.")
