"""The head for classes: stacked kernel ridge, fitted to whatever is known within a sample of the table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from likewise.auto.head.base import ClassHead
from likewise.auto.head.calibration import Calibration, probabilities_of
from likewise.auto.head.space import Points, Space
from likewise.auto.head.stacked import Fitted, StackedRidge, fit_stacked, rank_within
from likewise.auto.head.training_set import TrainingSet
from likewise.auto.known import Known, Source
from likewise.backends import Backends
from likewise.encoders.encoder import Encoding
from likewise.predictions import Item, Labelled, Note, Prediction, flat
from likewise.task import Task

FEW_LABELS = 5  # up to here, labels are often about tone, which their names do not show to the encoder
SUREST_ROWS, SUREST_SHARE = 20, 0.3  # of a label
OWN_LABEL = 0.9  # the weight of an example's label on a row with the same text
WITHOUT_EXAMPLES = Calibration(0.6, -0.45)
CLOSE = 0.55  # smoothing helps to find clusters only where neighbours' cosines are above this


@dataclass(frozen=True)
class Features:
    """The rows that a fit sees, each once. No label is involved, so they serve every refit."""

    encoder: Encoding
    space: Space
    rows: dict[Item, int]
    points: Points
    cut: np.ndarray

    @classmethod
    def of(cls, items: Sequence[Item], encoder: Encoding, backends: Backends) -> "Features":
        rows = {item: row for row, item in enumerate(dict.fromkeys(items))}
        encoded = encoder.encode(list(rows))
        space, points = Space.fit(list(map(flat, rows)), encoded.layers, backends.cache)
        return cls(encoder, space, rows, points, encoded.cut)

    def place(self, items: Sequence[Item]) -> tuple[Points, np.ndarray]:
        encoded = self.encoder.encode(items)
        return self.space.place(list(map(flat, items)), encoded.layers), encoded.cut

    def including(self, items: Sequence[Item]) -> "Features":
        if not (new := [item for item in items if item not in self.rows]):
            return self
        points, cut = self.place(new)
        rows = self.rows | {item: row for row, item in enumerate(new, len(self.rows))}
        return replace(self, rows=rows, points=self.points + points, cut=np.r_[self.cut, cut])

    def vectors(self, items: Sequence[Item], *, smooth: bool = False) -> np.ndarray:
        graph = self.space.graphs.get("last")

        def of(points: Points) -> np.ndarray:
            return points.smoothed["topic"] if smooth and graph and graph.reach.mean() > CLOSE else points.compact

        rows, new = self.find(items)
        vectors = of(self.points)[rows]
        if len(new):
            vectors[new] = of(self.place([items[place] for place in new.tolist()])[0])
        return vectors

    def for_prediction(self) -> "Features":
        return replace(self, points=replace(self.points[np.arange(0)], compact=self.points.compact))

    def find(self, items: Sequence[Item]) -> tuple[np.ndarray, np.ndarray]:
        """Each item's row; and the places of the items that have none, which get the last row for now."""
        rows = np.array([self.rows.get(item, -1) for item in items], int)
        return rows, np.flatnonzero(rows < 0)


