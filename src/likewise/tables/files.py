"""Read and write a table in the format that its extension names. Each format's libraries load only when needed."""

import json
import os
import secrets
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from likewise.errors import InputError, WorkError, suggestion
from likewise.tables.table import Table

EXTENSIONS = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx")


def extension_of(path: Path) -> str:
    if path.suffix.lower() not in EXTENSIONS:
        raise InputError(f"Cannot tell the format of {path}. Use a file that ends in one of {', '.join(EXTENSIONS)}.")
    return path.suffix.lower()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    if not path.exists():
        nearby = [other.name for other in path.parent.glob("*")]
        raise InputError(f"There is no file {path}.{suggestion(path.name, nearby) or ' Check the path.'}")
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Name a file that you can open.") from error


def read_table(path: Path, expected: Collection[str] = (), sheet: str | None = None) -> Table:
    """`expected` are column names that help to find the header under a title, and the sheet among others."""
    with reading(path):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name one of its files. Only `label --ray` reads a whole folder.")
        match extension_of(path):
            case ".csv" | ".tsv":
                from likewise.tables.delimited import read_delimited

                return read_delimited(path, expected)
            case ".parquet":
                from likewise.tables.arrow import read_parquet

                return read_parquet(path)
            case ".xlsx":
                from likewise.tables.workbook import read_workbook

                return read_workbook(path, expected, sheet)
            case _:
                from likewise.tables.records import read_json

                return read_json(path)


def write_table(table: Table, path: Path, choices: Mapping[str, Sequence[object]] | None = None) -> None:
    """In a workbook, `choices` gives columns a drop-down list."""
    extension = extension_of(path)
    with replacing(path) as draft:
        match extension:
            case ".csv" | ".tsv":
                from likewise.tables.delimited import write_delimited

                write_delimited(table, draft, "\t" if extension == ".tsv" else table.separator)
            case ".parquet":
                from likewise.tables.arrow import write_parquet

                write_parquet(table, draft)
            case ".xlsx":
                from likewise.tables.workbook import write_workbook

                write_workbook(table, draft, choices or {})
            case _:
                from likewise.tables.records import write_json

                write_json(table, draft, lines=extension != ".json")


def write_json_file(value: object, path: Path) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(value, indent=1) + "\n")


def check_holds(table: Table, path: Path) -> None:
    """Refuse now what could not be written after the work."""
    if extension_of(path) == ".xlsx":
        from likewise.tables.workbook import check_fits_workbook

        check_fits_workbook(table)


def paths_among(*given: object) -> list[Path]:
    """The tables that are files, among some tables or lists of them."""
    some = (one for each in given for one in (each[:100] if isinstance(each, list | tuple) else [each]))
    # A list may hold texts instead, on which Path's own methods raise.
    paths = (os.path.expanduser(one) for one in some if isinstance(one, str | os.PathLike))  # noqa: PTH111
    return [Path(path) for path in paths if os.path.isfile(path)]  # noqa: PTH113


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    extension_of(path)
    check_writable(path, inputs)


def check_writable(path: Path, others: Iterable[Path] = ()) -> None:
    """`others` are the files that the job reads or also writes."""
    for other in others:
        if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
            raise InputError(f"Writing {path} would overwrite a file that this job needs. Choose another name.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise InputError(f"Cannot write {path}: it is read-only or not a regular file. Choose another name.")
    draft = _draft_of(path)
    try:
        draft.touch(exist_ok=False)
        draft.unlink()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose a folder that exists and is yours.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write. It takes the path's place only once it is whole and on disk."""
    draft = _draft_of(path)
    try:
        draft.touch(exist_ok=False)
        if path.exists():
            shutil.copymode(path, draft)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path.resolve())
    except OSError as error:
        raise WorkError(
            f"Could not write {path}: {error.strerror or error}. Any earlier file of that name is untouched. "
            "Make room or close the file, then run the same command again."
        ) from error
    finally:
        draft.unlink(missing_ok=True)


def _draft_of(path: Path) -> Path:
    return path.resolve().with_name(f".likewise-{secrets.token_hex(6)}.part")
