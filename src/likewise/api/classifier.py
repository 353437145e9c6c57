"""`auto` behind scikit-learn's conventions."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from likewise.auto.labelling import fit, llm_rows
from likewise.errors import InputError
from likewise.job.prepare import read_job
from likewise.job.run import open_backends
from likewise.options import Options
from likewise.remarks import remark
from likewise.tables.frames import plain_list, to_table
from likewise.tables.table import Column, Table, as_text
from likewise.targets.classes import probabilities_in
from likewise.targets.labels import label_key


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(ClassifierMixin, BaseEstimator):
    """Classifies texts from a few labelled ones. The parameters are those of `likewise.label`.

    X is a sequence of texts, or a table whose columns are joined. In y, None marks an unlabelled row, which still
    helps the fit. A blank text gets the labels' shares among the examples as its probabilities.
    """

    labels: Any = None
    instruction: str | None = None
    encoder: str | None = None
    effort: str = "normal"
    llm: Any = None
    llm_rows: int | str | None = None
    base_url: str | None = None
    seed: int = 0
    no_cache: bool = False
    device: str | None = None
    missing: Any = None

    def fit(self, X: Any, y: Any = None) -> Self:
        texts = _texts(X)
        labels = [None] * len(texts) if y is None else plain_list(y)
        if len(labels) != len(texts):
            raise InputError(
                f"X has {len(texts):,} rows, but y has {len(labels):,}. Use None for a row without a label."
            )
        options = Options(**self.get_params(deep=False))
        job = read_job(Table([Column("text", texts), Column("label", labels)], "X and y"), options, answered=True)
        backends = open_backends(job, options)
        model = fit(job.task, job.open_items(), backends)
        values = job.labels.values
        mixed = len({isinstance(value, str) for value in values}) > 1
        self._order = sorted(range(len(values)), key=lambda i: as_text(values[i]) if mixed else values[i])
        self.classes_ = np.array([values[i] for i in self._order], dtype=object if mixed else None)
        counts = np.bincount(np.array(job.task.examples.answers, int), minlength=len(values)) + 1
        self._model, self._priors = model, counts / counts.sum()
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The columns follow `classes_`."""
        check_is_fitted(self)
        texts = _texts(X)
        probabilities, filled = np.tile(self._priors, (len(texts), 1)), [row for row, text in enumerate(texts) if text]
        found = self._model.predict(
            [texts[row] for row in filled], llm_rows(self._model.head.backends, len(filled), 1.0), probabilities=True
        )
        probabilities[filled] = probabilities_in(found, len(self.classes_))
        if failures := [one.failure for one in found if one.failure]:
            remark(f"The encoder decided {len(failures):,} rows alone: {failures[0]}.")
        return probabilities[:, self._order]

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the rows that have a label."""
        gold = [label_key(value) for value in plain_list(y)]
        right = [label_key(guess) == key for guess, key in zip(self.predict(X).tolist(), gold, strict=True)]
        weights = np.array([bool(key) for key in gold]) * (1 if sample_weight is None else np.asarray(sample_weight))
        if not weights.any():
            raise InputError("No row of y has a label, so there is nothing to score.")
        return float(np.average(right, weights=weights))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        return tags


def _texts(X: Any) -> list[str]:
    if isinstance(X, str):
        raise InputError("X must be a sequence of texts, not one text. Put it in a list.")
    table = to_table(X, "X") if hasattr(X, "columns") else None
    rows = zip(*(column.values() for column in table.columns), strict=True) if table else plain_list(X)
    cells = (row if isinstance(row, list | tuple) else [row] for row in rows)
    return ["\n".join(filter(None, (as_text(cell).strip() for cell in row))) for row in cells]
