"""Vectors to groups: Ward's tree on vectors smoothed over a neighbour graph, then class centres.

The constants were chosen on train rows of six sets of intents and forum titles, with 10 to 150 classes.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform
from scipy.special import softmax
from sklearn.utils.extmath import randomized_svd

from likewise.auto.head.centres import Centres
from likewise.auto.head.neighbours import nearest
from likewise.encoders.encoder import unit, widened

WIDTH = 256  # principal directions
NEIGHBOURS, ROWS_PER_NEIGHBOUR = 20, 8  # a small table has fewer
SMOOTHING, SMOOTHING_STEPS = 0.95, 8
WALK_STEPS, WALK_WIDTH = 4, 512
REFINEMENTS = 5
MOST_GROUPS, FEWEST_ROWS = 300, 4  # where the number is not given; the rows are of an average group
COUNTS_TRIED, NEARLY_BEST = 60, 0.97  # the fewest groups that are nearly the best leave the least to edit


def described(layers: np.ndarray) -> np.ndarray:
    """An encoder's layers as one vector. The last weighs a little more than all the others together."""
    centred = widened(layers)
    centred = unit(centred - centred.mean(0))
    centred[:, -1] *= np.sqrt(1 + centred.shape[1])
    return unit(centred.reshape(len(centred), -1))


@dataclass(frozen=True)
class Tree:
    """Can be cut into any number of groups."""

    vectors: np.ndarray
    smoothed: np.ndarray
    links: sparse.csr_array
    merges: np.ndarray

    @classmethod
    def grow(cls, vectors: np.ndarray) -> "Tree":
        """For two rows or more."""
        left, lengths, _ = randomized_svd(vectors, min(WIDTH, *vectors.shape), n_iter=3, random_state=0)
        vectors = unit(left * lengths)
        whitened = _whitened(vectors, _links(vectors))
        links = _links(whitened)
        smoothed = unit(_spread(whitened, links, SMOOTHING, SMOOTHING_STEPS))
        # Walks separate close groups best. Smoothed vectors know which distant groups are alike.
        both = unit(np.hstack([smoothed, _walks(links)]))
        cosines = squareform(both @ both.T, checks=False)
        return cls(vectors, smoothed, links, linkage(np.sqrt(np.maximum(2 - 2 * cosines, 0)), "ward"))

    def cut(self, count: int) -> np.ndarray:
        """Each row's group, from 0. There are exactly so many, even where merges tie."""
        rows = len(self.vectors)
        roots = np.arange(2 * rows)
        for merge in reversed(range(rows - count)):
            roots[self.merges[merge, :2].astype(int)] = roots[rows + merge]
        return np.unique(roots[:rows], return_inverse=True)[1]

    def best_count(self) -> int:
        """Silhouettes favour too few groups on smoothed vectors and too many on plain ones, so both have a say."""
        most = max(2, min(MOST_GROUPS, len(self.vectors) // FEWEST_ROWS))

        def merit(count: int) -> float:
            groups = self.cut(count)
            return max(0, _silhouette(self.smoothed, groups)) * max(0, _silhouette(self.vectors, groups))

        counts = np.unique(np.geomspace(2, most, COUNTS_TRIED).round().astype(int))
        merits = np.array(list(map(merit, counts)))
        return int(counts[np.argmax(merits >= NEARLY_BEST * merits.max())])

    def groups(self, count: int) -> np.ndarray:
        """The cut, with rows moved to the group that suits them and their neighbours. No group is left empty."""
        groups, scatter = self.cut(count), self.vectors.T @ self.vectors
        probabilities = np.eye(count, dtype=np.float32)[groups]
        for _ in range(REFINEMENTS):
            scores = Centres.fit(self.vectors, scatter, probabilities).scores(self.vectors)
            probabilities = _spread(softmax(scores, axis=1), self.links, 0.5, 2) ** 2
            probabilities /= probabilities.sum(1, keepdims=True)
        moved = probabilities.argmax(1)
        while len(emptied := np.setdiff1d(groups, moved)):
            moved = np.where(np.isin(groups, emptied), groups, moved)
        return moved


def sums_by_group(vectors: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return sparse.csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups))))) @ vectors


def _links(vectors: np.ndarray) -> sparse.csr_array:
    """Both ways, and stronger for nearer neighbours. Each row's weights sum to 1."""
    rows = len(vectors)
    count = int(np.clip(rows // ROWS_PER_NEIGHBOUR, 1, NEIGHBOURS))
    indices = nearest(vectors, vectors, count + 1)[0][:, 1:]
    weights = np.tile(1 / np.arange(3, count + 3, dtype=np.float32), rows)
    links = sparse.csr_array((weights, indices.ravel(), count * np.arange(rows + 1)), shape=(rows, rows))
    links = links + links.T
    return sparse.diags_array(1 / links.sum(1)) @ links


def _whitened(vectors: np.ndarray, links: sparse.csr_array) -> np.ndarray:
    """Directions in which neighbours differ are mostly wording, so they are shrunk."""
    differences = vectors - links @ vectors
    spreads, directions = np.linalg.eigh(differences.T @ differences)
    return unit(vectors @ (directions / np.sqrt(spreads + spreads.mean() + 1e-6)))


def _spread(own: np.ndarray, links: sparse.csr_array, strength: float, steps: int) -> np.ndarray:
    values = own
    for _ in range(steps):
        values = (1 - strength) * own + strength * (links @ values)
    return values


def _walks(links: sparse.csr_array) -> np.ndarray:
    """Where a short random walk from each row ends, projected at random."""
    ends = np.random.default_rng(0).standard_normal((links.shape[0], WALK_WIDTH), np.float32)
    for _ in range(WALK_STEPS):
        ends = links @ ends
    return unit(ends - ends.mean(0))


def _silhouette(vectors: np.ndarray, groups: np.ndarray) -> float:
    """By cosine distance, whose mean over a group needs only the group's sum. A row on its own scores 0."""
    sizes, own = np.bincount(groups), (np.arange(len(groups)), groups)
    cosines = vectors @ sums_by_group(vectors, groups).T
    within = 1 - (cosines[own] - 1) / np.maximum(sizes[groups] - 1, 1)
    cosines[own] = -np.inf
    between = 1 - (cosines / sizes).max(1)
    return float(np.mean((sizes[groups] > 1) * (between - within) / np.maximum(np.maximum(between, within), 1e-6)))
