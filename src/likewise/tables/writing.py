"""The one way in which a file is written: whole or not at all, and never at the cost of a person's work.

A hidden folder beside each file records its digest. A file that no longer has that digest, or never had one, holds
someone's work, so a copy is kept before it is replaced.
"""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Literal

from likewise.errors import InputError, WorkError
from likewise.remarks import remark

RECORDS = ".likewise"
Role = Literal["table", "sheet", "other"]  # a sheet is for a person to fill in


def check_writable(path: Path, others: Iterable[Path] = (), role: Role = "other", *, force: bool = False) -> None:
    """Refuse, before any work, what should not be written after it. `others` are the job's other files."""
    for other in others:
        if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
            raise InputError(f"Writing {path} would overwrite a file that this job needs. Choose another name.")
    draft = _draft_of(path)
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise InputError(f"Cannot write {path}: it is read-only or not a regular file. Choose another name.")
        draft.touch(exist_ok=False)
        draft.unlink()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose a folder that exists and is yours.") from error
    if path.exists() and role == "sheet" and not force:
        raise InputError(f"{path} exists, and may hold someone's labels. Choose another name, or add --force.")
    if path.exists() and role != "sheet" and _recorded(path).get("role") == "sheet":
        raise InputError(
            f"{path} is a sheet from pick, audit or check, and may hold someone's labels. Choose another name."
        )


@contextmanager
def writing(path: Path, role: Role = "other", *, vouched: bool = False) -> Iterator[Path]:
    """Yield a draft to write. It takes the path's place only once it is whole and on disk.

    `vouched` is for a file that carries its own checksum, which the caller has verified. It needs no record.
    """
    draft = _draft_of(path)
    try:
        draft.touch(exist_ok=False)
        if path.exists():
            shutil.copymode(path, draft)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if vouched:
            draft.replace(path.resolve())
        else:
            digest = _digest(draft)
            _spare(path, digest, role)
            draft.replace(path.resolve())
            _record(path, digest, role)
    except OSError as error:
        raise WorkError(
            f"Could not write {path}: {error.strerror or error}. Any earlier file of that name is untouched. "
            "Make room or close the file, then run the same command again."
        ) from error
    finally:
        draft.unlink(missing_ok=True)


def write_json_file(value: object, path: Path, *, vouched: bool = False) -> None:
    with writing(path, vouched=vouched) as draft:
        draft.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")


def _spare(path: Path, new_digest: str, role: Role) -> None:
    """Keep a copy of a file that is about to be replaced, unless nothing would be lost with it."""
    recorded = _recorded(path).get("digest")
    if not path.exists() or not path.stat().st_size or _digest(path) in (recorded, new_digest):
        return
    stem, dot, extensions = path.name.partition(".")
    names = (path.with_name(f"{stem}-kept-{number}{dot}{extensions}") for number in count(1))
    kept = next(name for name in names if not os.path.lexists(name))
    with writing(kept, vouched=True) as draft:
        shutil.copy2(path, draft)
    cause = "has been changed since likewise wrote it" if recorded else "may hold someone's work"
    advice = f" To use corrections in it, have them in its label column and add --examples {kept}."
    remark(f"{path} {cause}, so it is kept as {kept}.{advice if role != 'other' else ''}")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _record_of(path: Path) -> Path:
    return path.resolve().with_name(RECORDS) / hashlib.sha256(os.fsencode(path.resolve().name)).hexdigest()[:24]


def _recorded(path: Path) -> dict[str, str]:
    try:
        return dict(zip(("digest", "role"), _record_of(path).read_text("utf-8").split(), strict=True))
    except (OSError, ValueError):
        return {}


def _record(path: Path, digest: str, role: Role) -> None:
    with suppress(OSError):  # without a record, the next run only keeps a copy that nobody needs
        record = _record_of(path)
        record.parent.mkdir(exist_ok=True)
        record.with_name(".gitignore").write_text("*\n", encoding="utf-8")
        record.write_text(f"{digest} {role}\n", encoding="utf-8")


def _draft_of(path: Path) -> Path:
    return path.resolve().with_name(f"{RECORDS}-{secrets.token_hex(6)}.part")
