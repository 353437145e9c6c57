"""Nearest neighbours by inner product, in blocks of bounded size."""

import numpy as np
import torch

BLOCK_CELLS = 8_000_000


def nearest(queries: np.ndarray, candidates: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """For each query, the indices and scores of the best k candidates, best first."""
    k = min(k, len(candidates))
    indices, scores = np.empty((len(queries), k), np.int64), np.empty((len(queries), k), np.float32)
    step = max(1, BLOCK_CELLS // max(1, len(candidates)))
    others = torch.from_numpy(candidates)
    for start in range(0, len(queries), step):
        best = (torch.from_numpy(queries[start : start + step]) @ others.T).topk(k)
        indices[start : start + step], scores[start : start + step] = best.indices.numpy(), best.values.numpy()
    return indices, scores
