"""The head for several labels a row: kernel ridge on each view and cues from words, joined by one logistic model.

That model is shared by all labels, so a rare label gains from what the common ones show about the scores.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from likewise.auto.head.base import Head
from likewise.auto.head.classes import OWN_LABEL, Features
from likewise.auto.head.copies import MAX_VALIDATION
from likewise.auto.head.lexical import Precisions, count_characters, count_cues, name_matches
from likewise.auto.head.link import SetRule, fit_logistic
from likewise.auto.head.ridge import Ridge
from likewise.auto.head.space import Points
from likewise.auto.head.stacked import MAX_LANDMARKS
from likewise.auto.head.training_set import MAX_EXAMPLES
from likewise.auto.head.views import VIEWS
from likewise.auto.head.words import rarity_of, weigh_words
from likewise.auto.known import Known, Source
from likewise.backends import Backends
from likewise.predictions import ENCODER, Item, Labelled, Note, Prediction, copy_key, flat
from likewise.targets.multi import indicators
from likewise.task import Task

CHARACTERS = "characters"
PENALTIES = {"last": 0.1, "everything": 0.1, "topic": 0.1, "words": 0.3, CHARACTERS: 0.3}
# The weights to expect, give or take: of each view, then of the name's cosine, the gap to the row's best label, the
# name's words, the best cue, the score by the label's rarity, and 1. They are means over four sets' train rows.
PRIOR = np.array([-2.5, 5.5, 2.0, -3.0, 3.3, 3.0, 1.4, 2.0, 2.7, -1.5, -4.7])
SPREAD = np.array([3, 3, 3, 3, 3, 3, 1.5, 2, 2, 1, 3.0])
USUAL_LABELS, ENOUGH_VALIDATION = 1.5, 20  # a row has, where too few examples can say
SOURCE_ROWS = 3000
BLOCK_CELLS, STACKED_CELLS = 1_000_000, 200_000  # rows x labels: at once, and to fit the logistic model on


@dataclass(frozen=True)
class Described:
    points: Points
    characters: sparse.csr_array
    cues: sparse.csr_array

    @classmethod
    def of(
        cls, items: Sequence[Item], points: Points, rarity: np.ndarray | None = None
    ) -> tuple["Described", np.ndarray]:
        characters = count_characters(texts := list(map(flat, items)))
        rarity = rarity_of(characters) if rarity is None else rarity
        return cls(points, weigh_words(characters, rarity), count_cues(texts)), rarity

    def __getitem__(self, rows: np.ndarray | slice) -> "Described":
        return Described(self.points[rows], self.characters[rows], self.cues[rows])

    def kernel(self, view: str, other: "Described") -> np.ndarray:
        if view == CHARACTERS:
            return (self.characters @ other.characters.T).toarray()
        return VIEWS[view if view != "topic" or self.points.smoothed else "last"].kernel(self.points, other.points)


@dataclass(frozen=True)
class Scorer:
    landmarks: Described
    weights: dict[str, np.ndarray]  # by view
    frequency: np.ndarray
    precisions: Precisions
    names: Sequence[str]
    name_vectors: np.ndarray
    centre: np.ndarray  # of the table's vectors
    stack: np.ndarray

    def features(self, rows: Described, scores: list[np.ndarray], own: np.ndarray | None = None) -> np.ndarray:
        """Rows x labels x features, from each view's scores."""
        scores = [one + self.frequency for one in scores]
        mean, cosines = (scores[0] + scores[1]) / 2, (rows.points.last - self.centre) @ self.name_vectors.T
        lexical = name_matches(rows.cues, self.names), self.precisions.best(rows.cues, own)
        more = cosines, mean - mean.max(1, keepdims=True), *lexical, mean * np.log(self.frequency), np.ones_like(mean)
        return np.stack([*scores, *more], axis=-1, dtype=np.float32)

    def logits(self, rows: Described) -> np.ndarray:
        step, parts = min(4096, BLOCK_CELLS // len(self.names)), []
        for some in (rows[start : start + step] for start in range(0, len(rows.points), step)):
            scores = [some.kernel(view, self.landmarks) @ weights for view, weights in self.weights.items()]
            parts.append(self.features(some, scores) @ self.stack)
        return np.concatenate(parts, dtype=np.float32)


@dataclass(frozen=True)
class MultiHead(Head):
    features: Features
    described: tuple[Described, np.ndarray]  # the features' rows, and the rarity of their characters
    scorer: Scorer | None  # None while it is blind
    rule: SetRule
    probabilities: np.ndarray  # of the features' rows
    validation: tuple[Labelled, np.ndarray]  # examples, and their probabilities when held out

    @classmethod
    def fit(
        cls, task: Task, sample: Sequence[Item], known: Known, backends: Backends, before: "MultiHead | None" = None
    ) -> "MultiHead":
        random, labels = np.random.default_rng(backends.seed), len(task.labels)
        examples, source = (known.labelled(one) for one in (Source.EXAMPLE, Source.OTHER_DOMAIN))
        people = examples.take(random.permutation(len(examples))[:MAX_EXAMPLES])
        people += source.take(random.permutation(len(source))[:SOURCE_ROWS])
        names = [
            f"{name.replace('_', ' ')}: {about}".removesuffix(": ")
            for name, about in zip(task.labels, task.descriptions, strict=True)
        ]
        items = [*sample, *people.items, *([] if task.paired else names)]
        encoder = backends.pair_encoder if task.paired else backends.text_encoder
        features = (
            before.features.including(list(dict.fromkeys(items))) if before else Features.of(items, encoder, backends)
        )
        described = (
            before.described
            if before and features is before.features
            else Described.of(list(features.rows), features.points)
        )
        unknown, nothing = np.full((len(features.rows), labels), 0.5, np.float32), (Labelled(), np.zeros((0, labels)))
        head = cls(task, sample, backends, people, features, described, None, SetRule(), unknown, nothing)
        return head._taught(known, [] if task.paired else names, min(len(examples), MAX_EXAMPLES))

    def refit(self, task: Task, known: Known) -> "MultiHead":
        return self.fit(task, self.sample, known, self.backends, self)

    def _taught(self, known: Known, names: list[str], examples: int) -> "MultiHead":
        labels, described = len(self.task.labels), self.described[0]
        said = {item: one.probabilities for item, one in known.asked.items() if one.answer is not None}
        given = indicators(self.labelled.answers, labels).toarray()
        # Examples come first, then a teacher's rows. Copies would vouch for each other, so the first stands for all.
        items = [*self.labelled.items[:examples], *said, *self.labelled.items[examples:], *names]
        places = np.sort(list({copy_key(item): i for i, item in reversed(list(enumerate(items)))}.values()))
        if not (len(places) and labels):
            return self
        parts = [
            given[:examples],
            np.reshape(list(said.values()), (-1, labels)),
            given[examples:],
            np.eye(len(names), labels),
        ]
        targets, rows = np.vstack(parts, dtype=np.float32)[places], self.features.find([items[i] for i in places])[0]
        real = int((places < len(items) - len(names)).sum())
        validation = np.flatnonzero(places < (examples or len(said) or len(self.labelled)))[:MAX_VALIDATION]
        frequency = (targets[:real].sum(0) + 2 * min(0.5, USUAL_LABELS / labels)) / (real + 2)
        training, weights, held_out = described[rows], {}, []
        landmarks, validating = training[:MAX_LANDMARKS], training[validation]
        for view, penalty in PENALTIES.items():
            kernel = partial(_kernel_rows, training, view, landmarks)
            ridge = Ridge.fit(kernel, len(landmarks.points), targets - frequency, validation, penalty)
            weights[view] = ridge.weights
            held_out.append(ridge.leaving_each_out(validating.kernel(view, landmarks)))
        points = self.features.points
        name_vectors = points.last[self.features.find(names)[0]] if names else np.zeros((labels, points.last.shape[1]))
        precisions = Precisions.fit(training.cues, targets)
        scorer = Scorer(
            landmarks, weights, frequency, precisions, self.task.labels, name_vectors, points.last.mean(0), PRIOR
        )
        features, truth = scorer.features(validating, held_out, targets[validation]), targets[validation] > 0.5
        scorer = replace(scorer, stack=_fit_stack(features, truth))
        logits = scorer.logits(described)
        if len(validation) < ENOUGH_VALIDATION:
            shift = _shift_to(logits, float(frequency.sum())) * (1 - len(validation) / ENOUGH_VALIDATION)
            scorer, logits = (
                replace(scorer, stack=scorer.stack + shift * (np.arange(len(PRIOR)) == len(PRIOR) - 1)),
                logits + shift,
            )
        probabilities, held = expit(logits), expit(features @ scorer.stack)
        own = places < examples
        probabilities[rows[own]] += OWN_LABEL * (targets[own] - probabilities[rows[own]])
        rule = SetRule.fit(held, truth)
        if len(validation) < ENOUGH_VALIDATION:  # the probabilities are rough, so only their order is trusted
            rule = replace(rule, threshold=min(0.5, float(np.quantile(expit(logits[:2000]), 1 - frequency.mean()))))
        tried = self.labelled.take(places[validation]) if examples else Labelled()
        return replace(
            self,
            scorer=scorer,
            rule=rule,
            probabilities=probabilities,
            validation=(tried, held[: len(tried)]),
        )

    def predict(self, items: Sequence[Item]) -> list[Prediction]:
        rows, new = self.features.find(items)
        probabilities, cut = self.probabilities[rows], self.features.cut[rows]
        if self.scorer is None:
            return [Prediction(notes=Note.NOT_ASKED, probabilities=row) for row in probabilities]
        if len(new):
            points, cut[new] = self.features.place(unseen := [items[place] for place in new.tolist()])
            probabilities[new] = expit(self.scorer.logits(Described.of(unseen, points, self.described[1])[0]))
        return self.rule.predictions(probabilities, ENCODER, cut)

    def held_out(self) -> tuple[Labelled, list[Prediction]]:
        rows, probabilities = self.validation
        return rows, self.rule.predictions(probabilities, ENCODER, np.zeros(len(rows), bool))

    def vectors(self, items: Sequence[Item], *, smooth: bool = False) -> np.ndarray:
        return self.features.vectors(items, smooth=smooth)

    @property
    def is_blind(self) -> bool:
        return self.scorer is None

    @property
    def needs_teacher(self) -> bool:
        return self.is_blind or (not len(self.task.examples) and self.backends.asking.names_llm)

    def for_prediction(self) -> Self:
        return replace(
            self,
            features=self.features.for_prediction(),
            described=(self.described[0][np.arange(0)], self.described[1]),
        )


def _kernel_rows(rows: Described, view: str, landmarks: Described, some: slice) -> np.ndarray:
    return rows[some].kernel(view, landmarks)


def _fit_stack(features: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """On every cell where a row has a label, and a part of the others."""
    share = min(1.0, STACKED_CELLS / max(1, truth.size))
    kept = truth | (np.random.default_rng(0).random(truth.shape) < share)
    return fit_logistic(features[kept], truth[kept], PRIOR, SPREAD, -np.log(share))


def _shift_to(logits: np.ndarray, labels_a_row: float) -> float:
    from scipy.optimize import brentq

    return brentq(lambda shift: expit(logits[:2000] + shift).sum(1).mean() - labels_a_row, -40, 40)
