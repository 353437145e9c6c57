"""Groups: rows that the model is unsure of together, so that one answer settles them all."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from likewise.auto.head.base import Head
from likewise.encoders.encoder import unit
from likewise.predictions import Item, Prediction, flat

MOST_ROWS, MOST_CHARACTERS = 9, 1200  # a row for each digit, and no more than a screen holds
FEWEST_ROWS = 2
QUEUE = 60
DOUBTED_SHARE, FEWEST_DOUBTED, MOST_DOUBTED = 0.25, 300, 3000  # of the rows; each is compared with every other
# Likenesses, tuned on the train rows of Banking77 and MASSIVE.
TEACHES = 0.75  # above it, a row's label says something about the other's
COVERS = 0.78  # above it, a second question would add little
JOINS = 0.9  # above it, most pairs have the same label


@dataclass(frozen=True)
class Groups:
    places: dict[Item, int]
    items: Sequence[Item]
    said: Sequence[Prediction]
    vectors: np.ndarray  # their product is the likeness of two rows: in text, in neighbours, and in the model's answer
    queue: list[Item]  # the first row of each group: the most useful, then the surest, whose groups need few strikes

    @classmethod
    def of(cls, head: Head, said: Mapping[Item, Prediction], barred: Container[Item]) -> "Groups":
        items, answers = list(said), list(said.values())
        places = {item: place for place, item in enumerate(items)}
        shares = np.array([one.probabilities for one in answers], np.float32)
        parts = head.vectors(items), head.vectors(items, smooth=True), unit(np.sqrt(shares))
        vectors = unit(np.hstack(parts, dtype=np.float32))
        doubt = np.array([(item not in barred) * (1 - (said[item].confidence or 0)) for item in items], np.float32)
        surest = [row for row in np.argsort(doubt, kind="stable").tolist() if items[row] not in barred]
        return cls(places, items, answers, vectors, [items[row] for row in [*_most_useful(vectors, doubt), *surest]])

    def around(self, first: Item, barred: Container[Item]) -> list[Item]:
        """The rows most like this one. If hardly any is close, the nearest that have the same suggestion."""
        if first not in self.places:
            return [first]
        own = self.places[first]
        likeness = self.vectors @ self.vectors[own]
        order = np.argsort(-likeness)
        close = [row for row in order[: (likeness > JOINS).sum()].tolist() if self.items[row] not in barred]
        agreeing = (row for row in order.tolist() if self.said[row].answer == self.said[own].answer)
        group, size = [first], len(flat(first))
        for item in (self.items[row] for row in (close if len(close) >= FEWEST_ROWS else agreeing) if row != own):
            if item not in barred:
                size += len(flat(item))
                if len(group) == MOST_ROWS or (size > MOST_CHARACTERS and len(group) >= FEWEST_ROWS):
                    break
                group.append(item)
        return group

    def suggestion(self, group: Sequence[Item]) -> Prediction:
        """The first row's answer, with the probabilities of the whole group."""
        said = [self.said[self.places[item]] for item in group]
        return replace(said[0], probabilities=np.mean([one.probabilities for one in said], axis=0))


def _most_useful(vectors: np.ndarray, doubt: np.ndarray) -> list[int]:
    """One by one, the row that has the most doubt around it, leaving out what an earlier one covers."""
    count = np.clip(int(DOUBTED_SHARE * len(doubt)), FEWEST_DOUBTED, MOST_DOUBTED)
    rows = np.argsort(-doubt, kind="stable")[: min(count, np.count_nonzero(doubt))]
    likeness = vectors[rows] @ vectors[rows].T
    gains = (likeness - TEACHES).clip(0) * doubt[rows]
    is_free, has_company, chosen = np.ones(len(rows), np.float32), (likeness > JOINS).sum(1) >= FEWEST_ROWS, list[int]()
    while len(chosen) < QUEUE and (scores := (gains @ is_free) * is_free * has_company).any():
        chosen.append(int(rows[best := scores.argmax()]))
        is_free *= likeness[best] < COVERS
    return chosen
