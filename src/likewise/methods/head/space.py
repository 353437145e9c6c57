"""Several descriptions of a row: the encoder's layers, its words, and its place in the table's graph.

No labels are involved, so one space serves any number of fits.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize

from likewise.methods.head.graph import Graph, Links, mix, settle
from likewise.models.encoder import unit

MAX_ANCHORS = 20_000
MIN_ANCHORS = 150  # in a smaller table, ten neighbours reach into other classes
WIDTH = 384  # principal directions kept for the graph
ROWS_FOR_DIRECTIONS = 3000
SMOOTHING = 0.6
WORDS = HashingVectorizer(ngram_range=(1, 2), n_features=2**20, alternate_sign=False, norm=None, dtype=np.float32)
CHARACTERS_FOR_WORDS = 20_000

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
    def fit(cls, texts: Sequence[str], layers: np.ndarray) -> tuple["Space", Points]:
        """The first rows become the anchors."""
        counts = _count_words(texts)
        rarity = 1 + np.log((1 + len(texts)) / (1 + np.bincount(counts.indices, minlength=counts.shape[1])))
        # Shrunk, so that a handful of rows are not pushed apart by their own mean.
        means = layers.sum(0, dtype=np.float32) / (len(layers) + 1)
        space = cls(means, rarity.astype(np.float32), {}, {}, {})

        def build(source: str, vectors: np.ndarray) -> Links:
            space.graphs[source], links = Graph.build(vectors, min(len(vectors), MAX_ANCHORS))
            return links

        return space, space._describe(counts, layers, build if len(texts) >= MIN_ANCHORS else None)

    def place(self, texts: Sequence[str], layers: np.ndarray) -> Points:
        """Describe new rows, each independently of the others."""

        def link(source: str, vectors: np.ndarray) -> Links:
            return self.graphs[source].link(vectors)

        return self._describe(_count_words(texts), layers, link if self.graphs else None)

    def _describe(
        self, counts: sparse.csr_array, layers: np.ndarray, link: Callable[[str, np.ndarray], Links] | None
    ) -> Points:
        last = layers[:, -1].astype(np.float32)
        centred = unit(layers - self.means)
        counts.data = (1 + np.log(counts.data)) * self.rarity[counts.indices]
        compact = {}
        for source, vectors in {"last": last, "all": centred.reshape(len(last), -1)}.items():
            if source not in self.directions:
                self.directions[source] = _principal_directions(vectors)
            compact[source] = unit(vectors @ self.directions[source])
        smoothed, links = {}, {}
        if link:
            found = {source: link(source, vectors) for source, vectors in compact.items()}
            for name, (source, kind) in SMOOTHED.items():
                links[name] = getattr(found[source], kind)
                if name not in self.settled:
                    self.settled[name] = settle(compact[source], links[name], SMOOTHING, 1)
                smoothed[name] = unit(mix(compact[source], links[name], self.settled[name], SMOOTHING))
        return Points(last, centred, sparse.csr_array(normalize(counts)), compact["all"], smoothed, links)


def _count_words(texts: Sequence[str]) -> sparse.csr_array:
    return sparse.csr_array(WORDS.transform(text[:CHARACTERS_FOR_WORDS] for text in texts))


def _principal_directions(vectors: np.ndarray) -> np.ndarray:
    """An orthonormal basis near the leading principal directions, by subspace iteration from a fixed start."""
    sample = vectors[:: -(-len(vectors) // ROWS_FOR_DIRECTIONS)]
    width = min(WIDTH, *sample.shape)
    basis = np.random.default_rng(0).standard_normal((sample.shape[1], width), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
    return basis
