"""Weigh several sources of scores by how well they predict held-out labels."""

import numpy as np
from scipy.special import log_softmax

STEPS, HALVINGS = 50, 20


def log_likelihood(logits: np.ndarray, labels: np.ndarray) -> float:
    return float(log_softmax(logits, axis=1)[np.arange(len(labels)), labels].sum())


def with_offsets(scores: np.ndarray) -> np.ndarray:
    """As sources for `fit_weights`: the scores, and one that lifts each class."""
    return np.dstack([scores, np.broadcast_to(np.eye(scores.shape[1]), (*scores.shape, scores.shape[1]))])


def fit_weights(
    scores: np.ndarray,
    labels: np.ndarray,
    prior: np.ndarray,
    spread: np.ndarray | float,
    *,
    least: np.ndarray | float = 0.0,
    offset: np.ndarray | float = 0.0,
) -> np.ndarray:
    """The likeliest weights for softmax(offset + scores @ weights), under a normal prior, by Newton's method.

    `scores` is rows x classes x sources. With no rows, the result is the prior.
    """
    if not len(labels):
        return prior.astype(np.float32)
    rows, flat = np.arange(len(labels)), scores.reshape(-1, scores.shape[-1]).astype(np.float64)
    scores, precision = flat.reshape(scores.shape), np.broadcast_to(spread, prior.shape) ** -2.0

    def judge(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logprobs = log_softmax(offset + (flat @ weights).reshape(scores.shape[:2]), axis=1)
        return precision @ (weights - prior) ** 2 / 2 - logprobs[rows, labels].sum(), np.exp(logprobs)

    weights = np.maximum(prior, least).astype(np.float64)
    loss, shares = judge(weights)
    for _ in range(STEPS):
        expected = (shares[:, None] @ scores)[:, 0]
        slope = (expected - scores[rows, labels]).sum(0) + precision * (weights - prior)
        curve = (flat.T * shares.ravel()) @ flat - expected.T @ expected + np.diag(precision)
        # A weight that presses on its bound stays there.
        free, step = (weights > least + 1e-4) | (slope < 0), np.zeros_like(weights)
        step[free] = np.linalg.solve(curve[np.ix_(free, free)], slope[free])
        if step @ slope < 1e-6:
            break
        for halving in range(HALVINGS):
            tried = np.maximum(weights - step / 2**halving, least)
            if (judged := judge(tried))[0] < loss:
                weights, (loss, shares) = tried, judged
                break
        else:
            break
    return weights.astype(np.float32)
