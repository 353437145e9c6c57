"""A neighbour graph over a fixed set of anchor rows. Any row, old or new, joins it by the same rule."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from likewise.auto.head.neighbours import Index

NEIGHBOURS = 10
CANDIDATES = 32  # how far a row looks for anchors that count it among their own neighbours
SAME = 0.9999  # a row this close to an anchor is that anchor


@dataclass(frozen=True)
class Links:
    """Weights from rows to anchors, each row's summing to 1 at most; what is left stays with the row itself.

    `either` links where one side counts the other as a neighbour. `mutual` needs both, which spares rare classes.
    """

    either: sparse.csr_array
    mutual: sparse.csr_array


@dataclass(frozen=True)
class Graph:
    anchors: Index
    reach: np.ndarray  # each anchor's cosine to its farthest neighbour

    @classmethod
    def build(cls, anchors: np.ndarray, indices: np.ndarray, cosines: np.ndarray) -> tuple["Graph", Links]:
        """The graph and the links of some rows, from their nearest anchors. The anchors are the first of them."""
        graph = cls(Index(anchors), cosines[: len(anchors), NEIGHBOURS])
        return graph, graph._weigh(indices, cosines)

    def link(self, vectors: np.ndarray) -> Links:
        return self._weigh(*self.anchors.nearest(vectors, CANDIDATES))

    def _weigh(self, indices: np.ndarray, cosines: np.ndarray) -> Links:
        other = np.ones(cosines.shape, bool)
        other[:, 0] = cosines[:, 0] < SAME
        mine = other & (other.cumsum(1) <= NEIGHBOURS)
        theirs = other & (cosines >= self.reach[indices] - 1e-5)

        def matrix(weights: np.ndarray, own_weight: float) -> sparse.csr_array:
            weights = (weights / (weights.sum(1, keepdims=True) + own_weight)).astype(np.float32)
            rows, columns = weights.nonzero()
            entries = weights[rows, columns], (rows, indices[rows, columns])
            return sparse.csr_array(entries, shape=(len(indices), len(self.reach)))

        return Links(matrix(mine * 1.0 + theirs, 0.0), matrix((mine & theirs) * 1.0, 0.5))


def mix(own: np.ndarray, links: sparse.csr_array, anchors: np.ndarray, strength: float) -> np.ndarray:
    """One step of smoothing: each row's own values, pulled toward those of its anchors."""
    mixed = links @ anchors
    mixed *= strength
    mixed += own * (1 - strength * links.sum(1))[:, None]
    return mixed


def settle(own: np.ndarray, links: sparse.csr_array, strength: float, steps: int) -> np.ndarray:
    """The anchors' values after so many steps. The anchors are the first rows of `own` and `links`."""
    count = links.shape[1]
    values, among = own[:count], links[:count]
    for _ in range(steps):
        values = mix(own[:count], among, values, strength)
    return values


def influence(rows: np.ndarray, links: sparse.csr_array, strength: float, steps: int) -> sparse.csc_array:
    """How much each row's own value weighs in the given rows' values, after `settle` and one more `mix`."""
    total = links.shape[0]
    keeps = sparse.diags_array((1 - strength * links.sum(1)).astype(np.float32), format="csr")
    onward = sparse.csr_array((strength * links.data, links.indices, links.indptr), shape=(total, total))
    reached = sparse.eye_array(total, dtype=np.float32, format="csr")[rows]
    weights = 0 * reached
    for _ in range(steps + 1):
        weights, reached = weights + reached @ keeps, reached @ onward
    return (weights + reached).tocsc()
