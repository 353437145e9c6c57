"""Texts to vectors, with any sentence-transformers model."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from likewise import progress
from likewise.models.cache import VECTOR, Cache, key_of
from likewise.models.embedders import Embedder, load_embedder
from likewise.models.hardware import Hardware
from likewise.models.hub import ModelFiles

MAX_TOKENS = 4096  # of one text; the rest is not read
MAX_CHARACTERS = 16 * MAX_TOKENS  # spares the tokenizer text that is past that limit anyway
TEXTS_AT_ONCE = 1024  # between saves to the cache
RECIPE = 1  # part of every cache key: raise it when a text's vectors change


@dataclass(frozen=True)
class Encoded:
    """`layers` is texts x layers x width, each of length 1. The last layer is the model's own sentence vector."""

    layers: np.ndarray
    cut: np.ndarray

    @property
    def vectors(self) -> np.ndarray:
        return self.layers[:, -1].astype(np.float32)


@dataclass
class EncoderUsage:
    texts: int = 0
    tokens: int = 0
    cached: int = 0
    seconds: float = 0.0


class Encoder:
    def __init__(self, files: ModelFiles, hardware: Hardware, cache: Cache) -> None:
        self.name, self.files, self.hardware, self.cache = files.name, files, hardware, cache
        self.usage = EncoderUsage()

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Encoder, (self.files, self.hardware, self.cache)

    @cached_property
    def embedder(self) -> Embedder:
        return load_embedder(self.files, self.hardware)

    def encode(self, texts: Sequence[str]) -> Encoded:
        """Each distinct text is encoded once. A long one is encoded in pieces, which are averaged."""
        places = {text: i for i, text in enumerate(dict.fromkeys(texts))}
        layers, cut = np.zeros((0, 0, 0), np.float16), np.zeros(len(places), bool)
        for text, record in self._records(list(places)):
            vectors = np.frombuffer(record, np.float16, offset=2).reshape(record[1], -1)
            if not len(layers):
                layers = np.empty((len(places), *vectors.shape), np.float16)
            layers[places[text]], cut[places[text]] = vectors, record[0]
        if len(places) == len(texts):
            return Encoded(layers, cut)
        order = [places[text] for text in texts]
        return Encoded(layers[order], cut[order])

    def _records(self, texts: list[str]) -> Iterator[tuple[str, bytes]]:
        """A record is one byte for "cut", one for the number of layers, then the vectors."""
        keys = {text: key_of(RECIPE, self.files.revision, str(self.hardware.dtype), text) for text in texts}
        found = self.cache.get(list(keys.values()))
        self.usage.cached += len(found)
        # Texts of like length share batches. Longest first, the time left is never underestimated.
        missing = sorted((text for text in texts if keys[text] not in found), key=len, reverse=True)
        yield from ((text, found.pop(key)) for text, key in keys.items() if key in found)
        with progress.bar("Encoding", len(missing)) as advance:
            for start in range(0, len(missing), TEXTS_AT_ONCE):
                some = missing[start : start + TEXTS_AT_ONCE]
                records = self._compute(some, advance)
                self.cache.put(VECTOR, {keys[text]: record for text, record in zip(some, records, strict=True)})
                yield from zip(some, records, strict=True)

    def _compute(self, texts: list[str], advance: Any) -> list[bytes]:
        embedder, start = self.embedder, time.perf_counter()
        pieces, owners, cut = [], [], []
        for i, tokens in enumerate(embedder.tokenize([text[:MAX_CHARACTERS] for text in texts])):
            cut.append(len(tokens) > MAX_TOKENS or len(texts[i]) > MAX_CHARACTERS)
            tokens = tokens[:MAX_TOKENS]
            count = max(1, -(-len(tokens) // embedder.room))
            pieces += [tokens[len(tokens) * n // count : len(tokens) * (n + 1) // count] for n in range(count)]
            owners += [i] * count
        totals: dict[int, np.ndarray] = {}
        for batch in by_length(pieces, 4 * self.hardware.block_tokens):
            before = len(totals)
            for i, vectors in zip(batch, unit(embedder.embed([pieces[i] for i in batch])), strict=True):
                totals[owners[i]] = totals.get(owners[i], 0) + vectors
            advance(len(totals) - before)
        layers = unit(np.stack([totals[i] for i in range(len(texts))])).astype(np.float16)
        self.usage.texts += len(texts)
        self.usage.tokens += sum(map(len, pieces))
        self.usage.seconds += time.perf_counter() - start
        return [
            bytes([was_cut, len(vectors)]) + vectors.tobytes() for was_cut, vectors in zip(cut, layers, strict=True)
        ]


def by_length(sequences: Sequence[Sequence[int]], tokens: int) -> Iterator[list[int]]:
    """Indices of the sequences, shortest first, in batches of about so many tokens."""
    batch, total = [], 0
    for i in sorted(range(len(sequences)), key=lambda i: len(sequences[i])):
        batch.append(i)
        total += len(sequences[i]) + 2
        if total >= tokens:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scaled to length 1 along the last axis; a zero vector stays zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    return vectors / np.maximum(lengths, 1e-9)[..., None]
