"""Nearest neighbours by inner product: exactly and in blocks of bounded size, or through an index."""

from functools import cached_property
from typing import Any

import numpy as np
import torch

BLOCK_CELLS = 4_000_000
GROUP = 16
WORTH_AN_INDEX = 20_000  # candidates. Fewer are seldom a table's sample, and so seldom meet many queries.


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


class Index:
    """For a stream of queries. On 20,000 texts, it finds 99% of the neighbours in a sixth of a scan's time."""

    def __init__(self, candidates: np.ndarray) -> None:
        self.candidates = candidates

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.candidates,)

    @cached_property
    def _graph(self) -> Any:
        from usearch import index  # not FAISS, whose OpenMP crashes beside torch's on macOS

        count, width = self.candidates.shape
        graph = index.Index(ndim=width, metric="ip", dtype="f16", expansion_add=48, expansion_search=48)
        graph.add(np.arange(count), self.candidates, threads=1)  # more would build another graph each time
        return graph

    def nearest(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        if len(self.candidates) < WORTH_AN_INDEX:
            return nearest(queries, self.candidates, k)
        # A lone query would come back in another shape.
        found = self._graph.search(np.vstack([queries, queries[:1]]), k, threads=torch.get_num_threads())
        indices, scores, short = found.keys[:-1].astype(np.int64), 1 - found.distances[:-1], found.counts[:-1] < k
        indices[short], scores[short] = nearest(queries[short], self.candidates, k)
        # Half precision cannot tell a candidate from its close neighbour, so the best score is made exact.
        scores[:, 0] = np.einsum("ij,ij->i", queries, self.candidates[indices[:, 0]])
        return indices, scores
