"""Vectors and LLM answers, kept in SQLite under a hash of the whole request. Losing it costs only time."""

import hashlib
import json
import os
import sqlite3
import struct
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from platformdirs import user_cache_path

from likewise.errors import InputError
from likewise.remarks import remark
from likewise.runtime.clock import work_clock

DEFAULT_LIMIT_MB = 4000
MEMORY_LIMIT = 300_000_000
KEYS_PER_QUERY = 500
DAY = 86_400
SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS entries (
    key BLOB PRIMARY KEY, kind INTEGER NOT NULL, used INTEGER NOT NULL, checksum INTEGER NOT NULL, value BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS eviction_order ON entries (kind, used);
"""
VECTOR, ANSWER = 0, 1  # in the order of eviction: an answer may have been paid for


Request = TypeVar("Request")
Compute = Callable[[list[Request]], Iterable[tuple[Iterable[int], Iterable[bytes]]]]
COST = struct.Struct("<ff")  # comes before every value
VERSION = b"2"  # of that layout; part of every key


@dataclass
class Cost:
    seconds: float = 0.0
    tokens: float = 0.0  # an LLM's


def cache_path() -> Path:
    return Path(os.environ.get("LIKEWISE_CACHE_DIR") or user_cache_path("likewise")) / "cache.sqlite"


def clear_cache() -> None:
    """Delete every cached vector and answer."""
    for suffix in ("", "-journal"):
        Path(f"{cache_path()}{suffix}").unlink(missing_ok=True)


def cache_limit() -> int:
    """In bytes."""
    setting = os.environ.get("LIKEWISE_CACHE_MB") or str(DEFAULT_LIMIT_MB)
    if not setting.isdecimal():
        raise InputError(f"LIKEWISE_CACHE_MB is {setting!r}. Set it to a whole number of megabytes.")
    return int(setting) * 1_000_000


def key_of(*request: object) -> bytes:
    return hashlib.blake2b(json.dumps(request).encode(), digest_size=16, person=VERSION).digest()


def key_of_text(recipe: bytes, text: str) -> bytes:
    """Quicker, for many texts under one `key_of`."""
    return hashlib.blake2b(recipe + text.encode(errors="surrogatepass"), digest_size=16).digest()


class Cache:
    """With `on_disk=False`, answers last as long as this object. So do the latest vectors, with `rereads`."""

    def __init__(self, on_disk: bool = True, rereads: bool = False) -> None:
        self.on_disk, self.rereads, self.limit = on_disk, rereads, cache_limit() if on_disk else MEMORY_LIMIT
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None
        self._replaced = False
        self._saved, self._counted = Cost(), cast(set[bytes] | None, None)

    def __reduce__(self) -> tuple[type, tuple[bool, bool]]:
        return Cache, (self.on_disk, self.rereads)

    def count_savings(self) -> Cost:
        """A running total of what the entries that are read from now on cost earlier jobs, each counted once."""
        self._counted = set()
        return self._saved

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found, today = {}, int(time.time() // DAY)
        with self._tolerating_faults():
            db = self._open()
            for start in range(0, len(keys), KEYS_PER_QUERY):
                some = keys[start : start + KEYS_PER_QUERY]
                among = f"key IN ({','.join('?' * len(some))})"
                for key, checksum, value in db.execute(f"SELECT key, checksum, value FROM entries WHERE {among}", some):
                    if isinstance(value, bytes) and zlib.crc32(key + value) == checksum:
                        found[key] = value[COST.size :]
                        self._count(key, *COST.unpack_from(value))
                db.execute(f"UPDATE entries SET used = ? WHERE used < ? AND {among}", [today, today, *some])
        return found

    def _count(self, key: bytes, seconds: float, tokens: float) -> None:
        if self._counted is not None and key not in self._counted:
            self._counted.add(key)
            self._saved.seconds += seconds
            self._saved.tokens += tokens

    def put(self, kind: int, values: Mapping[bytes, bytes], cost: Cost) -> None:
        """`cost` is that of all the values together."""
        if kind == VECTOR and not (self.on_disk or self.rereads):
            return
        today = int(time.time() // DAY)
        each = COST.pack(cost.seconds / len(values), cost.tokens / len(values))
        rows = [(key, kind, today, zlib.crc32(key + each + value), each + value) for key, value in values.items()]
        for key in values:
            self._count(key, 0, 0)
        with self._tolerating_faults(), self._open() as db:
            db.execute("BEGIN IMMEDIATE")
            db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?)", rows)
            self._evict(db)

    def through(
        self, kind: int, requests: Mapping[bytes, Request], compute: Compute[Request], usage: Any = None
    ) -> Iterator[tuple[bytes, bytes]]:
        """Each key with its value: first those that are stored, then the rest, each stored as it is computed.

        `compute` yields batches of places among the missing requests, with their values.
        """
        found = self.get(list(requests))
        missing = [key for key in requests if key not in found]
        if usage:
            usage.cached += len(found)
        while found:
            yield found.popitem()
        start, tokens = work_clock(), getattr(usage, "llm_tokens", 0)
        for places, values in compute([requests[key] for key in missing]) if missing else []:
            new = {missing[place]: value for place, value in zip(places, values, strict=True)}
            self.put(kind, new, Cost(work_clock() - start, getattr(usage, "llm_tokens", 0) - tokens))
            yield from new.items()
            start, tokens = work_clock(), getattr(usage, "llm_tokens", 0)

    def remember(self, key: bytes, compute: Callable[[], bytes]) -> bytes:
        """For what is as cheap to lose as a vector."""
        return dict(self.through(VECTOR, {key: None}, lambda _: [([0], [compute()])]))[key]

    def _evict(self, db: sqlite3.Connection) -> None:
        used = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"  # noqa: E501
        oldest = "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries ORDER BY kind, used, rowid LIMIT 64)"
        evicted = False
        while db.execute(used).fetchone()[0] > self.limit and db.execute(oldest).rowcount:
            evicted = True
        if evicted:
            db.executescript("PRAGMA incremental_vacuum")

    def _open(self) -> sqlite3.Connection:
        if self._db is None:
            path = cache_path()
            if self.on_disk:
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                path.touch(mode=0o600)
            place = path if self.on_disk else ":memory:"
            self._db = sqlite3.connect(place, timeout=30, isolation_level=None, check_same_thread=False)
            self._db.executescript(SCHEMA)
        return self._db

    @contextmanager
    def _tolerating_faults(self) -> Iterator[None]:
        """Replace a damaged file, once. After any other fault, such as a full disk, go on in memory."""
        with self._lock:
            try:
                yield
            except (sqlite3.Error, OSError) as error:
                if self._db is not None:
                    self._db.close()
                self._db = None
                if type(error) is sqlite3.DatabaseError and not self._replaced:
                    self._replaced = True
                    remark("The cache was damaged. Starting a new one.")
                    with suppress(OSError):
                        clear_cache()
                elif self.on_disk:
                    self.on_disk = False
                    remark(f"Cannot use the cache at {cache_path()} ({error}). Going on without it.")
