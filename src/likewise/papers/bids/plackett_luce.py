"""An LLM as a noisy worker in the stagewise Plackett-Luce model."""

from typing import Any

import numpy as np
from scipy.special import softmax

SHARPNESS = 10.0  # between the utilities of successive ranks: the gold label leaves no doubt


def stage_probability(utilities: np.ndarray, profile: np.ndarray, stage: int = 0) -> float:
    """The chance of reporting a ranking's item at this stage. `utilities` follow the ranking's order."""
    left = utilities[stage:]
    weights = profile[: len(left)]
    return float(weights @ softmax(left) / weights.sum())


def worker_profile(ranks: np.ndarray, classes: int) -> dict[str, Any]:
    """From the rank of each answer, where the gold label has rank 0 and the others follow by coherence.

    With such sharp utilities, the likeliest profile is the share of answers at each rank.
    """
    profile = (np.bincount(ranks, minlength=classes) + 1 / classes) / (len(ranks) + 1)
    chances = [stage_probability(SHARPNESS * (np.arange(classes) == rank), profile) for rank in ranks]
    even, noise = 1 / classes, 2 * np.sqrt((classes - 1) / classes**2 / len(ranks))
    if profile[0] >= max(0.8, even + noise):
        kind = "expert"
    elif profile[0] > even + noise and profile[0] >= profile.max() - noise:
        kind = "amateur"
    else:
        kind = "malicious" if profile[1:].max() > max(profile[0], even) + 2 * noise else "spammer"
    return {"kind": kind, "shares": profile[:5].round(3).tolist(), "log_likelihood": float(np.log(chances).mean())}
