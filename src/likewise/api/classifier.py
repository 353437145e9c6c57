"""`auto` behind scikit-learn's conventions."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from likewise.auto.labelling import fit
from likewise.auto.spending import llm_rows
from likewise.errors import InputError
from likewise.job.label_list import read_label_names
from likewise.job.prepare import read_job
from likewise.job.run import open_backends
from likewise.options import Options
from likewise.predictions import Prediction
from likewise.remarks import remark
from likewise.tables.frames import plain_list, to_table
from likewise.tables.table import Column, Table, as_text
from likewise.targets.classes import probabilities_in
from likewise.targets.labels import label_key
from likewise.targets.multi import MULTI, indicators
from likewise.wording import counted


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(ClassifierMixin, BaseEstimator):
    """Classifies texts from a few labelled ones. The parameters are those of `likewise.label`.

    X is a sequence of texts, or a table whose columns are joined. In y, None marks an unlabelled row, which still
    helps the fit. A blank text gets the labels' shares among the examples as its probabilities.

    For several labels a row, y is an indicator matrix: a column of 0 and 1 for each label, and NaN or -1 throughout
    an unlabelled row. Its columns are named by `labels`, or by a frame's header. With multi=True, y may also hold lists
    of names. Either way `predict` returns an indicator matrix, whose columns follow `classes_`.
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
    multi: bool = False

    def fit(self, X: Any, y: Any = None) -> Self:
        texts, options, matrix = _texts(X), Options(**self.get_params(deep=False)), _indicator_matrix(y)
        if matrix is None:
            labels = [None] * len(texts) if y is None else plain_list(y)
        else:
            listed = [name for name, _ in read_label_names(self.labels, ())]
            names = _column_names(y, listed or list(getattr(y, "columns", range(matrix.shape[1]))))
            options, labels = (
                replace(options, multi=True, labels=self.labels if listed else names),
                _lists(matrix, names),
            )
        if len(labels) != len(texts):
            raise InputError(
                f"X has {len(texts):,} rows, but y has {len(labels):,}. Use None for a row without a label."
            )
        job = read_job(Table([Column("text", texts), Column("label", labels)], "X and y"), options, answered=True)
        model = fit(job.task, job.open_items(), open_backends(job, options))
        model.head.backends.remark_on_unused_options()
        values, answers = job.labels.values, job.task.examples.answers
        mixed = len({isinstance(value, str) for value in values}) > 1
        if matrix is None:
            self._order = sorted(range(len(values)), key=lambda i: as_text(values[i]) if mixed else values[i])
        else:
            self._order = [[*map(label_key, values)].index(label_key(name)) for name in names]
        self.classes_ = np.array([values[i] for i in self._order], dtype=object if mixed else None)
        given = [label for answer in answers for label in job.task.target.labels_in(answer)]
        counts = np.bincount(np.array(given, int), minlength=len(values)) + 1
        self._model, self._several = model, options.multi
        self._priors = counts / (len(answers) + 2 if self._several else counts.sum())
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The columns follow `classes_`."""
        return probabilities_in(self._predictions(X), len(self.classes_))[:, self._order]

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if self._several:
            answers = [one.answer or () for one in self._predictions(X)]
            return indicators(answers, len(self.classes_)).toarray()[:, self._order].astype(int)
        return self.classes_[self.predict_proba(X).argmax(1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the labelled rows whose label, or whole set of labels, is right."""
        said: list[Any] = self.predict(X).tolist()
        if self._several:
            matrix, names = _indicator_matrix(y), self.classes_.tolist()
            cells = plain_list(y) if matrix is None else _lists(matrix, _column_names(y, names))
            said, gold = [_key_set(row) for row in _lists(np.array(said), names)], [_key_set(cell) for cell in cells]
        else:
            said, gold = [label_key(guess) for guess in said], [label_key(value) or None for value in plain_list(y)]
        right = [guess == key for guess, key in zip(said, gold, strict=True)]
        weights = np.array([key is not None for key in gold]) * np.asarray(
            1 if sample_weight is None else sample_weight
        )
        if not weights.any():
            raise InputError("No row of y has a label, so there is nothing to score.")
        return float(np.average(right, weights=weights))

    def _predictions(self, X: Any) -> list[Prediction]:
        check_is_fitted(self)
        texts = _texts(X)
        filled = [text for text in texts if text]
        found = self._model.predict(filled, llm_rows(self._model.head.backends, len(filled), 1.0), probabilities=True)
        if failures := [one.failure for one in found if one.failure]:
            remark(f"The encoder decided {counted(len(failures), 'row')} alone: {failures[0]}.")
        in_turn, blank = iter(found), Prediction(probabilities=self._priors)
        return [next(in_turn) if text else blank for text in texts]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = True
        return tags


def _texts(X: Any) -> list[str]:
    if isinstance(X, str):
        raise InputError("X must be a sequence of texts, not one text. Put it in a list.")
    table = to_table(X, "X") if hasattr(X, "columns") else None
    rows = zip(*(column.values() for column in table.columns), strict=True) if table else plain_list(X)
    cells = (row if isinstance(row, list | tuple) else [row] for row in rows)
    return ["\n".join(filter(None, (as_text(cell).strip() for cell in row))) for row in cells]


def _indicator_matrix(y: Any) -> np.ndarray | None:
    """An array, a sparse matrix or a frame with several columns, or nested lists of 0 and 1."""
    if y is None or (hasattr(y, "shape") and (len(y.shape) != 2 or y.shape[1] < 2)):
        return None
    try:
        matrix = np.asarray(y.toarray() if hasattr(y, "toarray") else y, float)
    except (TypeError, ValueError):
        matrix = np.full((1, 2), 2.0)
    is_blank = np.isnan(matrix) | (matrix == -1)
    if matrix.ndim == 2 and matrix.shape[1] > 1 and (np.isin(matrix, (0, 1)).all(1) | is_blank.all(1)).all():
        return matrix
    if hasattr(y, "shape"):
        raise InputError("y has several columns, so each row must hold only 0 and 1, or only NaN if it is unlabelled.")
    return None


def _column_names(y: Any, labels: list[Any]) -> list[Any]:
    """The labels in the order of a frame's header, if it names them; else as they come."""
    header, by_key = [label_key(name) for name in getattr(y, "columns", ())], {label_key(one): one for one in labels}
    return [by_key[key] for key in header] if sorted(header) == sorted(by_key) else labels


def _lists(matrix: np.ndarray, names: list[Any]) -> list[list[Any] | None]:
    if len(names) != matrix.shape[1]:
        raise InputError(f"y has {matrix.shape[1]} columns, but there are {len(names)} labels. Name each column once.")
    return [[names[i] for i in np.flatnonzero(row)] if row[0] >= 0 else None for row in matrix]


def _key_set(cell: Any) -> Any:
    is_blank = not isinstance(cell, list | tuple | set) and not label_key(cell)
    return None if is_blank else {label_key(name) for name in MULTI.parse(cell, "", lambda: "y")}
