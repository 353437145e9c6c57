"""A review on disk: one JSON line for each event, flushed before the page moves on."""

import json
import os
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from likewise.errors import InputError, WorkError
from likewise.job.prepare import Job
from likewise.remarks import remark
from likewise.tables.table import folded

FORMAT = 2


@dataclass(frozen=True)
class Event:
    """One thing that happened. It has `rows`, `undo`, `edit`, `sample`, `proposals` or `verdicts`."""

    id: str
    tab: str = ""
    column: str = ""
    mode: str = ""
    rows: list[dict[str, Any]] = field(default_factory=list)  # key, text, label unless skipped, and perhaps given
    undo: str = ""  # another event's id
    edit: dict[str, str] = field(default_factory=dict)  # a label's name, and perhaps `to` and `description`
    sample: list[Any] = field(default_factory=list)  # texts drawn for the audit
    where: str = ""  # the rows that they were drawn from
    proposals: list[dict[str, Any]] = field(default_factory=list)  # each with name, description, typical and share
    verdicts: list[dict[str, str]] = field(default_factory=list)  # a proposal's name and, unless it is dropped, `to`


class Journal:
    """`events` are those that have not been undone, by id. `column` is None until the file names one."""

    def __init__(self, path: Path) -> None:
        self.path, self.events, self.ids = path, dict[str, Event](), set[str]()
        self.kind: str | None = None
        self.column: str | None = None
        self._lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0, thread_local=False)
        self._lead, self._unfinished = b"", b""

    def read(self) -> "Journal":
        stored = self.path.read_bytes() if self.path.exists() else b""
        *lines, self._unfinished = stored.split(b"\n")
        if _parsed(self._unfinished):  # an editor dropped the last line end
            lines, self._unfinished, self._lead = [*lines, self._unfinished], b"", b"\n"
        for number, line in enumerate(lines, 1):
            if line.strip():
                self._replay(_parsed(line), number)
        return self

    def open(self, kind: str, column: str) -> "Journal":
        """For writing, which only one process may do."""
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(f"Another review is using {self.path}. Use its page, or stop it first.") from None
        try:
            self.read()
            if self.kind not in (None, kind):
                raise InputError(
                    f"{self.path} is of another kind of task ({self.kind}). Use the options that made it, "
                    "or name another column with --label."
                )
        except InputError:
            self.close()
            raise
        if self.column is None:
            header = {"likewise_review": FORMAT, "kind": kind, "column": column}
            self._lead += json.dumps(header).encode() + b"\n"
        return self

    def close(self) -> None:
        self._lock.release()

    def add(self, event: Event) -> None:
        self._append({name: value for name, value in asdict(event).items() if value})
        self._keep(event)

    def _keep(self, event: Event) -> None:
        self.ids.add(event.id)
        if event.undo:
            self.events.pop(event.undo, None)
        else:
            self.events[event.id] = event

    def _replay(self, record: dict[str, Any], number: int) -> None:
        if record.get("likewise_review") in (1, FORMAT):
            self.kind, self.column = record.get("kind"), record.get("column")
        elif self.kind is None or "likewise_review" in record:
            raise InputError(f"{self.path} is not a journal, or is from a newer likewise. Upgrade, or move it away.")
        elif record == {"undo": True}:  # format 1 has a step for each row, and undoes the last
            self.events.pop(next(reversed(self.events), ""), None)
        elif {"key", "mode", "text"} <= set(record):
            self._keep(Event(f"line {number}", mode=record.pop("mode"), rows=[record]))
        elif "id" in record and set(record) <= set(Event.__dataclass_fields__):
            self._keep(Event(**record))
        else:
            raise InputError(f"Line {number:,} of {self.path} is damaged. Mend or delete that line; the rest is kept.")

    def _append(self, record: dict[str, Any]) -> None:
        try:
            with self.path.open("ab", buffering=0) as file:
                # A line that a crash left unfinished was never confirmed to the page.
                end = file.truncate(file.seek(0, os.SEEK_END) - len(self._unfinished))
                self._unfinished, line = b"", self._lead + json.dumps(record).encode() + b"\n"
                if file.write(line) < len(line):
                    file.truncate(end)
                    raise OSError(0, "the disk is full")
                os.fsync(file.fileno())
        except OSError as error:
            raise WorkError(
                f"Could not keep that in {self.path}: {error.strerror}. Make room and try again."
            ) from error
        self._lead = b""


def journal_path(table: Path, job: Job) -> Path:
    """Each label column has its own. One of format 1 names no column, so it goes to the first that it fits."""
    column, plain = folded(job.layout.label), table.with_name(f"{table.name}.review.jsonl")
    spelt = re.sub(r"[^\w-]", lambda match: f"%{ord(match[0]):02X}", column)
    own = table.with_name(f"{table.name}.{spelt}.review.jsonl")
    is_default = column == job.layout.target.columns[0]
    if own.exists() or not plain.exists():
        return plain if is_default and not own.exists() else own
    found = Journal(plain).read()
    if found.column is not None:
        return plain if folded(found.column) == column else own
    if found.kind not in (None, job.layout.kind) or not (is_default or _shares_a_label(found, job)):
        remark(f"{plain} seems to be for another column than {job.layout.label!r}, so it is left alone.")
        return own
    remark(
        f"{plain} names no label column, so it is taken for {job.layout.label!r}. "
        "If it is for another, stop now and review that column first."
    )
    return plain


def _shares_a_label(journal: Journal, job: Job) -> bool:
    target, rows = job.layout.target, [row for event in journal.events.values() for row in event.rows]
    marks = (target.parse(row["label"], row["text"], lambda: str(journal.path)) for row in rows if "label" in row)
    names = [name for mark in marks if mark is not None for name in target.labels_in(mark)]
    return not (names and job.labels.values) or any(job.labels.index(name) is not None for name in names)


def _parsed(line: bytes) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except ValueError:
        return {}
    return record if isinstance(record, dict) else {}
