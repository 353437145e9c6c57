"""Each label's share of a labelled table, in groups of its rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from likewise.evaluation.audits import Audit
from likewise.evaluation.chances import Chances
from likewise.evaluation.estimation import Cells, Counts, Sample, by_audit, by_probabilities, sums


@dataclass(frozen=True)
class Shares:
    """Arrays are groups x labels. The model's rows are split into cells: one for each group and stratum."""

    known: np.ndarray  # how many known rows have the label
    rows: np.ndarray  # groups x 1: all that count
    cells: Cells  # by group, then by stratum
    sample: Sample | None
    one_label: bool

    @classmethod
    def of(cls, chances: Chances, audit: Audit | None, groups: np.ndarray, size: int) -> "Shares":
        """`groups` has a number below `size` for each row of the table."""
        guessed, labels = (chances.answered | chances.unsure) & ~chances.known, len(chances.labels.values)
        strata = np.zeros(len(groups), int)
        if audit:  # it never draws a row without a label, so those are a stratum of their own
            strata = np.unique(np.where(chances.unsure, -1, audit.strata(len(groups))), return_inverse=True)[1]
        width = int(strata.max()) + 1
        cell = groups * width + strata
        answers = {row: mark for row, mark in audit.answers.items() if guessed[row]} if audit else {}
        audited, places = np.array(list(answers), int), cell[guessed]
        known, powers = np.zeros((size, labels)), np.zeros((3, size * width, labels))
        at_audited = np.zeros((len(audited), labels))
        given = np.flatnonzero(chances.known)
        members = sparse.csr_array(
            (np.ones(len(places)), (places, np.arange(len(places)))), (size * width, len(places))
        )
        for label in range(labels):
            column = chances.column(label)
            known[:, label], at_audited[:, label] = np.bincount(groups[given], column[given], size), column[audited]
            some = column[guessed]
            powers[:, :, label] = [members @ power for power in (some, some * some, some * some * some)]
        return cls(
            known,
            np.bincount(groups[guessed | chances.known], minlength=size)[:, None],
            Cells(np.bincount(places, minlength=size * width)[:, None], powers),
            Sample(cell[audited], at_audited, chances.indicators(answers.values()).toarray()) if answers else None,
            chances.labelled.layout.target.one_label,
        )

    def overall(self) -> "Shares":
        """With all groups as one."""
        width, sample = len(self.cells.rows) // len(self.rows), self.sample
        rows, powers = self.cells.rows.reshape(-1, width, 1), self.cells.powers.reshape(3, len(self.rows), width, -1)
        return Shares(
            self.known.sum(0, keepdims=True),
            self.rows.sum(0, keepdims=True),
            Cells(rows.sum(0), powers.sum(1)),
            sample and Sample(sample.cells % width, sample.chances, sample.truth),
            self.one_label,
        )

    @cached_property
    def audited(self) -> np.ndarray:
        """How many rows of each group."""
        return self._by_group(self._checked)[:, 0].astype(int)

    @cached_property
    def guessed(self) -> np.ndarray:
        """How many rows of each group are not known."""
        return self._by_group(self.cells.rows)[:, 0].astype(int)

    def estimates(self) -> Counts:
        """As shares, from 0 to 1."""
        counts = by_audit(self.cells, self.sample) if self.sample else by_probabilities(self.cells)
        counts = counts.summed(self._groups, len(self.rows), self._checked == 0)
        estimate = counts.estimate
        if self.one_label:  # each label is estimated on its own, and yet together they must fill the group
            gap = self.guessed[:, None] - estimate.sum(1, keepdims=True)
            room = np.where(gap > 0, counts.high - estimate, estimate - counts.low) * np.sqrt(estimate.clip(1e-9))
            estimate = estimate + gap * room / np.maximum(room.sum(1, keepdims=True), 1e-12)
            estimate = np.clip(estimate, counts.low, counts.high)
        rows = np.maximum(self.rows, 1)
        return Counts(*(((self.known + some) / rows).clip(0, 1) for some in (estimate, counts.low, counts.high)))

    @property
    def _groups(self) -> np.ndarray:
        return np.arange(len(self.rows)).repeat(len(self.cells.rows) // len(self.rows))

    @property
    def _checked(self) -> np.ndarray:
        return self.sample.sizes(len(self.cells.rows)) if self.sample else np.zeros_like(self.cells.rows)

    def _by_group(self, values: np.ndarray) -> np.ndarray:
        return sums(values, self._groups, len(self.rows))
