"""Token sequences merged where they begin alike."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import numpy as np
from torch import Tensor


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

    def branches(self) -> Iterable[tuple[int, int]]:
        """Ranges of nodes, in order, within which no sequence parts from the others or ends."""
        starts = {0, *self.ends.tolist(), *(int(path[-1]) + 1 for path in self.paths)}
        return pairwise(sorted(starts.union((np.flatnonzero(np.diff(self.ends)) + 1).tolist())))

    def sees(self, nodes: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """For each node and key, whether the key is the node or one of its ancestors."""
        return (keys <= nodes[:, None]) & (nodes[:, None] < self.ends[keys])


def score_pairs(
    pairs: Sequence[tuple[list[int], list[int]]],
    read: Callable[[Trie, np.ndarray], Iterable[tuple[np.ndarray, Tensor]]],
) -> list[list[float]]:
    """The log-probability of each continuation's tokens. `read` yields runs of the wanted nodes, with their logits."""
    trie = Trie([(prompt + continuation)[:-1] for prompt, continuation in pairs])
    nodes = np.concatenate([path[len(prompt) - 1 :] for path, (prompt, _) in zip(trie.paths, pairs, strict=True)])
    targets = np.concatenate([continuation for _, continuation in pairs])
    scores = np.zeros(len(nodes))
    for wanted, logits in read(trie, nodes):
        asked = np.flatnonzero((wanted[0] <= nodes) & (nodes <= wanted[-1]))
        logprobs = logits.float().log_softmax(-1)
        scores[asked] = logprobs[np.searchsorted(wanted, nodes[asked]), targets[asked]].cpu().numpy()
    ends = np.cumsum([len(continuation) for _, continuation in pairs])
    return [part.tolist() for part in np.split(scores, ends[:-1])]
