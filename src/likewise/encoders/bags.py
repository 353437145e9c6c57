"""A text as the weighted mean of its tokens' vectors. None of the encoder's layers is run."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from likewise.encoders.encoder import Encoder, unit

TEXTS_AT_ONCE = 4096


@dataclass(frozen=True)
class Bags:
    encoder: Encoder
    rarity: np.ndarray  # each token's weight: the root of its inverse document frequency

    @classmethod
    def fit(cls, encoder: Encoder, texts: Sequence[str]) -> "Bags":
        seen = sum((encoder.count_tokens(some)[0] > 0).sum(0) for some in _parts(texts))
        return cls(encoder, np.sqrt(1 + np.log((1 + len(texts)) / (1 + seen))).astype(np.float32))

    def __call__(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Vectors of length 1, or 0 for a text with no token; and which texts were cut."""
        parts = [
            (unit((counts * self.rarity).tocsr() @ self.encoder.token_vectors), cut)
            for counts, cut in map(self.encoder.count_tokens, _parts(texts))
        ]
        vectors, cut = map(np.concatenate, zip(*parts, strict=True))
        return vectors, cut


def _parts(texts: Sequence[str]) -> list[Sequence[str]]:
    return [texts[start : start + TEXTS_AT_ONCE] for start in range(0, len(texts), TEXTS_AT_ONCE)]
