"""Bytes to text."""

from pathlib import Path

from bs4.dammit import UnicodeDammit

from likewise.errors import InputError


def read_text(path: Path, encoding: str | None = None) -> str:
    """A byte-order mark decides the encoding. Without one it is UTF-8 or, failing that, Windows-1252."""
    decoded = UnicodeDammit(path.read_bytes() or b"\n", user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup
    if text is None or decoded.contains_replacement_characters or text[:200].count("\0") > 2:
        raise InputError(f"{path} is not text in UTF-8, Windows-1252 or marked UTF-16. Save it again as UTF-8.")
    return text
