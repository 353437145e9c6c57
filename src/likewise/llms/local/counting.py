"""A runner for --dry-run. It counts the tokens that a real one would compute, and makes up its answers."""

import random
from collections.abc import Sequence

import torch

from likewise.llms.local.trie import Trie
from likewise.llms.local.writer import AnyWriter
from likewise.llms.protocol import Usage


class CountingRunner:
    def __init__(self, usage: Usage, vocabulary: int, two_part: bool = False) -> None:
        self.usage, self.vocabulary, self.two_part, self.chance = usage, vocabulary, two_part, random.Random(0)

    def score(self, pairs: Sequence[tuple[list[int], list[int]]]) -> list[list[float]]:
        if self.two_part:  # its encoder reads both ways, so only whole prompts are shared
            passes = {(tuple(prompt), tuple(rest[:-1])) for prompt, rest in pairs}
            self.usage.prompt_tokens += sum(map(len, {prompt for prompt, _ in passes}))
            self.usage.prompt_tokens += sum(1 + len(known) for _, known in passes)
        else:
            self.usage.prompt_tokens += len(Trie([(prompt + rest)[:-1] for prompt, rest in pairs]))
        return [[-self.chance.expovariate(1) for _ in rest] for _, rest in pairs]

    def write(self, prompts: Sequence[list[int]], writers: Sequence[AnyWriter]) -> None:
        self.usage.prompt_tokens += sum(map(len, prompts)) if self.two_part else len(Trie(prompts))
        logits = torch.zeros(self.vocabulary)
        logits[-1] = 1
        for writer in writers:
            while not writer.done:
                self.usage.completion_tokens += len(writer.write(logits))
