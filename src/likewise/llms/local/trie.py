"""Token sequences merged where they begin alike."""

from collections.abc import Sequence

import numpy as np


def shared_length(a: Sequence[int], b: Sequence[int]) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


class Trie:
    """Nodes are numbered depth first, so node j's subtree is the range from j up to `ends[j]`."""

    def __init__(self, sequences: Sequence[list[int]]) -> None:
        tokens: list[int] = []
        positions: list[int] = []
        path = np.zeros(0, np.int64)
        previous: list[int] = []
        self.paths = [path] * len(sequences)  # each sequence's nodes
        for i in sorted(range(len(sequences)), key=sequences.__getitem__):
            sequence = sequences[i]
            shared = shared_length(previous, sequence)
            path = np.concatenate([path[:shared], len(tokens) + np.arange(len(sequence) - shared)])
            tokens += sequence[shared:]
            positions += range(shared, len(sequence))
            self.paths[i], previous = path, sequence
        self.tokens, self.positions = np.array(tokens), np.array(positions)
        self.ends = np.zeros(len(tokens), np.int64)
        for path in self.paths:
            self.ends[path] = np.maximum(self.ends[path], path[-1] + 1)

    def __len__(self) -> int:
        return len(self.tokens)

    def sees(self, nodes: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """For each node and key, whether the key is the node or one of its ancestors."""
        return (keys <= nodes[:, None]) & (nodes[:, None] < self.ends[keys])
