"""Choose one sequence's tokens, step by step. Every way of running a local model decodes through this."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


class Writer:
    """Free text, greedy or sampled, until `finished` says so or the tokens run out."""

    def __init__(
        self, max_tokens: int, finished: Callable[[list[int]], bool], temperature: float = 0.0, seed: int = 0
    ) -> None:
        self.max_tokens, self.finished, self.temperature = max_tokens, finished, temperature
        self.random = torch.Generator().manual_seed(seed)
        self.tokens: list[int] = []
        self.logprobs: list[float] = []
        self.entropies: list[float] = []
        self.done = self.cut_off = False

    def write(self, logits: Tensor) -> list[int]:
        """Take the model's logits; return the tokens that it must read next."""
        logprobs = logits.float().log_softmax(-1).cpu()
        if self.temperature:
            token = int(torch.multinomial((logprobs / self.temperature).softmax(-1), 1, generator=self.random))
        else:
            token = int(logprobs.argmax())
        self.tokens.append(token)
        self.logprobs.append(float(logprobs[token]))
        self.entropies.append(float(torch.special.entr(logprobs.exp()).sum()))
        ended = self.finished(self.tokens)
        self.cut_off = not ended and len(self.tokens) >= self.max_tokens
        self.done = ended or self.cut_off
        return [token]


class FormWriter:
    """Fill in a form greedily: after each lead comes one of the options, and nothing else can be written.

    Options must differ and none may begin another. Tokens that leave no choice cost no step of their own.
    """

    def __init__(self, leads: Sequence[list[int]], options: Sequence[list[int]]) -> None:
        """The prompt ends with the first blank's lead, so `leads` has those of the later ones."""
        self.leads, self.options = leads, options
        self.max_tokens = sum(map(len, leads)) + (len(leads) + 1) * max(map(len, options))
        self.chosen: list[int] = []
        self.done = False
        self._open, self._depth = list(range(len(options))), 0

    def write(self, logits: Tensor) -> list[int]:
        written: list[int] = []
        while len(self._open) > 1:
            allowed = sorted({self.options[i][self._depth] for i in self._open})
            if len(allowed) > 1 and written:
                return written
            token = allowed[int(logits[allowed].argmax())]
            self._open = [i for i in self._open if self.options[i][self._depth] == token]
            self._depth += 1
            written.append(token)
        written += self.options[self._open[0]][self._depth :]
        self.chosen.append(self._open[0])
        self._open, self._depth = list(range(len(self.options))), 0
        self.done = len(self.chosen) > len(self.leads)
        return written if self.done else written + self.leads[len(self.chosen) - 1]


AnyWriter = Writer | FormWriter