@dataclass(frozen=True)
class RidgeHead(ClassHead):
    features: Features
    stack: StackedRidge | None  # None while it is blind
    probabilities: np.ndarray  # of the features' rows; a teacher's rows have theirs as if held out
    agreed: np.ndarray  # for each held-out answer of a teacher, whether the head has the same

    @classmethod
    def fit(
        cls, task: Task, sample: Sequence[Item], known: Known, backends: Backends, features: Features | None = None
    ) -> "RidgeHead":
        training, classes = TrainingSet.of(task, known, backends.seed), len(task.labels)
        encoder = backends.pair_encoder if task.paired else backends.text_encoder
        features = features or Features.of([*sample, *training.examples.items, *training.items], encoder, backends)
        features = features.including(training.items)
        people = training.labelled(np.flatnonzero(np.isin(training.sources, [Source.EXAMPLE, Source.OTHER_DOMAIN])))
        even = np.full((len(features.rows), classes), 1 / max(1, classes))
        head = cls(
            task, sample, backends, people, WITHOUT_EXAMPLES, Labelled(), even[:0], features, None, even, even[:0]
        )
        return head._taught(training) if training.items and classes > 1 else head

    def refit(self, task: Task, known: Known) -> "RidgeHead":
        return self.fit(task, self.sample, known, self.backends, self.features)

    def _taught(self, training: TrainingSet) -> "RidgeHead":
        rows, _ = self.features.find(training.items)
        fitted = self._fit_stack(rows, training)
        probabilities, held_out = probabilities_of(fitted.logits), probabilities_of(fitted.held_out)
        is_example = training.sources == Source.EXAMPLE
        probabilities[rows[is_example]] += OWN_LABEL * (training.targets[is_example] - probabilities[rows[is_example]])
        order = np.argsort(rows)
        places = order[np.searchsorted(rows, fitted.validation, sorter=order)]  # in the training set
        by_people, by_teacher = is_example[places], training.sources[places] == Source.TEACHER
        probabilities[fitted.validation[by_teacher]] = held_out[by_teacher]
        validation = training.labelled(places[by_people])
        trusted = by_people | by_teacher  # never both
        calibration = Calibration.to_labels(held_out[trusted], training.targets[places[trusted]].argmax(1))
        return replace(
            self,
            calibration=calibration if trusted.any() else WITHOUT_EXAMPLES,
            validation=validation,
            validation_probabilities=held_out[by_people],
            stack=fitted.stack,
            probabilities=probabilities,
            agreed=(held_out.argmax(1) == training.targets[places].argmax(1))[by_teacher],
        )

    def _fit_stack(self, rows: np.ndarray, training: TrainingSet) -> Fitted:
        """Examples validate the fit. With none, a teacher's own answers do, or else the source."""
        points, targets, seed = self.features.points, training.targets, self.backends.seed
        kinds = (training.sources == source for source in (Source.EXAMPLE, Source.TEACHER, Source.OTHER_DOMAIN))
        can_validate = next(filter(np.any, kinds), np.zeros(len(rows), bool))
        fitted = fit_stacked(points, rows, targets, can_validate, seed)
        free = np.setdiff1d(np.arange(len(self.sample)), rows)
        if can_validate.any() or targets.shape[1] <= FEW_LABELS or not len(free):
            return fitted
        # A name is worded unlike the rows. The rows that fit it best teach the label better.
        sure, labels = _surest(fitted.logits[free])
        rows, targets = np.r_[rows, free[sure]], np.vstack([targets, np.eye(targets.shape[1])[labels]])
        return fit_stacked(points, rows, targets, np.zeros(len(rows), bool), seed)

    def predict(self, items: Sequence[Item]) -> list[Prediction]:
        rows, new = self.features.find(items)
        probabilities, cut = self.probabilities[rows], self.features.cut[rows]
        if self.stack is None:
            return [Prediction(notes=Note.NOT_ASKED, probabilities=row) for row in probabilities]
        if len(new):
            points, cut[new] = self.features.place([items[place] for place in new.tolist()])
            probabilities[new] = probabilities_of(self.stack.logits(points))
        return self.predictions(probabilities, cut)

    def vectors(self, items: Sequence[Item], *, smooth: bool = False) -> np.ndarray:
        return self.features.vectors(items, smooth=smooth)

    @property
    def is_blind(self) -> bool:
        return self.stack is None

    @property
    def needs_teacher(self) -> bool:
        return not len(self.task.examples)

    def for_prediction(self) -> Self:
        return replace(self, features=self.features.for_prediction())


def _surest(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each label's surest rows and their labels, with a lift for labels that few rows lean to."""
    probabilities = softmax(logits, axis=1)
    probabilities /= np.sqrt(probabilities.sum(0)) + 1e-9
    order = np.argsort(-probabilities.max(1) / probabilities.sum(1), kind="stable")
    labels = probabilities[order].argmax(1)
    kept = rank_within(labels) < np.minimum(SUREST_ROWS, SUREST_SHARE * np.bincount(labels)[labels])
    return order[kept], labels[kept]
