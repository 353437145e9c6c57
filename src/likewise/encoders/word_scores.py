"""Published models whose last layer scores each token, read word by word and through the cache."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from safetensors import safe_open

from likewise import progress
from likewise.encoders.bert import PackedBert
from likewise.runtime.cache import VECTOR, Cache, key_of
from likewise.runtime.hardware import BLOCK_TOKENS, Hardware
from likewise.runtime.hub import ModelFiles
from likewise.runtime.lazy import LoadsLazily
from likewise.words import PASSAGE_WORDS, split_passages, split_words

PASSAGE_TOKENS = 4 * PASSAGE_WORDS
PASSAGES_AT_ONCE = 512  # between saves to the cache
RECIPE = 1  # part of every cache key: raise it when a passage's scores change

Request = tuple[str, str]  # a question, perhaps empty, and a passage


class WordScorer(LoadsLazily, ABC):
    last_layer: ClassVar[str]  # its name among the weights

    def __init__(self, files: ModelFiles, hardware: Hardware, cache: Cache) -> None:
        self.files, self.hardware, self.cache = files, hardware, cache

    @property
    @abstractmethod
    def tokenizer(self) -> Any: ...

    @abstractmethod
    def frame(self, question: str) -> tuple[list[int], list[int]]:
        """The tokens that go before and after a passage."""

    @cached_property
    def bert(self) -> PackedBert:
        return PackedBert(self.files, self.hardware)

    @cached_property
    def weights(self) -> list[torch.Tensor]:
        with safe_open(self.files.folder / "model.safetensors", "pt") as stored:
            parts = (stored.get_tensor(f"{self.last_layer}.{part}") for part in ("weight", "bias"))
            return [part.to(self.hardware.device, torch.float32) for part in parts]

    def scores(self, texts: Sequence[str], questions: Sequence[str] = ("",)) -> list[list[np.ndarray]]:
        """For each passage of each text: questions x (1 + words) x 2 x logits.

        A word has the logits of its first token and of its last. Before the words comes the model's opening token.
        """
        recipe = (RECIPE, self.files.revision, str(self.hardware.dtype))
        passages = [split_passages(text) for text in texts]
        keys = {(ask, one): key_of(*recipe, ask, one) for some in passages for one in some for ask in questions}
        found = dict(self.cache.through(VECTOR, {key: request for request, key in keys.items()}, self._records))

        def read(passage: str) -> np.ndarray:
            records = b"".join(found[keys[question, passage]] for question in questions)
            shape = (len(questions), 1 + len(split_words(passage)), 2, -1)
            return np.frombuffer(records, np.float16).reshape(shape).astype(np.float32)

        return [list(map(read, some)) for some in passages]

    def _records(self, requests: list[Request]) -> Iterator[tuple[list[int], list[bytes]]]:
        with progress.bar("Finding entities", len(requests)) as advance:
            for start in range(0, len(requests), PASSAGES_AT_ONCE):
                found = self._compute(requests[start : start + PASSAGES_AT_ONCE], advance)
                yield [start + place for place in found], list(found.values())

    @torch.inference_mode()
    def _compute(self, requests: list[Request], advance: Any) -> dict[int, bytes]:
        tokens, places = zip(*(self._tokenize(*request) for request in requests), strict=True)

        def read(batch: list[int]) -> torch.Tensor:
            *_, states = self.bert.states([tokens[i] for i in batch])
            return torch.nn.functional.linear(states.float(), *self.weights).half().cpu()

        found = {}
        for batch, logits in self.hardware.in_batches(list(map(len, tokens)), BLOCK_TOKENS, read):
            for i, part in zip(batch, logits.split([len(tokens[i]) for i in batch]), strict=True):
                found[i] = part.numpy()[places[i]].tobytes()
            advance(len(batch))
        return found

    def _tokenize(self, question: str, passage: str) -> tuple[list[int], np.ndarray]:
        """The tokens, and the places among them of each word's first and last."""
        before, after = self.frame(question)
        encoding = self.tokenizer.encode(f" {passage}", add_special_tokens=False)
        ids, offsets = np.array(encoding.ids, int), np.array(encoding.offsets).reshape(-1, 2) - 1
        starts, ends = np.array(split_words(passage)).T
        if len(ids) > PASSAGE_TOKENS:  # as with hashes or emoji: each word keeps its opening tokens
            word = np.searchsorted(ends, offsets[:, 1]).clip(max=len(ends) - 1)
            kept = np.arange(len(ids)) - np.searchsorted(word, word) < PASSAGE_TOKENS // len(ends)
            ids, offsets = ids[kept], offsets[kept]
        first, last = np.searchsorted(offsets[:, 1], starts, "right"), np.searchsorted(offsets[:, 0], ends) - 1
        places = len(before) + np.c_[first, np.maximum(first, last)]
        return before + ids.tolist() + after, np.r_[[[0, 0]], places]
