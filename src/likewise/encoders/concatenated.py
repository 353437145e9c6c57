"""Two encoders as one. Trained on other data in other ways, they make different mistakes."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from likewise.encoders.embedders import CALIBRATION
from likewise.encoders.encoder import Encoded, Encoder, narrowed, unit, widened

ROWS_AT_ONCE = 4096


class ConcatenatedEncoder:
    def __init__(self, first: Encoder, second: Encoder) -> None:
        self.first, self.second = first, second

    @cached_property
    def _centre(self) -> np.ndarray:
        """E5 puts all texts close together. Seen from their middle, they spread as widely as the first encoder's."""
        return widened(self.second.encode(CALIBRATION).layers).mean(0)

    def encode(self, texts: Sequence[str]) -> Encoded:
        """Each layer holds both encoders' vectors, end to end."""
        first, second = self.first.encode(texts), self.second.encode(texts)
        parts = []
        for start in range(0, len(texts), ROWS_AT_ONCE):
            own, more = (widened(one.layers[start : start + ROWS_AT_ONCE]) for one in (first, second))
            parts.append(narrowed(unit(np.dstack([own, unit(more - self._centre)[:, -own.shape[1] :]]))))
        return Encoded(np.concatenate(parts), first.cut)
