"""An audit that is aimed at one label: a random sample from each of three strata, or kinds of row."""

import random

import numpy as np

from likewise.evaluation.chances import Chances

STRATA = ("predicted", "near", "other")
PREDICTED, NEAR, OTHER = range(len(STRATA))
# Of the sheet. Most goes to the other rows, since only their sample can rule out misses that the model never suspects.
PARTS = (0.15, 0.25, 0.6)
NEAR_TIMES, NEAR_LEAST, NEAR_MOST = 2, 50, 0.2  # times the predicted rows; rows; and share of the unpredicted ones


def strata_for(chances: Chances, label: int) -> np.ndarray:
    """For each row of the table. Near rows are the likeliest unpredicted ones. The rows' order plays no part."""
    chance, predicted = chances.column(label).round(6), chances.predicted(label)
    auditable = np.array(chances.labelled.auditable, int)
    rest = np.sort(chance[auditable[~predicted[auditable]]])[::-1]
    near = int(min(max(NEAR_TIMES * (len(auditable) - len(rest)), NEAR_LEAST), NEAR_MOST * len(rest)))
    return np.select([predicted, chance > (rest[near] if len(rest) else 1)], [PREDICTED, NEAR], OTHER)


def stratified(shuffled: list[int], strata: np.ndarray, n: int, seed: int) -> list[int]:
    """`n` of the rows, in random order. What a small stratum cannot take goes to the others."""
    rows = np.array(shuffled)
    turns = np.empty(len(rows))
    for stratum, part in enumerate(PARTS):
        inside = strata[rows] == stratum
        turns[inside] = np.arange(inside.sum()) / part
    drawn = rows[np.argsort(turns, kind="stable")[:n]].tolist()
    return random.Random(seed).sample(drawn, len(drawn))
