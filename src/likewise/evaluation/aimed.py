"""The figures of an audit that was aimed at a label. Its rows are no plain sample, so each stratum is weighed."""

from typing import Any

import numpy as np

from likewise.evaluation.audits import Audit
from likewise.evaluation.estimation import Cells, Counts, Sample, by_audit
from likewise.evaluation.scoring import Scored
from likewise.evaluation.strata import PREDICTED, STRATA


def aimed_figures(scored: Scored, audit: Audit) -> dict[str, Any]:
    """They are of the rows that likewise labelled."""
    labelled, audited = scored.labelled, list(scored.predicted)
    strata, target = audit.strata(len(labelled.table)), labelled.layout.target
    rows = np.bincount(strata[labelled.auditable], minlength=strata.max() + 1)[:, None]

    def count(truth: list[bool], inside: np.ndarray) -> dict[str, float]:
        """Of the rows `inside`, which are whole strata, how many the audit would find true."""
        answers = np.array(truth, float)[:, None]
        sample = Sample(strata[audited], np.zeros_like(answers), answers)
        counts: Counts = by_audit(Cells(rows, np.zeros((3, len(rows), 1))), sample)
        total = counts.summed(np.isin(np.arange(len(rows)), strata[inside]) * 1, 2, sample.sizes(len(rows)) == 0)
        return {name: float(values[1, 0]) for name, values in vars(total).items()}

    def figures_for(name: str, kinds: np.ndarray) -> dict[str, Any]:
        truth = [scored.labels.index(name) in target.labels_in(scored.gold[row]) for row in audited]
        parts = {
            title: {
                "rows": int((kinds[labelled.auditable] == kind).sum()),
                "checked": int((kinds[audited] == kind).sum()),
                "with_label": int((kinds[audited] == kind)[truth].sum()),
                **count(truth, kinds == kind),
            }
            for kind, title in enumerate(STRATA)
        }
        predicted = parts[STRATA[PREDICTED]]["rows"]
        found, missed = count(truth, kinds == PREDICTED), count(truth, kinds != PREDICTED)
        ends = {"estimate": "estimate", "low": "high", "high": "low"}
        recall = {end: found[end] / max(found[end] + missed[other], 1e-9) for end, other in ends.items()}
        return {
            "predicted": predicted,
            "found": found,
            "missed": missed,
            "precision": {end: value / predicted for end, value in found.items()} if predicted else None,
            "recall": recall if found["estimate"] + missed["estimate"] else None,
            "strata": parts,
        }

    right = count([scored.predicted[row] == scored.gold[row] for row in audited], np.ones(len(strata), bool))
    accuracy, *interval = (value / len(labelled.auditable) for value in right.values())
    figures = {"rows": len(scored.gold), "scored": len(audited), "copies": scored.copies, "metric": "accuracy"}
    aims = {name: figures_for(name, kinds) for name, kinds in audit.aims.items()}
    return figures | {"accuracy": accuracy, "interval": interval, "for": aims}
