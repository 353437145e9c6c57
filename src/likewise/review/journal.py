"""A review's labels on disk: one JSON line for each step, flushed before the page moves on."""

import json
import os
from pathlib import Path
from typing import Any

from likewise.errors import InputError, WorkError

FORMAT = 1


class Journal:
    """`steps` are those that have not been undone. Each has a `key`, a `mode` and, unless it skips, a `label`."""

    def __init__(self, path: Path, kind: str) -> None:
        self.path, self.steps = path, list[dict[str, Any]]()
        self.header = {"likewise_review": FORMAT, "kind": kind}
        stored = path.read_bytes() if path.exists() else b""
        *lines, self._unfinished = stored.split(b"\n")
        if self._unfinished.rstrip().endswith(b"}") and _parses(
            self._unfinished
        ):  # an editor dropped the last line end
            lines, self._unfinished = [*lines, self._unfinished], b""
        for number, line in enumerate(lines, 1):
            if line.strip():
                self._replay(line, number)
        self._lead = b"\n" if stored and not self._unfinished and not stored.endswith(b"\n") else b""
        self._lead += b"" if lines else json.dumps(self.header).encode() + b"\n"

    def _replay(self, line: bytes, number: int) -> None:
        step = json.loads(line) if _parses(line) else None
        if number == 1 and step != self.header:
            raise InputError(
                f"{self.path} starts with {line[:80]!r}, not {json.dumps(self.header)}. It is of another kind of task, "
                "or from a newer likewise. Use the options that made it, upgrade, or move it away."
            )
        if step == {"undo": True}:
            del self.steps[-1:]
        elif isinstance(step, dict) and {"key", "mode"} <= set(step):
            self.steps.append(step)
        elif number > 1:
            raise InputError(f"Line {number:,} of {self.path} is damaged. Mend or delete that line; the rest is kept.")

    def add(self, step: dict[str, Any]) -> None:
        self._append(step)
        self.steps.append(step)

    def undo(self) -> dict[str, Any]:
        self._append({"undo": True})
        return self.steps.pop()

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


def _parses(line: bytes) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return False
    return True
