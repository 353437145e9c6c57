"""Stand-ins for the vectors of easy rows, by kernel ridge regression from their bags of tokens.

The head's graph needs the easy rows too. Without them, Banking77 loses up to 1.7 points.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from likewise.auto.head.space import ROWS_FOR_DIRECTIONS, principal_directions
from likewise.auto.head.views import bell
from likewise.blocks import blocks
from likewise.encoders.bags import Bags
from likewise.encoders.encoder import Encoded, narrowed, unit, widened

MOST_LANDMARKS = 7000
SHARPNESS, PENALTY = 1.5, 0.05  # tuned for the cosine to the real vectors


@dataclass(frozen=True)
class Imputer:
    """Encodes a whole sample at once: the other texts really, and the `easy` ones from those."""

    bags: Bags
    easy: Set[str]

    def encode(self, texts: Sequence[str]) -> Encoded:
        is_easy = np.array([text in self.easy for text in texts])
        easy, real = np.flatnonzero(is_easy), np.flatnonzero(~is_easy)
        encoded, (bags, cut) = self.bags.encoder.encode([texts[row] for row in real.tolist()]), self.bags(texts)
        layers, bags = np.empty((len(texts), *encoded.layers.shape[1:]), np.float16), unit(bags - bags.mean(0))
        layers[real] = encoded.layers
        landmarks = bags[real[:MOST_LANDMARKS]]
        targets = widened(encoded.layers[:MOST_LANDMARKS]).reshape(len(landmarks), -1)
        targets -= (mean := targets.mean(0))
        directions = principal_directions(targets[:: -(-len(targets) // ROWS_FOR_DIRECTIONS)])
        kernel = bell(landmarks, landmarks, SHARPNESS)
        kernel[np.diag_indices_from(kernel)] += PENALTY
        weights = cho_solve(
            cho_factor(kernel.T, overwrite_a=True, check_finite=False), targets @ directions, False, False
        )
        for rows in (easy[block] for block in blocks(len(easy))):
            guessed = bell(bags[rows], landmarks, SHARPNESS) @ weights @ directions.T + mean
            layers[rows] = narrowed(unit(guessed.reshape(len(rows), *layers.shape[1:])))
        return Encoded(layers, cut)
