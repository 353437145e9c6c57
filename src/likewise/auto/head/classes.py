"""The head for classes: stacked kernel ridge, fitted to whatever is known within a sample of the table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from likewise.auto.head.base import ClassHead
from likewise.auto.head.calibration import Calibration, probabilities_of, softmax_in_place
from likewise.auto.head.copies import copy_cosine
from likewise.auto.head.coverage import Coverage
from likewise.auto.head.space import Points, Space
from likewise.auto.head.stacked import Fitted, StackedRidge, fit_stacked
from likewise.auto.head.stand_ins import by_name, negatives
from likewise.auto.head.topicality import topicality
from likewise.auto.head.training_set import TrainingSet
from likewise.auto.known import Known, Source
from likewise.backends import Backends
from likewise.blocks import blocks
from likewise.encoders.encoder import Encoding
from likewise.predictions import ENCODER, Item, Labelled, Note, Prediction, flat
from likewise.targets.classes import predictions_of, probabilities_in
from likewise.task import Task

FEW_LABELS = 5  # up to here, labels are often about tone, which their names do not show to the encoder
FEWEST_POSITIVES = 5  # from which unlabelled rows can stand in for the second of two labels
OWN_LABEL = 0.9  # the weight of an example's label on a row with the same text
WITHOUT_EXAMPLES = Calibration(0.6, -0.45)
BY_NAME_DOUBT = 0.2  # where most labels have no example, the few that do make the head too sure of the rest
# From the names of a few clear topics: their topicality, and the accuracy to expect. Rough, from four small tables.
CLEAR_TOPICS, NAMES_REACH = [0.65, 0.95], [0.68, 0.92]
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

    def without(self, items: Sequence[Item]) -> "Features":
        """These rows stay in the graph, but will be encoded and placed anew."""
        gone = set(items)
        return replace(self, rows={item: row for item, row in self.rows.items() if item not in gone})

    def including(self, items: Sequence[Item]) -> "Features":
        if not (new := [item for item in dict.fromkeys(items) if item not in self.rows]):
            return self
        points, cut = self.place(new)
        rows = self.rows | {item: row for row, item in enumerate(new, len(self.cut))}
        return replace(self, rows=rows, points=self.points + points, cut=np.r_[self.cut, cut])

    @property
    def is_diffuse(self) -> bool:
        graph = self.space.graphs.get("last")
        return bool(graph and graph.reach.mean() <= CLOSE)

    def vectors(self, items: Sequence[Item], *, smooth: bool = False) -> np.ndarray:
        def of(points: Points) -> np.ndarray:
            return points.smoothed["topic"] if smooth and self.space.graphs and not self.is_diffuse else points.compact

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
    unshown: np.ndarray  # for each label, whether it has only its name to go by
    by_teacher: Labelled = Labelled()  # those held-out answers
    topicality: float = 1.0
    coverage: Coverage | None = None  # where the examples leave a gap

    @classmethod
    def fit(
        cls, task: Task, sample: Sequence[Item], known: Known, backends: Backends, features: Features | None = None
    ) -> "RidgeHead":
        training, classes = TrainingSet.of(task, known, backends.seed), len(task.labels)
        encoder = backends.pair_encoder if task.paired else backends.text_encoder
        features = features or Features.of([*sample, *training.examples.items, *training.items], encoder, backends)
        features = features.including([*sample, *training.items])
        people = training.labelled(np.flatnonzero(np.isin(training.sources, [Source.EXAMPLE, Source.OTHER_DOMAIN])))
        even = np.broadcast_to(1 / max(1, classes), (len(features.cut), classes))
        untaught = WITHOUT_EXAMPLES, Labelled(), even[:0], features, None, even, even[:0], np.ones(classes, bool)
        head = cls(task, sample, backends, people, *untaught)
        return head._taught(training) if training.items and classes > 1 else head

    def refit(self, task: Task, known: Known) -> "RidgeHead":
        return self.fit(task, self.sample, known, self.backends, self.features)

    def _taught(self, training: TrainingSet) -> "RidgeHead":
        rows, _ = self.features.find(training.items)
        is_example, compact = training.sources == Source.EXAMPLE, self.features.points.compact
        unlabelled = np.setdiff1d(self.features.find(self.sample)[0], rows[is_example])
        drawn = rows[is_example & ~training.typical]
        coverage = Coverage.of(compact[drawn], compact[unlabelled], copy_cosine(compact, drawn))
        fitted = self._fit_stack(rows, training, np.setdiff1d(unlabelled, rows), coverage)
        real = np.isin(fitted.validation, rows)
        probabilities, held_out = softmax_in_place(fitted.logits), probabilities_of(fitted.held_out[real])
        for some in (np.flatnonzero(is_example)[block] for block in blocks(is_example.sum())):
            probabilities[rows[some]] += OWN_LABEL * (training.targets[some] - probabilities[rows[some]])
        order = np.argsort(rows)
        places = order[np.searchsorted(rows, fitted.validation[real], sorter=order)]  # in the training set
        labels = training.targets[places].argmax(1)
        by_people, by_teacher = is_example[places], training.sources[places] == Source.TEACHER
        probabilities[rows[places[by_teacher]]] = held_out[by_teacher]
        trusted = (by_people | by_teacher) & (len(set(labels.tolist())) > 1 or real.all())  # never both
        seen = np.union1d(unlabelled, rows[is_example]) if len(unlabelled) or is_example.any() else rows
        topical = topicality(self.features.points.last[seen], probabilities.argmax(1)[seen], len(training.unshown))
        prior = _before_validation(topical).toward_fitted(int(trusted.sum()))
        calibration = Calibration.to_labels(held_out[trusted], labels[trusted], prior)
        if not trusted.any():
            calibration = WITHOUT_EXAMPLES
        if training.unshown.all() and len(training.unshown) <= FEW_LABELS and topical > CLEAR_TOPICS[0]:
            calibration = Calibration.to_mean(probabilities[seen], float(np.interp(topical, CLEAR_TOPICS, NAMES_REACH)))
        return replace(
            self,
            by_teacher=training.labelled(places[by_teacher]),
            topicality=topical,
            calibration=calibration,
            validation=training.labelled(places[by_people]),
            validation_probabilities=held_out[by_people],
            stack=fitted.stack,
            probabilities=probabilities,
            agreed=(held_out.argmax(1) == labels)[by_teacher],
            unshown=training.unshown,
            coverage=coverage if coverage and coverage.gap else None,
        )

    def _fit_stack(
        self, rows: np.ndarray, training: TrainingSet, free: np.ndarray, coverage: Coverage | None
    ) -> Fitted:
        points, targets, seed, unshown = self.features.points, training.targets, self.backends.seed, training.unshown
        can_validate, classes = training.can_validate, len(unshown)
        positives, stand_ins, labels, validate = rows[training.sources == Source.EXAMPLE], free[:0], free[:0], False
        if classes == 2 and unshown.sum() == 1 and len(positives) >= FEWEST_POSITIVES and len(free):
            stand_ins, validate = negatives(points, positives, free, seed), True
            labels = np.full(len(stand_ins), unshown.argmax())
        elif unshown.any() and len(free) and (classes > FEW_LABELS or not unshown.all()):
            stand_ins, labels = by_name(points, rows, training, free, coverage, seed, topics=classes > FEW_LABELS)
        targets = np.vstack([targets, np.eye(classes, dtype=np.float32)[labels]]) if len(labels) else targets
        can_validate = np.r_[can_validate, np.full(len(labels), validate)]
        return fit_stacked(points, np.r_[rows, stand_ins], targets, can_validate, seed)

    def predict(self, items: Sequence[Item]) -> list[Prediction]:
        rows, new = self.features.find(items)
        probabilities, cut = self.probabilities[rows].astype(float), self.features.cut[rows]
        if self.stack is None:
            return [Prediction(notes=Note.NOT_ASKED, probabilities=row) for row in probabilities]
        compact = self.features.points.compact[rows] if self.coverage else None
        if len(new):
            points, cut[new] = self.features.place([items[place] for place in new.tolist()])
            probabilities[new] = probabilities_of(self.stack.logits(points))
            if compact is not None:
                compact[new] = points.compact
        confidence = self.confidence(probabilities, self.calibration, compact)
        return predictions_of(probabilities, confidence, ENCODER, cut)

    def confidence(self, probabilities: np.ndarray, calibration: Calibration, compact: np.ndarray | None) -> np.ndarray:
        """Held-out examples vouch neither for a label that has none, nor for a row that is unlike them all."""
        confidence = calibration(probabilities)
        if self.coverage and compact is not None:
            # A source or a label list's rows also teach, so a row keeps what those alone would earn.
            floor = np.minimum(confidence, WITHOUT_EXAMPLES(probabilities)) if self.task.source else 0
            confidence = floor + (confidence - floor) * self.coverage.discount(compact)
        if self.unshown.all():
            return confidence
        by_name = WITHOUT_EXAMPLES(probabilities) * (1 - BY_NAME_DOUBT * max(0, 2 * self.unshown.mean() - 1))
        return np.where(self.unshown[probabilities.argmax(1)], by_name, confidence)

    def probabilities_of(self, items: Sequence[Item]) -> np.ndarray:
        return probabilities_in(self.predict(items), len(self.task.labels))

    def vectors(self, items: Sequence[Item], *, smooth: bool = False) -> np.ndarray:
        return self.features.vectors(items, smooth=smooth)

    @property
    def is_blind(self) -> bool:
        return self.stack is None

    @property
    def needs_teacher(self) -> bool:
        return not len(self.task.examples)

    @property
    def wants_llm(self) -> bool:
        """For single texts, the encoder does as well on topics, and the reader on the rest."""
        return self.needs_teacher and self.task.paired

    @property
    def is_diffuse(self) -> bool:
        return self.features.is_diffuse

    @property
    def gap(self) -> float:
        return self.coverage.gap if self.coverage else 0.0

    def for_prediction(self) -> Self:
        return replace(self, features=self.features.for_prediction())


def _before_validation(topical: float) -> Calibration:
    """A few examples teach a topic well, and tone or noise hardly at all. Tuned on 4 to 50 examples of each kind."""
    slope, offset = (float(np.interp(topical, [0.4, 0.8], ends)) for ends in ([0.25, 1.0], [-0.5, 0.0]))
    return Calibration(slope, offset)
