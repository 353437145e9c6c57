"""Stand-ins for --dry-run. They count what a job would send or compute, and make up answers that are never kept."""

import json
import random
from collections.abc import Sequence

import torch

from likewise.llms.local.trie import Trie
from likewise.llms.local.writer import AnyWriter
from likewise.llms.protocol import Usage
from likewise.llms.served.budget import CHAT_OVERHEAD, estimate_tokens
from likewise.llms.served.client import ATTEMPTS, Reply, Request, Server


class SilentServer(Server):
    def connect(self) -> None:
        self.gives_logprobs = True

    def send(self, request: Request, attempts: int = ATTEMPTS) -> Reply:
        text = " word" * (request.max_tokens // 2)
        if request.schema:
            row, chance = request.schema["properties"]["rows"]["items"]["properties"], random.Random(request.prompt)
            labels = row["label"].get("enum", [""])
            sure = {"sure": "high"} if "sure" in row else {}
            text = json.dumps({"rows": [{"id": i, "label": chance.choice(labels), **sure} for i in row["id"]["enum"]]})
        with self._lock:
            self.usage.requests += 1
            self.usage.prompt_tokens += estimate_tokens(request.prompt) + CHAT_OVERHEAD
            self.usage.completion_tokens += estimate_tokens(text)
        return Reply(text)


class CountingRunner:
    def __init__(self, usage: Usage, vocabulary: int) -> None:
        self.usage, self.vocabulary, self.chance = usage, vocabulary, random.Random(0)

    def score(self, pairs: Sequence[tuple[list[int], list[int]]]) -> list[list[float]]:
        self.usage.prompt_tokens += len(Trie([(prompt + rest)[:-1] for prompt, rest in pairs]))
        return [[-self.chance.expovariate(1) for _ in rest] for _, rest in pairs]

    def write(self, prompts: Sequence[list[int]], writers: Sequence[AnyWriter]) -> None:
        self.usage.prompt_tokens += len(Trie(prompts))
        logits = torch.zeros(self.vocabulary)
        logits[-1] = 1
        for writer in writers:
            while not writer.done:
                self.usage.completion_tokens += len(writer.write(logits))
