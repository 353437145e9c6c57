"""A clock that stands still while models load, so that the first of several jobs is not charged for them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_stood_still = 0.0


def work_clock() -> float:
    return time.perf_counter() - _stood_still


@contextmanager
def start_up() -> Iterator[None]:
    global _stood_still
    start = work_clock()
    try:
        yield
    finally:
        _stood_still += work_clock() - start
