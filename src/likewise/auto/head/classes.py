"""The encoder's guess at classes: a head fitted to whatever is labelled, within a sample of the table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from likewise.auto.head.kernel import Fitted, KernelHead, fit_head, rank_within
from likewise.auto.head.space import Points, Space
from likewise.backends import Backends
from likewise.encoders.encoder import Encoding
from likewise.targets.forms import flat
from likewise.task import Item, Labelled, Task

SOURCE_ROWS, SOURCE_ROWS_PER_LABEL = 900, 20  # another domain teaches little more beyond the larger of these
FEW_LABELS = 5  # up to here, labels are often about tone, which their names do not show to the encoder
SUREST_ROWS, SUREST_SHARE = 20, 0.3  # of a label
MAX_EXAMPLES = 60_000
ENOUGH_EXAMPLES = 30  # of a label; then the source no longer helps with it


@dataclass(frozen=True)
class Scene:
    """The rows that a fit sees, each once: the sample, the examples, rows of the source, and the labels' names."""

    encoder: Encoding
    items: list[Item]
    own: int  # so many come first and are of the table's own domain
    space: Space
    points: Points
    cut: np.ndarray
    taught: np.ndarray  # the rows that have a label
    targets: np.ndarray
    is_example: np.ndarray  # for each of those
    is_name: np.ndarray

    @classmethod
    def of(cls, task: Task, sample: Sequence[Item], backends: Backends) -> "Scene":
        examples = _bounded(task.examples, backends.seed)
        places = {item: row for row, item in enumerate(dict.fromkeys([*sample, *examples.items]))}
        own, votes = len(places), dict[int, np.ndarray]()
        # Copies of an example would vouch for each other when one is held out, so they teach as one.
        copies: dict[str, int] = {}
        ends = []
        for group in (examples, _useful_source(task, backends.seed), label_names(task)):
            known = set(votes)
            for item, label in zip(group.items, group.answers, strict=True):
                key = " ".join(str(item).casefold().split())
                row = copies[key] if key in copies else copies.setdefault(key, places.setdefault(item, len(places)))
                if row not in known:
                    votes.setdefault(row, np.zeros(len(task.labels), np.float32))[label] += 1
            ends.append(len(votes))
        items, taught = list(places), np.array(list(votes), int)
        targets = np.array([counts / counts.sum() for counts in votes.values()]).reshape(len(votes), len(task.labels))
        encoder: Encoding = backends.pair_encoder if task.kind == "pairs" else backends.head_encoder
        encoded = encoder.encode(items)
        space, points = Space.fit([flat(item) for item in items], encoded.layers, backends.cache)
        turn = np.arange(len(taught))
        return cls(encoder, items, own, space, points, encoded.cut, taught, targets, turn < ends[0], turn >= ends[1])

    def fit(self, seed: int, rows: np.ndarray | None = None, targets: np.ndarray | None = None) -> Fitted:
        """Fit to the taught rows and any more. Examples check the fit or, with none, the source does."""
        classes = self.targets.shape[1]
        if not len(self.taught):  # every label is then as likely as any other
            return fit_head(self.points, np.zeros(1, int), np.full((1, classes), 1 / classes), np.zeros(1, bool), seed)
        checkable = self.is_example if self.is_example.any() else ~self.is_name

        def fit(rows: np.ndarray, targets: np.ndarray) -> Fitted:
            return fit_head(self.points, rows, targets, np.pad(checkable, (0, len(rows) - len(checkable))), seed)

        rows = self.taught if rows is None else np.r_[self.taught, rows]
        targets = self.targets if targets is None else np.vstack([self.targets, targets])
        fitted = fit(rows, targets)
        if not self.is_name.all() or classes <= FEW_LABELS:
            return fitted
        # A name is worded unlike the rows. The rows that fit it best teach the label better.
        free = np.setdiff1d(np.arange(self.own), rows)
        sure, labels = _surest(fitted.logits[free])
        return fit(np.r_[rows, free[sure]], np.vstack([targets, np.eye(classes)[labels]])) if len(sure) else fitted


def _surest(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each label's surest rows and their labels, with a lift for labels that few rows lean to."""
    shares = softmax(logits, axis=1)
    shares /= np.sqrt(shares.sum(0)) + 1e-9
    order = np.argsort(-shares.max(1) / shares.sum(1), kind="stable")
    labels = shares[order].argmax(1)
    kept = rank_within(labels) < np.minimum(SUREST_ROWS, SUREST_SHARE * np.bincount(labels)[labels])
    return order[kept], labels[kept]


@dataclass(frozen=True)
class Guesser:
    """All that is needed to guess at new rows."""

    encoder: Encoding
    space: Space
    head: KernelHead

    def guess(self, items: Sequence[Item]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Logits, compact vectors, and which items were cut."""
        encoded = self.encoder.encode(items)
        points = self.space.place([flat(item) for item in items], encoded.layers)
        return self.head.logits(points), points.compact, encoded.cut


def _bounded(examples: Labelled, seed: int) -> Labelled:
    """Of very many: the first few of each label, then a random part."""
    if len(examples) <= MAX_EXAMPLES:
        return examples
    order = np.random.default_rng(seed).permutation(len(examples))
    plentiful = rank_within(np.array(examples.answers)[order]) >= ENOUGH_EXAMPLES
    return examples.take(np.sort(order[np.argsort(plentiful, kind="stable")[:MAX_EXAMPLES]]))


def _useful_source(task: Task, seed: int) -> Labelled:
    order = np.random.default_rng(seed).permutation(len(task.source))
    labels, classes = np.array(task.source.answers, int)[order], len(task.labels)
    examples = np.bincount(np.array(task.examples.answers, int), minlength=classes)
    quota = max(SOURCE_ROWS // max(1, classes), SOURCE_ROWS_PER_LABEL)
    if len(task.examples):
        quota = np.clip(3 * (ENOUGH_EXAMPLES - examples), 0, quota)[labels]
    return task.source.take(np.sort(order[rank_within(labels) < quota]))


def label_names(task: Task) -> Labelled:
    """Each label's name and description as one more example, unless it is a bare number that has real ones."""
    if task.kind == "pairs":
        return Labelled()
    used = {*task.examples.answers, *task.source.answers}
    texts = {
        label: f"{name.replace('_', ' ')}: {description}" if description else name.replace("_", " ")
        for label, (name, description) in enumerate(zip(task.labels, task.descriptions, strict=True))
    }
    kept = {label: text for label, text in texts.items() if label not in used or any(map(str.isalpha, text))}
    return Labelled(list(kept.values()), list(kept))
