"""Which groups no existing label covers.

The constants were chosen on train rows of four sets of intents, with a tenth of the classes hidden.
"""

import numpy as np

from likewise.discovery.grouping import sums_by_group
from likewise.encoders.encoder import unit

STRAY_SHARE = 0.25  # of the examples that a group of its size would hold by chance; fewer are strays
FAR, FAR_FROM_NAMES = 0.85, 0.7  # times the usual cosine of a covered group to its nearest example or name
NAMED = 0.3  # a name that is no nearer than this to any group has no rows here
CLEAR_LEAD = 0.4  # of one label over the next, times that in a covered group; then the group is a part of that label
TELLING = 3  # where so many examples are expected, having none says enough


def missing_groups(
    vectors: np.ndarray,
    groups: np.ndarray,
    is_example: np.ndarray,
    names: np.ndarray,
    labels: np.ndarray,
    wanted: int | None,
) -> list[int]:
    """Groups without an example or a name that also lie far from all of those; or the `wanted` farthest.

    `labels` has the label of each example, then that of each name.
    """
    centres, sizes = unit(sums_by_group(vectors, groups)), np.bincount(groups)
    expected, to_names = sizes * is_example.mean(), centres @ names.T
    covered = np.bincount(groups, is_example) > STRAY_SHARE * expected
    covered[to_names.argmax(0)[to_names.max(0, initial=0) > NAMED]] = True
    anchors = np.vstack([vectors[is_example], names])
    fit = (centres @ anchors.T).max(1)
    free = [group for group in np.argsort(fit, kind="stable").tolist() if not covered[group]]
    if wanted or not covered.any():
        return free[:wanted]
    far = fit < (FAR if is_example.any() else FAR_FROM_NAMES) * np.median(fit[covered])
    if len(set(labels.tolist())) > 1:
        second, best = np.sort(centres @ unit(sums_by_group(anchors, labels)).T)[:, -2:].T
        far &= best - second < CLEAR_LEAD * np.median((best - second)[covered])
    if is_example.sum() > 1:  # a broad label has many groups, and its few examples lie far from each other too
        cosines = vectors @ anchors.T
        cosines[np.flatnonzero(is_example), np.arange(is_example.sum())] = -1
        held_out = cosines.max(1)
        usual = held_out[is_example].mean() - held_out[is_example].std()
        far &= (expected >= TELLING) | (np.bincount(groups, held_out) / sizes < usual)
    return [group for group in free if far[group]]
