"""Near copies among the labelled rows. One would vouch for another, so they are held out together."""

import numpy as np

from likewise.auto.head.neighbours import nearest
from likewise.blocks import blocks

# A near copy is nearer than nine in ten of the table's rows are to any labelled row, within these cosines.
QUANTILE, BOUNDS = 0.9, (0.7, 0.9)
LEAST_COSINE = 0.6
ROWS_TO_MEASURE = 300
MAX_VALIDATION = 1200


def copy_cosine(vectors: np.ndarray, labelled: np.ndarray) -> float:
    """From which cosine two rows count as copies. `labelled` are places among the vectors."""
    free = np.delete(np.arange(len(vectors)), labelled)
    if len(free) < 20 or len(labelled) < 2:
        return float(np.mean(BOUNDS))
    some, others = (rows[:: -(-len(rows) // ROWS_TO_MEASURE)] for rows in (free, labelled))
    from_table = nearest(vectors[some], vectors[labelled], 1)[1]
    cosine, among = np.quantile(from_table, QUANTILE), nearest(vectors[others], vectors[labelled], 2)[1][:, -1]
    within_table = nearest(vectors[some], vectors[free], 2)[1][:, -1]
    if np.median(among) > max(cosine, np.median(within_table)):  # most are copies, so rather take in too many
        return float(np.clip(np.median(from_table), LEAST_COSINE, BOUNDS[0]))
    return float(np.clip(cosine, *BOUNDS))


def validation_groups(
    vectors: np.ndarray, rows: np.ndarray, labels: np.ndarray, can_validate: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The places among `rows` to hold out, and groups of places among those. A group's first row speaks for it."""
    places = random.permutation(np.flatnonzero(can_validate))
    found = _groups(vectors[rows[places]], labels[places], copy_cosine(vectors, rows), MAX_VALIDATION)
    # Holding out all of a class would show how the head does on a class that it has never seen.
    sizes = np.bincount(labels[places])
    groups = [places[group] for group in found if len(group) < sizes[labels[places[group[0]]]]]
    validation = np.sort(np.concatenate([places[:0], *groups]))
    return validation, [np.searchsorted(validation, group) for group in sorted(groups, key=lambda group: group[0])]


def _groups(vectors: np.ndarray, labels: np.ndarray, cosine: float, most: int) -> list[np.ndarray]:
    """Groups with `most` rows in all, taken in the rows' order: a row, then its copies that have the same label."""
    free, groups, room = np.ones(len(vectors), bool), [], most
    near = np.hstack([vectors[:most] @ vectors[some].T >= cosine for some in blocks(len(vectors) or 1)])
    for row in range(len(near)):
        if free[row] and room > 0:
            free[row] = False
            copies = np.flatnonzero(near[row] & free & (labels == labels[row]))
            free[copies] = False
            if len(copies) < most // 4:  # a larger group would leave no room for the others
                groups.append(np.r_[row, copies])
                room -= 1 + len(copies)
    return groups
