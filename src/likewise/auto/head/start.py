"""What published models make of a table's entities before any row is labelled."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, takewhile
from zlib import crc32

import numpy as np

from likewise.auto.head.asking import Asker, Questions
from likewise.auto.head.tagger import MAX_WORDS, Tagger, calm, word_vectors
from likewise.auto.head.tags import as_chances
from likewise.backends import RECOGNISER, Backends
from likewise.encoders.answerer import ANSWERER, Answerer
from likewise.encoders.recogniser import Recogniser, tag_of
from likewise.encoders.words import TEXTS_AT_ONCE, WordEncoder
from likewise.remarks import remark
from likewise.runtime.training import Network
from likewise.task import Task
from likewise.words import split_words

ASKED_WORDS = 400_000  # that the question-answering model reads of one table on a CPU; on a GPU, five times as many
ASKED_ROWS = 10_000  # fewer than any sample, so that a table that was sampled never counts as read
COMPARED_WORDS = 20_000  # of the table, whose answers show what each type is like


@dataclass(frozen=True)
class Pupil:
    """A tagger that has learnt the asker's chances on some rows, and stands in for it on the others."""

    asker: Asker
    read: frozenset[str]
    tagger: Tagger

    @classmethod
    def fit(cls, asker: Asker, texts: Sequence[str], words: WordEncoder, seed: int) -> "Pupil":
        features, chances = [], []
        for some in in_parts(first_within(texts, (len(split_words(text)) for text in texts), MAX_WORDS)):
            features += (vectors := list(word_vectors(words, some)))
            chances += [as_chances(marks.reshape(len(marks), -1)) for marks in asker.marks(some, vectors)]
        network = Network.fit(np.concatenate(features), np.concatenate(chances), chances[0].shape[1], seed)
        return cls(asker, frozenset(texts), Tagger(words, network))

    def marks(self, texts: Sequence[str], features: Sequence[np.ndarray]) -> list[np.ndarray]:
        read = {text: words for text, words in zip(texts, features, strict=True) if text in self.read}
        asked = dict(zip(read, self.asker.marks(list(read), list(read.values())), strict=True))
        return [
            asked[text] if text in asked else self.tagger.chances(words)[:, 1:].reshape(len(words), -1, 2)
            for text, words in zip(texts, features, strict=True)
        ]


@dataclass(frozen=True)
class Start:
    """The recogniser marks the types that it knows, and others are asked for by name. Nothing is read until needed."""

    task: Task
    texts: Sequence[str]  # of the table
    backends: Backends
    asked: Sequence[int]  # the types

    @property
    def covered(self) -> list[int]:
        return [*recognised_types(self.task).values(), *self.asked]

    @cached_property
    def asker(self) -> Asker | Pupil | None:
        if not self.asked:
            return None
        task, backends, words = self.task, self.backends, self.backends.word_encoder
        names, descriptions = ([some[kind] for kind in self.asked] for some in (task.labels, task.descriptions))
        questions = Questions(backends.named(ANSWERER, Answerer), names, descriptions)
        texts = sorted(set(self.texts or names), key=lambda text: (crc32(text.encode(errors="replace")), text))
        room = ASKED_WORDS * (1 if backends.hardware.on_cpu else 5)
        read = first_within(texts, map(questions.cost, texts), room)[:ASKED_ROWS]
        compared = first_within(read, (len(split_words(text)) for text in read), COMPARED_WORDS)
        asker = Asker.fit(questions, compared, word_vectors(words, compared))
        if len(read) == len(texts):
            return asker
        remark(f"To save time, entities are asked for by name in {len(read):,} rows, and a tagger learns from those.")
        return Pupil.fit(asker, read, words, backends.seed)

    def chances(self, texts: Sequence[str], features: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The word vectors are needed only where types are asked for."""
        found = [np.zeros((len(split_words(text)), len(self.task.labels), 2), np.float32) for text in texts]
        if texts and (recognised := recognised_types(self.task)):
            said = self.backends.named(RECOGNISER, Recogniser).marks(list(map(calm, texts)), list(recognised))
            for marks, known in zip(found, said, strict=True):
                marks[:, list(recognised.values())] = known
        if texts and self.asker:
            for marks, answers in zip(found, self.asker.marks(texts, features), strict=True):
                marks[:, self.asked] = answers
        return [as_chances(marks.reshape(len(marks), -1)) for marks in found]


def recognised_types(task: Task) -> dict[str, int]:
    """Where two names mean one tag, the first has it."""
    return {tag: kind for kind, name in reversed(list(enumerate(task.labels))) if (tag := tag_of(name))}


def first_within(texts: Sequence[str], sizes: Iterable[int], room: int) -> Sequence[str]:
    """The first texts that fit, and at least one."""
    return texts[: max(1, sum(1 for _ in takewhile(lambda total: total <= room, accumulate(sizes))))]


def in_parts(texts: Sequence[str]) -> list[Sequence[str]]:
    """Few enough for their word vectors to be held at once."""
    return [texts[first : first + TEXTS_AT_ONCE] for first in range(0, len(texts), TEXTS_AT_ONCE)]
