"""A text's words and pairs of words, hashed, with TF-IDF weights.

scikit-learn can do this too, but importing it takes a fifth of a small table's whole time.
"""

import re
from collections.abc import Sequence
from itertools import chain
from zlib import crc32

import numpy as np
from scipy import sparse

from likewise.encoders.emoji import EMOJI

WORD = re.compile(rf"\w\w+|{EMOJI.pattern}")
SLOTS = 2**20
CHARACTERS = 20_000


def count_words(texts: Sequence[str]) -> sparse.csr_array:
    words = [WORD.findall(text[:CHARACTERS].lower()) for text in texts]
    rows = np.repeat(np.arange(len(texts)), list(map(len, words)))
    hashes = np.fromiter(map(crc32, map(str.encode, chain.from_iterable(words))), np.int64)
    adjacent = rows[:-1] == rows[1:]
    pairs = (hashes[:-1] * 1_000_003 + hashes[1:])[adjacent]
    places = np.r_[rows, rows[1:][adjacent]], np.r_[hashes, pairs] % SLOTS
    return sparse.csr_array((np.ones(len(places[0]), np.float32), places), shape=(len(texts), SLOTS))


def rarity_of(counts: sparse.csr_array) -> np.ndarray:
    """Each slot's inverse document frequency."""
    return (1 + np.log((1 + counts.shape[0]) / (1 + np.bincount(counts.indices, minlength=SLOTS)))).astype(np.float32)


def weigh_words(counts: sparse.csr_array, rarity: np.ndarray) -> sparse.csr_array:
    """Rows of length 1."""
    weights = counts.copy()
    weights.data = (1 + np.log(counts.data)) * rarity[counts.indices]
    weights.data /= np.repeat(np.sqrt(weights.power(2).sum(1)), np.diff(weights.indptr))
    return weights
