"""From the table of known answers to the rows and targets that a head of classes is fitted to."""

from dataclasses import dataclass

import numpy as np

from likewise.auto.head.base import SURE
from likewise.auto.head.stacked import rank_within
from likewise.auto.known import Known, Source
from likewise.predictions import Item, Labelled, copy_key
from likewise.task import Task

SOURCE_ROWS, SOURCE_ROWS_PER_LABEL = 900, 20  # another domain teaches little more beyond the larger of these
MAX_EXAMPLES = 60_000
FEW_ANSWERS = 5
ENOUGH_EXAMPLES = 30  # of a label; then the source no longer helps with it


@dataclass(frozen=True)
class TrainingSet:
    items: list[Item]
    targets: np.ndarray  # probabilities
    sources: np.ndarray
    examples: Labelled  # with their copies
    typical: np.ndarray  # whether a row is from a label list. Those would vouch for each other, so they only teach

    @classmethod
    def of(cls, task: Task, known: Known, seed: int) -> "TrainingSet":
        classes, examples = len(task.labels), bounded(known.labelled(Source.EXAMPLE), seed)
        given = {
            Source.EXAMPLE: examples,
            Source.OTHER_DOMAIN: _useful_source(known.labelled(Source.OTHER_DOMAIN), examples, classes, seed),
            Source.NAME: label_names(task),
        }
        # Copies of an example would vouch for each other when one is held out, so they teach as one.
        rows: dict[str, tuple[Item, np.ndarray, Source]] = {}
        targets = np.zeros((sum(map(len, given.values())) + len(known.asked), classes), np.float32)
        for source in Source:
            for item, answer in given[source] if source in given else _teachers_targets(known, source):
                key = copy_key(item)
                _, votes, first_source = rows.setdefault(key, (item, targets[len(rows)], source))
                if first_source is source and source in given:
                    votes[answer] += 1
                elif first_source is source:
                    votes += answer
        targets = targets[: len(rows)]
        targets /= targets.sum(1, keepdims=True)
        items, sources = [row[0] for row in rows.values()], np.array([row[2] for row in rows.values()])
        typical = np.array([item in task.typical for item in items], bool) & (sources != Source.TEACHER)
        return cls(items, targets, sources, examples, typical)

    @property
    def can_validate(self) -> np.ndarray:
        """Examples validate a fit. With none, a teacher's own answers do, or else the source."""
        sources = Source.EXAMPLE, Source.TEACHER, Source.OTHER_DOMAIN
        kinds = ((self.sources == source) & ~self.typical for source in sources)
        return next(filter(np.any, kinds), np.zeros(len(self.items), bool))

    @property
    def unshown(self) -> np.ndarray:
        """For each label, whether no person's row shows it, and at most a few of a teacher's."""
        by_people = np.isin(self.sources, [Source.EXAMPLE, Source.OTHER_DOMAIN])
        worth = np.where(by_people, FEW_ANSWERS, self.sources != Source.NAME)
        return np.bincount(self.targets.argmax(1), worth, self.targets.shape[1]) < FEW_ANSWERS

    def one_of_each(self) -> np.ndarray:
        """For each label, the row of its name, or else the first row that is most its own."""
        return (self.targets * (1 + (self.sources == Source.NAME))[:, None]).argmax(0)

    def labelled(self, chosen: np.ndarray) -> Labelled:
        return Labelled(
            [self.items[row] for row in chosen], self.targets[chosen].argmax(1).tolist() if len(chosen) else []
        )


def _teachers_targets(known: Known, source: Source) -> list[tuple[Item, np.ndarray]]:
    """Squared, since a pseudo-label teaches better when it is sharp."""
    said = [(entry.item, entry.said.probabilities) for entry in known.from_source(source) if entry.said]
    return [(item, row**2) for item, row in said if source is Source.TEACHER or row.max() >= SURE]


def bounded(examples: Labelled, seed: int) -> Labelled:
    """Of very many: the first few of each label, then a random part."""
    if len(examples) <= MAX_EXAMPLES:
        return examples
    order = np.random.default_rng(seed).permutation(len(examples))
    plentiful = rank_within(np.array(examples.answers)[order]) >= ENOUGH_EXAMPLES
    return examples.take(np.sort(order[np.argsort(plentiful, kind="stable")[:MAX_EXAMPLES]]))


def _useful_source(source: Labelled, examples: Labelled, classes: int, seed: int) -> Labelled:
    order = np.random.default_rng(seed).permutation(len(source))
    labels = np.array(source.answers, int)[order]
    quota = max(SOURCE_ROWS // max(1, classes), SOURCE_ROWS_PER_LABEL)
    if len(examples):
        quota = np.clip(3 * (ENOUGH_EXAMPLES - np.bincount(examples.answers, minlength=classes)), 0, quota)[labels]
    return source.take(np.sort(order[rank_within(labels) < quota]))


def label_names(task: Task) -> Labelled:
    """Each label's name and description as one more example, unless it is a bare number that has real ones."""
    if task.paired:
        return Labelled()
    used = {*task.examples.answers, *task.source.answers}
    texts = {
        label: f"{name.replace('_', ' ')}: {description}" if description else name.replace("_", " ")
        for label, (name, description) in enumerate(zip(task.labels, task.descriptions, strict=True))
    }
    kept = {label: text for label, text in texts.items() if label not in used or any(map(str.isalpha, text))}
    return Labelled.of(sorted((text, label) for label, text in kept.items()))  # the labels' order must not matter
