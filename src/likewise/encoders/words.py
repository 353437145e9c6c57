"""A vector for every word of a text, in context, for marking entities."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from likewise import progress
from likewise.encoders.bert import PackedBert
from likewise.encoders.embedders import framing, read_tokenizer
from likewise.runtime.hardware import BLOCK_TOKENS, Hardware
from likewise.runtime.hub import ModelFiles
from likewise.runtime.lazy import LoadsLazily
from likewise.words import split_words

DEPTHS = (6, 9)  # the layers read; those above are not run
PIECE_TOKENS = 254
TEXTS_AT_ONCE = 512


class WordEncoder(LoadsLazily):
    def __init__(self, files: ModelFiles, hardware: Hardware) -> None:
        self.files, self.hardware = files, hardware

    @cached_property
    def bert(self) -> PackedBert:
        return PackedBert(self.files, self.hardware)

    @cached_property
    def tokenizer(self) -> Any:
        return read_tokenizer(self.files)

    def encode(self, texts: Sequence[str]) -> Iterator[np.ndarray]:
        """For each text, a row for each of its `split_words`. A text of any length is read whole, in pieces."""
        with progress.bar("Reading words", len(texts)) as advance:
            for start in range(0, len(texts), TEXTS_AT_ONCE):
                some = texts[start : start + TEXTS_AT_ONCE]
                encodings = self.tokenizer.encode_batch([f" {text}" for text in some], add_special_tokens=False)
                for text, encoding, states in zip(some, encodings, self._states(encodings), strict=True):
                    yield _pool(states, np.array(encoding.offsets).reshape(-1, 2) - 1, split_words(text))
                advance(len(some))

    @torch.inference_mode()
    def _states(self, encodings: list[Any]) -> list[np.ndarray]:
        before, after = framing(self.tokenizer)
        cuts = [np.array_split(e.ids, max(1, -(-len(e.ids) // PIECE_TOKENS))) for e in encodings]
        pieces = [before + piece.tolist() + after for some in cuts for piece in some]

        def read(batch: list[int]) -> torch.Tensor:
            layers = zip(range(1, DEPTHS[-1] + 1), self.bert.states([pieces[i] for i in batch]), strict=False)
            return torch.cat([x for depth, x in layers if depth in DEPTHS], dim=1).half().cpu()

        found: dict[int, np.ndarray] = {}
        for batch, states in self.hardware.in_batches(list(map(len, pieces)), 2 * BLOCK_TOKENS, read):
            for i, part in zip(batch, states.split([len(pieces[i]) for i in batch]), strict=True):
                found[i] = part[len(before) : len(part) - len(after)].numpy()
        in_order = (found[i] for i in range(len(pieces)))
        return [np.concatenate([next(in_order) for _ in some]) for some in cuts]


def _pool(states: np.ndarray, offsets: np.ndarray, words: list[tuple[int, int]]) -> np.ndarray:
    """The mean of the tokens that overlap each word."""
    starts, ends = np.array(words).reshape(-1, 2).T
    first, last = np.searchsorted(offsets[:, 1], starts, "right"), np.searchsorted(offsets[:, 0], ends)
    sums = torch.cat([torch.zeros(1, states.shape[1]), torch.from_numpy(states).float().cumsum(0)])
    return ((sums[last] - sums[first]) / torch.from_numpy(np.maximum(last - first, 1))[:, None]).half().numpy()
