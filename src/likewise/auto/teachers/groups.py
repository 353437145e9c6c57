"""Group unsure rows by their likely labels, so that each group can share one prompt."""

from dataclasses import dataclass

import numpy as np

from likewise.llms.protocol import Sharing

LIKELY = 0.03  # a label is worth offering from this probability
OWN_OPTIONS = 4  # that one row may insist on
CANDIDATES_PER_SEAT = 8
ROWS_AT_ONCE = 4000  # grouping is quadratic, so it is done within runs of rows that share their likeliest label


@dataclass(frozen=True)
class Group:
    rows: list[int]
    labels: list[int]  # the shortlist


def group_rows(probabilities: np.ndarray, sharing: Sharing) -> list[Group]:
    order = np.argsort(probabilities.argmax(1), kind="stable")
    runs = [order[start : start + ROWS_AT_ONCE] for start in range(0, len(order), ROWS_AT_ONCE)]
    return [
        Group(run[group.rows].tolist(), group.labels) for run in runs for group in _group(probabilities[run], sharing)
    ]


def _group(probabilities: np.ndarray, sharing: Sharing) -> list[Group]:
    """The least sure row left starts a group. The most similar rows join while the shortlist has room."""
    roots, classes = np.sqrt(probabilities, dtype=np.float32), probabilities.shape[1]
    likeliest = np.argsort(-probabilities, axis=1, kind="stable")[:, :OWN_OPTIONS]
    wanted = [
        set(top[: max(2, (row[top] > LIKELY).sum())].tolist())
        for row, top in zip(probabilities, likeliest, strict=True)
    ]
    free, groups = np.ones(len(roots), bool), []
    for least_sure in np.argsort(probabilities.max(1), kind="stable").tolist():
        if not free[least_sure]:
            continue
        free[least_sure] = False
        rows, labels, others = [least_sure], wanted[least_sure], np.flatnonzero(free)
        for row in others[
            np.argsort(-roots[others] @ roots[least_sure], kind="stable")[: CANDIDATES_PER_SEAT * sharing.rows]
        ]:
            related = sharing.spare_options or classes <= sharing.options or len(labels & wanted[row]) > 1
            if len(rows) < sharing.rows and related and len(labels | wanted[row]) <= sharing.options:
                rows.append(int(row))
                labels = labels | wanted[row]
        free[rows] = False
        if sharing.spare_options or classes <= sharing.options:
            spare = [
                label
                for label in np.argsort(-probabilities[rows].sum(0), kind="stable").tolist()
                if label not in labels
            ]
            labels = labels | set(spare[: sharing.options - len(labels)])
        groups.append(Group(rows, sorted(labels)))
    return groups
