"""Weigh several sources of scores by how well they predict held-out labels."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax


def log_likelihood(logits: np.ndarray, labels: np.ndarray) -> float:
    return float(log_softmax(logits, axis=1)[np.arange(len(labels)), labels].sum())


def fit_weights(
    scores: np.ndarray,
    labels: np.ndarray,
    prior: np.ndarray,
    spread: np.ndarray | float,
    *,
    least: np.ndarray | float = 0.0,
    offset: np.ndarray | float = 0.0,
) -> np.ndarray:
    """The likeliest weights for softmax(offset + scores @ weights), under a normal prior.

    `scores` is rows x classes x sources. With no rows, the result is the prior.
    """
    if not len(labels):
        return prior.astype(np.float32)
    rows, flat = np.arange(len(labels)), scores.reshape(-1, scores.shape[-1]).astype(np.float64)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logprobs = log_softmax(offset + (flat @ weights).reshape(scores.shape[:2]), axis=1)
        errors = np.exp(logprobs)
        errors[rows, labels] -= 1
        away = (weights - prior) / spread
        return away @ away / 2 - logprobs[rows, labels].sum(), errors.ravel() @ flat + away / spread

    bounds = [(low, None) for low in np.broadcast_to(least, prior.shape)]
    return minimize(loss, prior, jac=True, bounds=bounds, options={"ftol": 1e-7}).x.astype(np.float32)
