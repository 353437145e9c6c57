"""Nearest neighbours by inner product, in blocks of bounded size.

The search is exact. `auto` never has more than 20,000 candidates, and so few take longer to index than to scan.
"""

import numpy as np

BLOCK_CELLS = 4_000_000
GROUP = 16


def nearest(queries: np.ndarray, candidates: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """For each query, the indices and scores of the best k candidates, best first."""
    k = min(k, len(candidates))
    indices, scores = np.empty((len(queries), k), np.int64), np.empty((len(queries), k), np.float32)
    groups = max(k, -(-len(candidates) // GROUP))
    block = np.full((min(len(queries), max(1, BLOCK_CELLS // (GROUP * groups))), GROUP * groups), -np.inf, np.float32)
    for start in range(0, len(queries), len(block) or 1):
        rows = slice(start, start + len(block))
        cells = block[: len(queries[rows])]
        np.matmul(queries[rows], candidates.T, out=cells[:, : len(candidates)])
        # The best k lie in the k groups with the highest maxima, which are far quicker to find.
        likely = np.argpartition(cells.reshape(len(cells), GROUP, groups).max(1), -k)[:, -k:]
        columns = (likely[:, None] + groups * np.arange(GROUP)[:, None]).reshape(len(cells), -1)
        values = np.take_along_axis(cells, columns, 1)
        best = np.argsort(-values)[:, :k]
        indices[rows], scores[rows] = np.take_along_axis(columns, best, 1), np.take_along_axis(values, best, 1)
    return indices, scores
