"""The head for labels that do not follow topic: the encoder's head, joined by a zero-shot reader."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Self

import numpy as np

from likewise.auto.codes import is_code
from likewise.auto.head.base import ClassHead
from likewise.auto.head.calibration import Calibration
from likewise.auto.head.classes import RidgeHead
from likewise.auto.head.mixing import Evidence, Mixer, Scaling
from likewise.auto.head.unshown import discounted, discounts
from likewise.auto.known import Known, Source
from likewise.blocks import BLOCK_ROWS, blocks
from likewise.encoders.reader import Reader
from likewise.predictions import ENCODER, Item, Labelled, Note, Prediction
from likewise.targets.classes import predictions_of, probabilities_in
from likewise.task import Task

ROWS_TO_SCALE, SOURCE_ROWS = 1000, 300
FROM_NAMES = Calibration(0.65, -0.25)  # tuned with the constants of `mixing`
LEARNER_SHARE = 0.92  # of the reader's accuracy, that the encoder's head reaches by learning from it


def statements_of(task: Task) -> list[str]:
    """What each label claims of a text."""
    names = (" ".join(name.replace("_", " ").split()) for name in task.labels)
    return [
        f"This text is {_claim(name, description.strip().rstrip('.'))}."
        for name, description in zip(names, task.descriptions, strict=True)
    ]


def _claim(name: str, description: str) -> str:
    name = name.lower() if name.isupper() or name.istitle() else name
    if not description:
        return name
    return description if is_code(name) else f"{name}: {description}"


def names_tell(task: Task) -> bool:
    """Whether the labels say what they mean, all but one perhaps, as "0" or "yes" do not."""
    codes = [is_code(name) and not about for name, about in zip(task.labels, task.descriptions, strict=True)]
    return sum(codes) < 2


@dataclass(frozen=True)
class Read:
    """The rows that the reader has read. No label is involved, so they serve every refit."""

    reader: Reader
    statements: list[str]
    scaling: Scaling
    rows: dict[Item, int]
    scores: np.ndarray
    vectors: np.ndarray
    cut: np.ndarray

    @classmethod
    def of(cls, reader: Reader, statements: list[str], items: Sequence[Item]) -> "Read":
        """The first rows set the scale."""
        items = list(dict.fromkeys(items))
        first, rows = reader.read(items[:BLOCK_ROWS], statements), {item: i for i, item in enumerate(items)}
        scaling = Scaling.fit(first.scores[:ROWS_TO_SCALE], first.states[:ROWS_TO_SCALE])
        parts = [(scaling.scores(first.scores), scaling.vectors(first.states).astype(np.float16), first.cut)]
        parts += _read(reader, statements, scaling, items[BLOCK_ROWS:])
        return cls(reader, statements, scaling, rows, *map(np.concatenate, zip(*parts, strict=True)))

    def including(self, items: Sequence[Item]) -> "Read":
        if not (new := [item for item in dict.fromkeys(items) if item not in self.rows]):
            return self
        parts = [(self.scores, self.vectors, self.cut), *_read(self.reader, self.statements, self.scaling, new)]
        scores, vectors, cut = map(np.concatenate, zip(*parts, strict=True))
        rows = self.rows | {item: row for row, item in enumerate(new, len(self.rows))}
        return replace(self, rows=rows, scores=scores, vectors=vectors, cut=cut)

    def among(self, items: Sequence[Item]) -> list[Item]:
        """Those that were read, in the order of reading, which is random even where the table is sorted."""
        wanted = set(items)
        return [item for item in self.rows if item in wanted]

    def evidence(self, items: Sequence[Item], by_head: np.ndarray) -> Evidence:
        rows = [self.rows[item] for item in items]
        return Evidence(by_head, self.scores[rows], self.vectors[rows].astype(np.float32))


def _read(
    reader: Reader, statements: list[str], scaling: Scaling, items: Sequence[Item]
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    parts = (reader.read(items[some], statements) for some in blocks(len(items)))
    return [(scaling.scores(one.scores), scaling.vectors(one.states).astype(np.float16), one.cut) for one in parts]


def weighing_rows(base: RidgeHead) -> tuple[Labelled, np.ndarray]:
    """The labelled rows that the reader is weighed on, and the base's probabilities for them when held out.

    A source misleads more than names do, so it serves only where they are codes. It cannot vouch for the base.
    """
    if base.validation:
        return base.validation, base.validation_probabilities
    if base.by_teacher or names_tell(base.task):
        return base.by_teacher, base.probabilities_of(base.by_teacher.items)
    source, classes = (
        base.labelled.take(range(0, len(base.labelled), 1 + len(base.labelled) // SOURCE_ROWS)),
        len(base.task.labels),
    )
    return source, np.full((len(source), classes), 1 / classes)


@dataclass(frozen=True)
class ReaderHead(ClassHead):
    """Where the table is too large to read, the rows that were read teach a `learner`, which labels the rest."""

    base: RidgeHead
    read: Read
    mixer: Mixer
    answered: dict[Item, np.ndarray]  # the probabilities of a teacher's rows, as if held out
    by_names: RidgeHead | None = None  # a second opinion beside a base that knows only another domain
    learner: RidgeHead | None = None

    @classmethod
    def fit(cls, base: RidgeHead, read: Read) -> "ReaderHead":
        """Held-out examples weigh the reader. With none, a teacher's answers do, or else perhaps a source."""
        task, classes = base.task, len(base.task.labels)
        taught, by_base = weighing_rows(base)
        places = [place for place, item in enumerate(taught.items) if item in read.rows]
        taught = taught.take(places)
        evidence, labels = read.evidence(taught.items, by_base[places]), np.array(taught.answers, int)
        mixer, calibration = Mixer.untaught(classes, read.vectors.shape[1]), FROM_NAMES
        held_out, is_own_domain = mixer(evidence), bool(base.validation or base.by_teacher)
        shown, can_weigh = ~base.unshown | np.isin(np.arange(classes), labels), len(set(taught.answers)) > 1
        if can_weigh:
            mixer, held_out = Mixer.fit(evidence, labels, shown, names_tell=names_tell(task))
        if is_own_domain and taught and not shown.all() and (rows := read.among(base.sample)[:ROWS_TO_SCALE]):
            factors = discounts(mixer(read.evidence(rows, base.probabilities_of(rows))), held_out, ~shown)
            mixer, held_out = replace(mixer, discounts=factors), discounted(held_out, factors)
        if can_weigh and is_own_domain:
            calibration = Calibration.to_labels(held_out, labels, FROM_NAMES.toward_fitted(len(labels)))
        validation = (taught, held_out) if base.validation else (Labelled(), held_out[:0])
        answered = {} if base.validation else dict(zip(taught.items, held_out, strict=True))
        head = cls(
            task, base.sample, base.backends, base.labelled, calibration, *validation, base, read, mixer, answered
        )
        if is_own_domain or not task.source:
            return head
        by_names = base.refit(replace(task, source=Labelled()), Known()) if names_tell(task) else None
        return replace(head, mixer=mixer.centred_on(base.probabilities_of(base.sample)), by_names=by_names)

    def with_learner(self, known: Known) -> "ReaderHead":
        items = [item for item in self.sample if item in self.read.rows and item not in known.asked]
        answers = self.predict(items)
        learner = self.base.refit(self.task, known.with_answers(items, answers, Source.TEACHER))
        if not answers:
            return replace(self, learner=learner)
        # Its own held-out rows would show how well it copies the reader, and not how often it is right.
        unread = learner.probabilities_of([item for item in self.sample if item not in self.read.rows] or items)
        accuracy = LEARNER_SHARE * fmean(answer.confidence or 0.0 for answer in answers)
        if len(self.base.validation):
            accuracy = max(accuracy, float(self.base.calibration(self.base.validation_probabilities).mean()))
        return replace(self, learner=replace(learner, calibration=Calibration.to_mean(unread, accuracy)))

    def refit(self, task: Task, known: Known) -> ClassHead:
        base = self.base.refit(task, known)
        if statements_of(task) != self.read.statements:
            return base
        head = self.fit(base, self.read)
        return head.with_learner(known) if self.learner else head

    def predict(self, items: Sequence[Item]) -> list[Prediction]:
        if not self.learner:
            return [one for some in blocks(len(items)) for one in self._by_reader(items[some])]
        by_reader = iter(self._by_reader([item for item in items if item in self.read.rows]))
        by_learner = iter(self.learner.predict([item for item in items if item not in self.read.rows]))
        return [next(by_reader if item in self.read.rows else by_learner) for item in items]

    def _by_reader(self, items: Sequence[Item]) -> list[Prediction]:
        if not items:
            return []
        priors = self.base.predict(items)
        by_head = probabilities_in(priors, len(self.task.labels))
        if self.by_names:
            by_head *= self.by_names.probabilities_of(items)
        probabilities = self.mixer(self.read.including(items).evidence(items, by_head))
        for place, item in enumerate(items):
            probabilities[place] = self.answered.get(item, probabilities[place])
        confidence = self.calibration(probabilities)
        confidence = np.where(self.mixer.shown[probabilities.argmax(1)], confidence, FROM_NAMES(probabilities))
        if self.base.coverage:  # the reader needs no example near a row, so the row keeps what names alone would earn
            floor = np.minimum(confidence, FROM_NAMES(probabilities)) if names_tell(self.task) else 0
            confidence = floor + (confidence - floor) * self.base.coverage.discount(self.base.vectors(items))
        found = predictions_of(probabilities, confidence, ENCODER, np.array([Note.CUT in one.notes for one in priors]))
        # A row with an example's own text keeps that example's label.
        given = set(self.labelled.items) if len(self.task.examples) else set()
        return [prior if item in given else one for item, prior, one in zip(items, priors, found, strict=True)]

    def vectors(self, items: Sequence[Item], *, smooth: bool = False) -> np.ndarray:
        return self.base.vectors(items, smooth=smooth)

    @property
    def needs_teacher(self) -> bool:
        return self.base.needs_teacher

    @property
    def wants_llm(self) -> bool:
        return False

    @property
    def gap(self) -> float:
        return self.base.gap

    def for_prediction(self) -> Self:
        by_names, learner = (head and head.for_prediction() for head in (self.by_names, self.learner))
        return replace(self, base=self.base.for_prediction(), by_names=by_names, learner=learner)
