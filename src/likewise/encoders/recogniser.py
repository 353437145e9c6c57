"""A published model that marks people, organisations and places."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import regex
from scipy.special import softmax
from tokenizers import BertWordPieceTokenizer

from likewise.encoders.embedders import framing
from likewise.encoders.word_scores import WordScorer
from likewise.words import split_words

TAGS = {
    "PER": ("person", "persons", "people", "per"),
    "ORG": ("organization", "organizations", "organisation", "organisations", "org"),
    "LOC": ("location", "locations", "place", "places", "loc"),
}
TEMPERATURE = 1.5  # for chances that hold on tuning rows of news, posts and filings
# The model learnt to tag only the first word of "U.S.", "Inc." or "Greiner-Petter".
_COMPOUND = regex.compile(
    r"\b(?:(?:\p{Lu}\.)+(?:\p{Lu}\b)?|(?:Inc|Corp|Co|Ltd|Jr|Sr|St)\."
    r"|\p{Lu}\w*(?:[-&'\u2019]\p{Lu}\w+)+)"
)


def tag_of(name: str) -> str | None:
    return next((tag for tag, names in TAGS.items() if name.casefold() in names), None)


class Recogniser(WordScorer):
    last_layer = "classifier"

    @cached_property
    def tokenizer(self) -> Any:
        return BertWordPieceTokenizer(str(self.files.folder / "vocab.txt"), lowercase=False)

    def frame(self, question: str) -> tuple[list[int], list[int]]:
        return framing(self.tokenizer)

    def marks(self, texts: Sequence[str], tags: Sequence[str]) -> list[np.ndarray]:
        """For each text, words x tags x 2: the chances that a word begins an entity, and that it continues one."""
        ids = self.files.json("config.json")["label2id"]
        columns, found = [[ids[f"{part}-{tag}"] for part in "BI"] for tag in tags], []
        for text, passages in zip(texts, self.scores(texts), strict=True):
            marks = softmax(np.concatenate([one[0, 1:, 0] for one in passages]) / TEMPERATURE, axis=1)[:, columns]
            starts = [start for start, _ in split_words(text)]
            for match in _COMPOUND.finditer(text):
                first, end = np.searchsorted(starts, match.span())
                marks[first + 1 : end] = marks[first : first + 1].sum(2, keepdims=True) * [0, 1]
            found.append(marks)
        return found
