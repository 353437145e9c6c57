"""Choose the rows most worth a person's time, and say what the model thinks of them."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from likewise.auto.head.classes import Scene
from likewise.auto.head.inference import probabilities_of
from likewise.auto.head.neighbours import nearest
from likewise.auto.head.tagger import Tagger
from likewise.backends import Backends
from likewise.task import Item, Labelled, Task

MAX_ROWS = 20_000  # a random part of a larger table covers it as well
CANDIDATES_PER_PICK = 6
FEWEST_EXAMPLES = 10  # before doubt means anything
TAGGED_ROWS = 400
MAX_CLUSTERS = 1000
CLOSE = 0.55  # smoothing helps to find clusters only where neighbours' cosines are above this


def representatives(vectors: np.ndarray, count: int, seed: int, weights: np.ndarray | None = None) -> np.ndarray:
    """The row nearest the middle of each of `count` clusters, the largest cluster first."""
    if count >= len(vectors):
        return np.arange(len(vectors))
    weights = np.ones(len(vectors)) if weights is None else weights
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # rows may share a vector
        clusters = KMeans(min(count, MAX_CLUSTERS), n_init=1, max_iter=15, random_state=seed).fit(
            vectors, sample_weight=weights
        )
    closeness = np.einsum("ij,ij->i", vectors, clusters.cluster_centers_[clusters.labels_])
    order = np.argsort(-closeness, kind="stable")
    middles = order[np.unique(clusters.labels_[order], return_index=True)[1]]
    sizes = np.bincount(clusters.labels_, weights)[clusters.labels_[middles]]
    spare = np.random.default_rng(seed).permutation(np.setdiff1d(order, middles))
    return np.r_[middles[np.argsort(-sizes, kind="stable")], spare][:count]


@dataclass(frozen=True)
class Advice:
    """`probabilities` has a row for each of the guide's items; `spans` has the tagger's guesses for some."""

    rows: list[int]
    probabilities: np.ndarray | None = None
    spans: dict[int, tuple] | None = None
    classes: int = 0


class Guide:
    """Describes a table's rows once; after that, each new set of labels costs only a fit of the head."""

    def __init__(self, task: Task, items: Sequence[Item], backends: Backends) -> None:
        self.task, self.backends, self.count = task, backends, len(items)
        unmarked = Task("classes", ["entity"], [""]) if task.kind == "entities" else task
        self.scene = Scene.of(unmarked, items, backends)
        points, graph = self.scene.points, self.scene.space.graphs.get("last")
        self.vectors = points.smoothed["topic"] if graph and graph.reach.mean() > CLOSE else points.compact

    def advise(
        self, count: int, answers: dict[int, object], classes: int, barred: Sequence[int] = (), tag: Sequence[int] = ()
    ) -> Advice:
        """`answers` are new labels by row. `barred` rows are never offered; rows in `tag` always get spans."""
        known = np.union1d(self.scene.taught[self.scene.is_example], list(answers)).astype(int)
        free = np.setdiff1d(np.arange(self.count), np.r_[known, barred])
        probabilities, spans, doubt = None, None, np.zeros(len(self.vectors))
        if self.task.kind == "entities":
            examples = self.task.examples + Labelled([self.scene.items[row] for row in answers], list(answers.values()))
            if any(examples.answers) or len(self.task.source):
                free = np.sort(
                    np.random.default_rng(len(examples)).permutation(free)[
                        : max(TAGGED_ROWS, 2 * CANDIDATES_PER_PICK * count)
                    ]
                )
                tagger = Tagger.fit(
                    self.backends.word_encoder, [examples, self.task.source], classes, self.backends.seed
                )
                rows = [*free.tolist(), *tag]
                readings = tagger.read([self.scene.items[row] for row in rows])
                doubt[rows] = [1 - reading.confidence for reading in readings]
                spans = {row: reading.answer for row, reading in zip(rows, readings, strict=True)}
            taught = len(examples)
        else:
            taught = len(known)
            if classes > 1:
                probabilities = self._probabilities(answers, classes)
                second, top = np.sort(probabilities, axis=1)[:, -2:].T
                doubt = 1 - top + second
        return Advice(
            self._choose(count, free, known, doubt * (taught >= FEWEST_EXAMPLES)).tolist(),
            probabilities,
            spans,
            classes,
        )

    def _probabilities(self, answers: dict[int, object], classes: int) -> np.ndarray:
        scene, rows = self.scene, np.array(list(answers), int)
        kept = ~np.isin(scene.taught, rows)
        old = np.pad(scene.targets[kept], ((0, 0), (0, classes - scene.targets.shape[1])))
        targets = np.vstack([old, np.eye(classes)[np.array(list(answers.values()), int)]])
        is_name = np.r_[scene.is_name[kept], np.zeros(len(rows), bool)]
        is_example, rows = np.r_[scene.is_example[kept], np.ones(len(rows), bool)], np.r_[scene.taught[kept], rows]
        taught = replace(scene, taught=rows, targets=targets, is_example=is_example, is_name=is_name)
        return probabilities_of(taught.fit(self.backends.seed).logits)

    def _choose(self, count: int, free: np.ndarray, known: np.ndarray, doubt: np.ndarray) -> np.ndarray:
        """Spread over the rows that are unsure, or far from every labelled one."""
        if not len(known) and not doubt.any() or len(free) <= count:
            return free[representatives(self.vectors[free], count, self.backends.seed)]
        need = doubt[free] + 0.01
        if len(known):
            need += np.clip(1 - nearest(self.vectors[free], self.vectors[known], 1)[1][:, 0], 0, None)
        # With few labels so far, most of the table is uncovered, and the picks should spread over most of it.
        share = count / (count + len(known))
        best = np.argsort(-need, kind="stable")[: max(CANDIDATES_PER_PICK * count, int(share * len(free)))]
        return free[best[representatives(self.vectors[free[best]], count, self.backends.seed, need[best])]]
