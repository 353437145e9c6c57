"""Run a causal model over a trie of prompts through its own cache, which is copied wherever prompts part.

This suits any model, recurrent and hybrid ones included. As in packing, every shared token is computed once, but
each branch takes a forward pass of its own.
"""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from likewise.llms.local.plain import Pair
from likewise.llms.local.trie import Trie, score_pairs
from likewise.llms.local.writer import AnyWriter
from likewise.llms.protocol import Usage
from likewise.runtime.hardware import Hardware

CACHE_NAMES = ("cache", "past_key_values", "cache_params")  # by architecture and release of transformers

State = dict[str, Any]  # the model's cache, under the name that it gives and takes it by


class ForkingRunner:
    def __init__(self, model: Any, hardware: Hardware, usage: Usage) -> None:
        self.model, self.hardware, self.usage = model, hardware, usage

    def score(self, pairs: Sequence[Pair]) -> list[list[float]]:
        """The log-probability of each continuation's tokens."""
        return score_pairs(pairs, lambda trie, wanted: (found[:2] for found in self._read(trie, wanted)))

    def write(self, prompts: Sequence[list[int]], writers: Sequence[AnyWriter]) -> None:
        trie = Trie(prompts)
        last = np.array([path[-1] for path in trie.paths])
        for nodes, first_logits, shared in self._read(trie, last):
            for i in np.flatnonzero(last == nodes[-1]).tolist():
                logits, state = first_logits, copy.deepcopy(shared)
                while not writers[i].done:
                    tokens = writers[i].write(logits[-1])
                    self.usage.completion_tokens += len(tokens)
                    if not writers[i].done:
                        logits, state = self._forward(tokens, state, 1)

    def _read(self, trie: Trie, wanted: np.ndarray) -> Iterator[tuple[np.ndarray, Tensor, State]]:
        """Run the trie branch by branch; yield each one's wanted nodes, their logits, and the state at its end."""
        self.usage.prompt_tokens += len(trie)
        wanted, forks = np.unique(wanted), list[tuple[int, State]]()  # each fork's end, and its state
        forks.append((len(trie), {}))
        for start, end in trie.branches():
            fork_end, state = forks[-1]
            state = forks.pop()[1] if trie.ends[start] == fork_end else copy.deepcopy(state)
            here = wanted[(start <= wanted) & (wanted < end)]
            logits, state = self._forward(trie.tokens[start:end].tolist(), state, end - here[0] if len(here) else 1)
            if len(here):
                yield here, logits[here - end], state
            if trie.ends[start] > end:
                forks.append((trie.ends[start], state))

    def _forward(self, tokens: list[int], state: State, kept: int) -> tuple[Tensor, State]:
        """The logits of at least the last `kept` tokens. The given state is used up."""
        ids = torch.tensor([tokens], device=self.hardware.device)
        output = self.model(input_ids=ids, use_cache=True, logits_to_keep=int(kept), **state)
        name = next((name for name in output if name in CACHE_NAMES), None)
        if name is None:
            raise NotImplementedError("the model gives no cache")
        return output.logits[0], {name: output[name]}
