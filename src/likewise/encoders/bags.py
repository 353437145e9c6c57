"""A text as the weighted mean of its tokens' vectors. None of the encoder's layers is run."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from likewise.blocks import blocks
from likewise.encoders.encoder import Encoder, unit


@dataclass(frozen=True)
class Bags:
    encoder: Encoder
    rarity: np.ndarray  # each token's weight: the root of its inverse document frequency

    @classmethod
    def fit(cls, encoder: Encoder, texts: Sequence[str]) -> "Bags":
        seen = sum((encoder.count_tokens(texts[rows])[0] > 0).sum(0) for rows in blocks(len(texts)))
        return cls(encoder, np.sqrt(1 + np.log((1 + len(texts)) / (1 + seen))).astype(np.float32))

    def __call__(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Vectors of length 1, or 0 for a text with no token; and which texts were cut."""
        parts = [
            (unit((counts * self.rarity).tocsr() @ self.encoder.token_vectors), cut)
            for counts, cut in (self.encoder.count_tokens(texts[rows]) for rows in blocks(len(texts)))
        ]
        vectors, cut = map(np.concatenate, zip(*parts, strict=True))
        return vectors, cut
