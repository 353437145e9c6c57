"""Which of a table's labels a comparison keeps, and the trial that sees only those."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from likewise.errors import InputError
from likewise.job.prepare import Job, read_job
from likewise.options import Options
from likewise.tables.table import Column, as_text

SAMPLINGS = ("balanced", "skewed", "random")
MAJORITY_SHARE = 0.6


def keep_count(keep: int | str, labelled: int) -> int:
    """`keep` is a number of rows or a percentage."""
    text = str(keep).strip()
    number = text.removesuffix("%")
    if not (number.replace(".", "", 1) if number != text else number).isdecimal():
        raise InputError(f"--keep takes a number of rows or a percentage, such as 500 or 5%, not {keep!r}.")
    count = round(labelled * float(number) / 100) if number != text else int(number)
    if count >= labelled:
        raise InputError(f"--keep {keep} leaves none of the {labelled:,} labelled rows to test on. Keep fewer.")
    return count


def kept_rows(labels: Mapping[int, Hashable], count: int, sampling: str, seed: int) -> list[int]:
    """Unless `random`, one row of each class comes first, as far as the count allows.

    The rest follow class sizes if `balanced`. If `skewed`, most go to the largest class (BIDS-ICL's imbalanced seeds).
    """
    rows = np.random.default_rng(seed).permutation(list(labels)).tolist()
    if sampling == "random":
        return sorted(rows[:count])
    classes: dict[Hashable, list[int]] = {}
    for row in rows:
        classes.setdefault(labels[row], []).append(row)
    # A row's turn is how far through its class it stands.
    turn = {
        row: (place + 0.5) / len(some) if place else -2.0 for some in classes.values() for place, row in enumerate(some)
    }
    if sampling == "skewed":
        largest, extra = max(classes.values(), key=len), max(0, round(MAJORITY_SHARE * (count - len(classes))))
        turn |= {row: -1.0 if place <= extra else 2.0 for place, row in enumerate(largest) if place}
    return sorted(sorted(rows, key=turn.__getitem__)[:count])


@dataclass(frozen=True)
class Trial:
    """One method on one table, in one setting, with one seed."""

    about: dict[str, Any]
    whole: Job  # with every label, which only scoring sees
    kept: list[int]
    options: Options

    def hidden(self) -> Job:
        table, kept = self.whole.table, set(self.kept)
        column = self.whole.layout.label_column(table)
        assert column is not None
        cells = [cell if row in kept else None for row, cell in enumerate(column.values())]
        return read_job(
            table.without([column.name, *(as_text(name) for name in self.whole.layout.indicators)]).extended(
                [Column(column.name, cells)]
            ),
            self.options,
        )
