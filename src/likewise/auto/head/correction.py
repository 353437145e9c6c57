"""Where the start is wrong about an example's word, it is put right on words like that one."""

from dataclasses import dataclass

import numpy as np
import torch

from likewise.encoders.encoder import unit, widened

MOST_WORDS = 4000
RIDGE = 0.3  # with the kernel's power, tuned on five sets' tuning rows at 5 to 50 examples
NOISE = 0.03  # a smaller shift is none: over all of a row's words, such shifts would eat its confidence
BLOCK_WORDS = 2048


@dataclass(frozen=True)
class Correction:
    """Kernel ridge regression on the start's errors. Far from every example it is zero, so a few do no harm."""

    centre: np.ndarray
    scale: np.ndarray
    words: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, errors: np.ndarray) -> "Correction":
        features, errors = widened(features[:MOST_WORDS]), errors[:MOST_WORDS]
        centre, scale = features.mean(0), features.std(0) + 0.05 * features.std() + 1e-6
        words = unit((features - centre) / scale)
        factor = torch.linalg.cholesky(_kernel(words, words) + RIDGE * torch.eye(len(words)))
        return cls(centre, scale, words, torch.cholesky_solve(torch.from_numpy(errors).float(), factor).numpy())

    def __call__(self, features: np.ndarray) -> np.ndarray:
        blocks = np.split(unit((widened(features) - self.centre) / self.scale), range(0, len(features), BLOCK_WORDS))
        shifts = np.concatenate([_kernel(block, self.words).numpy() @ self.weights for block in blocks])
        return shifts - shifts.clip(-NOISE, NOISE)


def _kernel(some: np.ndarray, others: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(some @ others.T).square_()
