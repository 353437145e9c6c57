"""Several descriptions of a row: the encoder's layers, its words, and its place in the table's graph.

No labels are involved, so one space serves any number of fits.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from likewise.auto.head.graph import CANDIDATES, Graph, Links, mix, settle
from likewise.auto.head.neighbours import nearest
from likewise.auto.head.words import count_words, rarity_of, weigh_words
from likewise.blocks import blocks
from likewise.encoders.encoder import unit, widened
from likewise.runtime.cache import Cache, key_of

MAX_ANCHORS = 20_000
MIN_ANCHORS = 150  # in a smaller table, ten neighbours reach into other classes
WIDTH = 384  # principal directions kept for the graph
ROWS_FOR_DIRECTIONS = 3000
SMOOTHING = 0.6
RECIPE = 1  # part of the cache key of a table's directions and neighbours: raise it when they change

# Each smoothed description: the vectors that it starts from, and the links that it follows.
SMOOTHED = {"topic": ("last", "either"), "style": ("all", "either"), "tight": ("all", "mutual")}


@dataclass(frozen=True)
class Points:
    """Rows as a space describes them."""

    last: np.ndarray  # the encoder's own vector
    layers: np.ndarray  # every layer, less its mean: rows x layers x width
    words: sparse.csr_array
    compact: np.ndarray  # the layers' principal directions
    smoothed: dict[str, np.ndarray]
    links: dict[str, sparse.csr_array]

    def __len__(self) -> int:
        return len(self.last)

    def __add__(self, other: "Points") -> "Points":
        def both(a: Any, b: Any) -> Any:
            if isinstance(a, dict):
                return {name: both(a[name], b[name]) for name in a}
            return sparse.vstack([a, b], "csr") if sparse.issparse(a) else np.concatenate([a, b])

        return Points(**both(vars(self), vars(other)))

    def __getitem__(self, rows: np.ndarray | slice) -> "Points":
        smoothed = {name: values[rows] for name, values in self.smoothed.items()}
        links = {name: values[rows] for name, values in self.links.items()}
        return Points(self.last[rows], self.layers[rows], self.words[rows], self.compact[rows], smoothed, links)


@dataclass
class Space:
    means: np.ndarray
    rarity: np.ndarray  # each hashed word's inverse document frequency
    directions: dict[str, np.ndarray]
    graphs: dict[str, Graph]
    settled: dict[str, np.ndarray]  # the anchors' vectors, one step short of fully smoothed

    @classmethod
    def fit(cls, texts: Sequence[str], layers: np.ndarray, cache: Cache) -> tuple["Space", Points]:
        """The first rows become the anchors."""
        counts, anchors = count_words(texts), min(len(texts), MAX_ANCHORS)
        # Labelling a row moves it in the list. Nothing below depends on that, so the neighbours can be cached.
        order = np.array(sorted(range(len(texts)), key=lambda row: (row >= anchors, texts[row])))
        some = widened(layers[order[:: -(-len(order) // ROWS_FOR_DIRECTIONS)]])
        # Shrunk, so that a handful of rows are not pushed apart by their own mean.
        means = some.sum(0) / (len(some) + 1)
        digest = hashlib.sha256(layers[order, :, ::24].tobytes()).hexdigest()

        def remembered(name: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
            key = key_of(name, RECIPE, WIDTH, CANDIDATES, layers.shape, anchors, digest)
            return np.frombuffer(cache.remember(key, lambda: compute().astype(np.float32).tobytes()), np.float32)

        space = cls(means, rarity_of(counts), {}, {}, {})
        for source, vectors in _sources(some, unit(some - means)).items():
            basis = remembered(f"{source} directions", partial(principal_directions, vectors))
            space.directions[source] = basis.reshape(vectors.shape[1], -1)

        def build(source: str, vectors: np.ndarray) -> Links:
            found = remembered(source, lambda: np.stack(nearest(vectors[order], vectors[order[:anchors]], CANDIDATES)))
            indices, cosines = found.reshape(2, len(order), -1)[:, np.argsort(order)]
            kept = vectors[:anchors] if source == "all" else vectors[:anchors].copy()  # no point keeps the others
            space.graphs[source], links = Graph.build(kept, order[indices.astype(int)], cosines)
            return links

        return space, space._describe(counts, layers, build if len(texts) >= MIN_ANCHORS else None)

    def place(self, texts: Sequence[str], layers: np.ndarray) -> Points:
        """Describe new rows, each independently of the others."""

        def link(source: str, vectors: np.ndarray) -> Links:
            return self.graphs[source].link(vectors)

        return self._describe(count_words(texts), layers, link if self.graphs else None)

    def _describe(
        self, counts: sparse.csr_array, layers: np.ndarray, link: Callable[[str, np.ndarray], Links] | None
    ) -> Points:
        centred = widened(layers)
        last = centred[:, -1].copy()
        for rows in blocks(len(last)):
            centred[rows] = unit(centred[rows] - self.means)
        sources = _sources(last[:, None], centred)
        compact = {source: unit(vectors @ self.directions[source]) for source, vectors in sources.items()}
        smoothed, links = {}, {}
        if link:
            found = {source: link(source, vectors) for source, vectors in compact.items()}
            for name, (source, kind) in SMOOTHED.items():
                links[name] = getattr(found[source], kind)
                if name not in self.settled:
                    self.settled[name] = settle(compact[source], links[name], SMOOTHING, 1)
                smoothed[name] = unit(mix(compact[source], links[name], self.settled[name], SMOOTHING))
        return Points(last, centred, weigh_words(counts, self.rarity), compact["all"], smoothed, links)


def _sources(layers: np.ndarray, centred: np.ndarray) -> dict[str, np.ndarray]:
    return {"last": layers[:, -1], "all": centred.reshape(len(centred), -1)}


def principal_directions(sample: np.ndarray) -> np.ndarray:
    """An orthonormal basis near the leading principal directions, by subspace iteration from a fixed start."""
    width = min(WIDTH, *sample.shape)
    basis = np.random.default_rng(0).standard_normal((sample.shape[1], width), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
    return basis
