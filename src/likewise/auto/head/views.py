"""The kernels that the head chooses among. No one of them wins on every table."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from likewise.auto.head.space import Points
from likewise.blocks import blocks


@dataclass(frozen=True)
class View:
    kernel: Callable[[Points, Points], np.ndarray]
    trust: float  # its share of the weight before any example has been held out
    penalty: float = 0.1
    smoothed: bool = False  # if so, its name is one of the space's smoothed descriptions

    def scores(
        self, points: Points, landmarks: Points, weights: np.ndarray, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """Of some rows of the points, or of all."""
        scores = np.empty((len(points if rows is None else rows), weights.shape[1]), np.float32)
        for block in blocks(len(scores)):
            np.matmul(
                self.kernel(points[block if rows is None else rows[block]], landmarks), weights, out=scores[block]
            )
        return scores


def bell(a: np.ndarray, b: np.ndarray, sharpness: float) -> np.ndarray:
    kernel = a @ (sharpness * b).T
    kernel -= sharpness
    return np.exp(kernel, out=kernel)


def _words(a: Points, b: Points) -> np.ndarray:
    return (a.words @ b.words.T).toarray()


def _everything(a: Points, b: Points) -> np.ndarray:
    _, count, width = a.layers.shape
    kernel = a.layers.reshape(-1, count * width) @ b.layers.reshape(-1, count * width).T
    return np.exp(kernel / count - 1) + 0.3 * _words(a, b)


def _smoothed(name: str, sharpness: float, trust: float) -> View:
    return View(lambda a, b: bell(a.smoothed[name], b.smoothed[name], sharpness), trust, smoothed=True)


VIEWS = {
    "last": View(lambda a, b: bell(a.last, b.last, 2), trust=2),
    "inner": View(lambda a, b: bell(a.layers[:, 0], b.layers[:, 0], 1), trust=0.5),
    "everything": View(_everything, trust=3),
    "words": View(_words, trust=0.3, penalty=0.3),
    "topic": _smoothed("topic", 2, trust=1.5),
    "style": _smoothed("style", 1, trust=1.5),
    "tight": _smoothed("tight", 1, trust=1.5),
}
