"""Progress bars and messages, on standard error. Silent unless inside `shown()`."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

LOG_EVERY = 30  # seconds between lines, where standard error is not a terminal

_console: ContextVar[Console | None] = ContextVar("console", default=None)
_drawing = ContextVar("drawing", default=False)


def plain_console(*, stderr: bool) -> Console:
    """A console that reads nothing in users' text as markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(text: object) -> str:
    """Text with its control characters spelt out, so that it cannot drive the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


@contextmanager
def shown(enabled: bool = True) -> Iterator[None]:
    token = _console.set(plain_console(stderr=True) if enabled else None)
    try:
        yield
    finally:
        _console.reset(token)


def is_shown() -> bool:
    return _console.get() is not None


def say(message: str) -> None:
    if console := _console.get():
        console.print(printable(message))


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@contextmanager
def bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar. Only the outermost of nested bars is drawn."""
    console = _console.get()
    if console is None or total == 0 or _drawing.get():
        yield lambda steps: None
        return
    token = _drawing.set(True)
    try:
        if console.is_terminal:
            columns = TextColumn(title, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
            with Progress(*columns, TextColumn("left"), console=console, transient=True) as progress:
                task = progress.add_task(title, total=total)
                yield lambda steps: progress.advance(task, steps)
        else:
            yield _log_lines(title, total)
    finally:
        _drawing.reset(token)


def chunks(title: str, items: Sequence[Any], size: int) -> Iterator[tuple[int, Sequence[Any]]]:
    """Each chunk and where it starts, under a bar if there are several."""
    with bar(title, len(items) if len(items) > size else 0) as advance:
        for start in range(0, len(items), size):
            yield start, items[start : start + size]
            advance(min(size, len(items) - start))


def _log_lines(title: str, total: int) -> Callable[[int], None]:
    start = last = time.monotonic()
    done = 0

    def advance(steps: int) -> None:
        nonlocal done, last
        done += steps
        now = time.monotonic()
        if now - last >= LOG_EVERY and 0 < done < total:
            last = now
            say(f"{title}: {done:,} of {total:,}, about {duration((now - start) * (total - done) / done)} left")

    return advance
