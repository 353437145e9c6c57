"""Counts and lists in messages."""

from collections.abc import Sequence
from typing import TypeVar

Line = TypeVar("Line")
FEWEST_HIDDEN = 3


def counted(count: int, one: str, several: str | None = None) -> str:
    """Such as "1 row" and "1,200 rows"."""
    return f"{count:,} {one if count == 1 else several or f'{one}s'}"


def shortened(lines: Sequence[Line], usual: int) -> Sequence[Line]:
    """The first lines of a long list. It is left whole where a cut would hide only one or two."""
    return lines if len(lines) < usual + FEWEST_HIDDEN else lines[:usual]
