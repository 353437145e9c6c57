"""Texts to vectors, with any sentence-transformers model."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Protocol

import numpy as np
import torch
from scipy import sparse

from likewise import progress
from likewise.encoders.embedders import Embedder, load_embedder, traits_of
from likewise.encoders.emoji import spelt_out
from likewise.runtime.cache import VECTOR, Cache, key_of, key_of_text
from likewise.runtime.hardware import BLOCK_TOKENS, Hardware
from likewise.runtime.hub import ModelFiles, complete_encoder
from likewise.runtime.lazy import LoadsLazily
from likewise.tally import Tally

MAX_TOKENS = 4096  # of one text; the rest is not read
MAX_CHARACTERS = 16 * MAX_TOKENS  # spares the tokenizer text that is past that limit anyway
TEXTS_AT_ONCE = 1024  # between saves to the cache; on a GPU, up to eight times as many
RECIPE = 2  # part of every cache key: raise it when a text's vectors change


@dataclass(frozen=True)
class Encoded:
    """`layers` is texts x layers x width, each of length 1. The last layer is the model's own sentence vector."""

    layers: np.ndarray
    cut: np.ndarray

    @property
    def vectors(self) -> np.ndarray:
        return widened(self.layers[:, -1])


class Encoding(Protocol):
    def encode(self, items: Sequence[Any], /) -> Encoded: ...


@dataclass
class EncoderUsage(Tally):
    texts: int = 0
    tokens: int = 0
    cached: int = 0
    seconds: float = 0.0


class Encoder(LoadsLazily):
    last_only = False

    def __init__(self, files: ModelFiles, hardware: Hardware, cache: Cache) -> None:
        self.name, self.files, self.hardware, self.cache = files.name, files, hardware, cache
        self.usage = EncoderUsage()

    def use_last_layer_only(self) -> None:
        """For a saved model that was trained without the inner layers of an encoder that the library runs."""
        self.unload()
        self.last_only = True

    @cached_property
    def embedder(self) -> Embedder:
        _ = self._recipe
        return load_embedder(self.files, self.hardware, self.last_only)

    @cached_property
    def _recipe(self) -> bytes:
        """All that a vector depends on but its text. The model's files must be whole to tell."""
        complete_encoder(self.files)
        traits = traits_of(self.files, self.last_only)
        return key_of(RECIPE, self.files.revision, str(self.hardware.dtype), self.hardware.weight_bits, *traits)

    def encode(self, texts: Sequence[str]) -> Encoded:
        """Each distinct text is encoded once. A long one is encoded in pieces, which are averaged."""
        texts = list(map(spelt_out, texts))
        keys = {text: key_of_text(self._recipe, text) for text in texts}
        places = {key: place for place, key in enumerate(keys.values())}
        layers, cut = np.zeros((0, 0, 0), np.float16), np.zeros(len(places), bool)
        for key, record in self.cache.through(
            VECTOR, {key: text for text, key in keys.items()}, self._records, self.usage
        ):
            vectors = np.frombuffer(record, np.float16, offset=2).reshape(record[1], -1)
            if not len(layers):
                layers = np.empty((len(places), *vectors.shape), np.float16)
            layers[places[key]], cut[places[key]] = vectors, record[0]
        if len(places) == len(texts):
            return Encoded(layers, cut)
        order = [places[keys[text]] for text in texts]
        return Encoded(layers[order], cut[order])

    def count_tokens(self, texts: Sequence[str]) -> tuple[sparse.csr_array, np.ndarray]:
        """Texts x the rows of `token_vectors`; and which texts were cut. No layer is run."""
        tokens, cut = self._tokenize(list(map(spelt_out, texts)))
        columns, ends = np.fromiter(chain.from_iterable(tokens), np.int64), np.cumsum([0, *map(len, tokens)])
        shape = len(texts), len(self.token_vectors)
        return sparse.csr_array((np.ones(len(columns), np.float32), columns, ends), shape), np.array(cut, bool)

    @cached_property
    def token_vectors(self) -> np.ndarray:
        """What the first layer is given for each token. A static embedding has no layers, and so none."""
        vectors = self.embedder.token_vectors()
        return np.zeros((0, 0), np.float32) if vectors is None else vectors.float().cpu().numpy()

    def _tokenize(self, texts: list[str]) -> tuple[list[list[int]], list[bool]]:
        tokens = self.embedder.tokenize([text[:MAX_CHARACTERS] for text in texts])
        cut = [len(some) > MAX_TOKENS or len(text) > MAX_CHARACTERS for some, text in zip(tokens, texts, strict=True)]
        return [some[:MAX_TOKENS] if was_cut else some for some, was_cut in zip(tokens, cut, strict=True)], cut

    def _records(self, texts: list[str]) -> Iterator[tuple[list[int], list[bytes]]]:
        """A record is one byte for "cut", one for the number of layers, then the vectors."""
        # Texts of like length share batches. Longest first, the time left is never underestimated.
        order = sorted(range(len(texts)), key=lambda place: len(texts[place]), reverse=True)
        with progress.bar("Encoding", len(texts)) as advance:
            step = TEXTS_AT_ONCE * int(np.clip(self.hardware.scale, 1, 8))
            for places in (order[start : start + step] for start in range(0, len(order), step)):
                yield places, self._compute([texts[place] for place in places], advance)

    def _compute(self, texts: list[str], advance: Any) -> list[bytes]:
        embedder, start = self.embedder, time.perf_counter()
        pieces, firsts, (tokenized, cut) = [], [], self._tokenize(texts)
        for tokens in tokenized:
            count = max(1, -(-len(tokens) // embedder.room))
            pieces += [tokens[len(tokens) * n // count : len(tokens) * (n + 1) // count] for n in range(count)]
            firsts += [True] + [False] * (count - 1)
        sums = np.zeros((0, 0, 0), np.float32)
        in_batches = self.hardware.side_by_side if embedder.thread_safe else self.hardware.in_batches
        batches = in_batches(
            [len(piece) + 2 for piece in pieces], BLOCK_TOKENS, lambda some: embedder.embed([pieces[i] for i in some])
        )
        for batch, vectors in batches:
            sums = sums if len(sums) else np.empty((len(pieces), *vectors.shape[1:]), np.float32)
            sums[batch] = vectors
            advance(sum(firsts[i] for i in batch))
        if len(pieces) > len(texts):
            sums = np.add.reduceat(unit(sums), np.flatnonzero(firsts))
        layers = narrowed(unit(sums))
        self.usage.texts += len(texts)
        self.usage.tokens += sum(map(len, pieces))
        self.usage.seconds += time.perf_counter() - start
        return [
            bytes([was_cut, len(vectors)]) + vectors.tobytes() for was_cut, vectors in zip(cut, layers, strict=True)
        ]


def narrowed(floats: np.ndarray) -> np.ndarray:
    return torch.from_numpy(floats).half().numpy()


def widened(halves: np.ndarray) -> np.ndarray:
    """Through torch, since numpy converts float16 ten times slower."""
    return torch.from_numpy(halves).to(torch.float32, copy=True).numpy()


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scaled to length 1 along the last axis; a zero vector stays zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    return vectors / np.maximum(lengths, 1e-9)[..., None]
