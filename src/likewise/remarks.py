"""What a job skipped or assumed. The command prints it; Python callers get a warning, and `result.remarks`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from likewise import progress


class Remark(UserWarning):
    """Something that likewise skipped or assumed."""


_collected: ContextVar[list[str] | None] = ContextVar("remarks", default=None)


def remark(text: str) -> None:
    """Within one `collecting`, the same remark is made once."""
    collected = _collected.get()
    if collected is not None:
        if text in collected:
            return
        collected.append(text)
    if progress.is_shown():
        progress.say(text)
    else:
        warnings.warn(text, Remark, stacklevel=2)


def remarks_so_far() -> list[str]:
    collected = _collected.get()
    return [] if collected is None else collected


@contextmanager
def collecting(remarks: list[str] | None = None) -> Iterator[list[str]]:
    """Gather remarks in the given list, or else in that of an outer `collecting`, or else in a new one."""
    collected = _collected.get() if remarks is None else remarks
    token = _collected.set(collected := [] if collected is None else collected)
    try:
        yield collected
    finally:
        _collected.reset(token)
