"""What single words say of a label. With several labels a row, one word often decides one of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

TOKEN = re.compile(r"\w+|[?!]")
STEM, CHARACTERS = 5, 3000
SHRINKAGE = 1.5  # rows, toward a precision of zero
LEAST_PRECISION = 0.05


def _stems(text: str) -> list[str]:
    return [word[:STEM] for word in TOKEN.findall(text[:CHARACTERS].lower())]


def _cues(text: str) -> list[str]:
    stems = _stems(text)
    return stems + [f"{a} {b}" for a, b in zip(["^", *stems], stems, strict=False)]


def _hashed(texts: Sequence[str], **settings: Any) -> sparse.csr_array:
    from sklearn.feature_extraction.text import HashingVectorizer  # a second that most jobs need not spend

    hasher = HashingVectorizer(alternate_sign=False, norm=None, dtype=np.float32, **settings)
    return sparse.csr_array(hasher.transform(texts))


def count_cues(texts: Sequence[str]) -> sparse.csr_array:
    """Stems, and pairs of them."""
    return _hashed(texts, analyzer=_cues, binary=True)


def count_characters(texts: Sequence[str]) -> sparse.csr_array:
    return _hashed([text[:CHARACTERS] for text in texts], analyzer="char_wb", ngram_range=(3, 5))


def name_matches(cues: sparse.csr_array, names: Sequence[str]) -> np.ndarray:
    """Rows x labels: whether a row holds every word of the label's name."""
    stems = _hashed([name.replace("_", " ") for name in names], analyzer=_stems, binary=True)
    return (cues @ stems.T).toarray() >= np.maximum(stems.sum(1), 1)


@dataclass(frozen=True)
class Precisions:
    """For each cue, how many labelled rows hold it, and how many of those have each label."""

    rows: np.ndarray
    hits: sparse.csr_array

    @classmethod
    def fit(cls, cues: sparse.csr_array, targets: np.ndarray) -> "Precisions":
        rows, hits = cues.sum(0), (cues.T @ sparse.csr_array(targets * (targets > 0.5))).tocoo()
        hits.data *= hits.data >= LEAST_PRECISION * rows[hits.row]
        hits.eliminate_zeros()
        return cls(rows, hits.tocsr())

    def best(self, cues: sparse.csr_array, own: np.ndarray | None = None) -> np.ndarray:
        """Rows x labels: the precision of the row's best cue. `own` are targets of these rows to leave out."""
        row_of, pairs = np.repeat(np.arange(cues.shape[0]), np.diff(cues.indptr)), self.hits[cues.indices].tocoo()
        rows, hits, holders = row_of[pairs.row], pairs.data, self.rows[cues.indices[pairs.row]]
        if own is not None:
            hits, holders = hits - (own * (own > 0.5))[rows, pairs.col], holders - 1
        best = np.zeros((cues.shape[0], self.hits.shape[1]), np.float32)
        np.maximum.at(best, (rows, pairs.col), (hits / (holders + SHRINKAGE)).astype(np.float32))
        return best
