"""How much of the table has a label that no example shows, and so how far to believe the reader when it names it.

The label may be rare, or common and left out on purpose. No example has it, so the held-out examples show how often
the reader names it wrongly. What it names in the table beyond that rate is the evidence that the label is there.
"""

import numpy as np

# Tuned on train rows of four sets and on the demo changelog, with common and rare labels withheld.
LEFT_OUT = 0.6  # the odds that a person labelled no row of a label on purpose
SKILLS = np.linspace(0.4, 0.95, 8)  # the part of a label's rows that the reader may name, beyond its false rate
MOST_ROWS = 300  # of the table that count as evidence, since examples are never quite like it
SHARES, FALSE_RATES, FACTORS = (
    np.geomspace(0.001, 0.99, 80),
    np.linspace(0.01, 0.99, 60) ** 2,
    np.geomspace(1e-5, 1, 60),
)


def likely_share(in_table: np.ndarray, in_examples: np.ndarray, classes: int) -> float:
    """The posterior mean of a label's share, from whether the reader names it for each row and held-out example."""
    share, false_rate, skill = np.meshgrid(SHARES, FALSE_RATES, SKILLS, indexing="ij")
    rate = false_rate + share * skill * (1 - false_rate)
    fit = _log_chance(in_examples.mean(), len(in_examples), false_rate)
    fit += _log_chance(in_table.mean(), min(len(in_table), MOST_ROWS), rate)
    prior = share * (1 - share) ** (classes - 2)  # any shares are as likely; the grid is of logs
    unseen = (1 - share) ** len(in_examples) + LEFT_OUT
    return float(np.average(share, weights=np.exp(fit - fit.max()) * prior * unseen))


def _log_chance(seen: float, rows: int, rate: np.ndarray) -> np.ndarray:
    return rows * (seen * np.log(rate) + (1 - seen) * np.log1p(-rate))


def discounts(table: np.ndarray, held_out: np.ndarray, unshown: np.ndarray) -> np.ndarray:
    """For each label, the factor on its odds that brings its mean probability down to its likely share."""
    factors = np.ones(len(unshown))
    for label in np.flatnonzero(unshown):
        share = likely_share(table.argmax(1) == label, held_out.argmax(1) == label, len(unshown))
        lowered = FACTORS[:, None] * table[:, label]
        factors[label] = np.interp(share, (lowered / (lowered + 1 - table[:, label])).mean(1), FACTORS)
    return factors


def discounted(probabilities: np.ndarray, factors: np.ndarray | float) -> np.ndarray:
    lowered = probabilities * factors
    return lowered / lowered.sum(1, keepdims=True)
