"""Pairs of texts to vectors: how the two sentence vectors differ, and what an inference model makes of the pair."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import regex
import torch

from likewise import progress
from likewise.encoders.encoder import Encoded, Encoder, unit
from likewise.runtime.cache import VECTOR, key_of
from likewise.runtime.hardware import BLOCK_TOKENS
from likewise.runtime.hub import ModelFiles
from likewise.runtime.lazy import LoadsLazily
from likewise.runtime.loading import load_model, load_tokenizer

MAX_TOKENS = 384
PREMISE_CHARACTERS = 1000
SENTENCE_END = re.compile(r"(?<=[.!?;؟।])\s+|(?<=[。！？；])\s*|\n+")
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"


class PairEncoder(LoadsLazily):
    def __init__(self, files: ModelFiles, encoder: Encoder) -> None:
        self.files, self.encoder = files, encoder
        names = files.json("config.json")["id2label"]
        self.relations = [names[str(i)].casefold() for i in range(len(names))]

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        return load_tokenizer(self.files), load_model(self.files, "SequenceClassification", self.encoder.hardware)

    def encode(self, pairs: Sequence[tuple[str, str]]) -> Encoded:
        first, second = np.split(self.encoder.encode([*(a for a, _ in pairs), *(b for _, b in pairs)]).vectors, 2)
        _, states, cut = self.judge(pairs)
        # The last place holds the cosine, which scaling to length 1 would otherwise erase.
        cosines = np.einsum("ij,ij->i", first, second)[:, None]
        parts = [np.hstack([np.abs(first - second), 2 * cosines]), first * second, states]
        width = max(part.shape[1] for part in parts)
        layers = np.stack([np.pad(unit(part), ((0, 0), (0, width - part.shape[1]))) for part in parts], axis=1)
        return Encoded(layers.astype(np.float16), cut)

    def judge(self, pairs: Sequence[tuple[str, str]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The logits of `relations`, the state that they are read from, and whether the pair was cut."""
        keys = [key_of("pair", self.files.revision, str(self.encoder.hardware.dtype), pair) for pair in pairs]
        found = dict(self.encoder.cache.through(VECTOR, dict(zip(keys, pairs, strict=True)), self._records))
        records = np.stack([np.frombuffer(found[key], np.float16) for key in keys]).astype(np.float32)
        cut, logits, states = np.hsplit(records, [1, 1 + len(self.relations)])
        return logits, states, cut[:, 0] > 0

    def _records(self, pairs: list[tuple[str, str]]) -> Iterator[tuple[list[int], list[bytes]]]:
        shown = [(self._relevant(*pair), pair[1]) for pair in pairs]
        with progress.bar("Reading pairs", len(pairs)) as advance:
            for batch, records in self.encoder.hardware.in_batches(
                [(len(a) + len(b)) // 4 + 3 for a, b in shown],
                2 * BLOCK_TOKENS,
                lambda some: self._run([shown[i] for i in some], [shown[i] != pairs[i] for i in some]),
            ):
                yield batch, [record.tobytes() for record in records]
                advance(len(batch))

    @torch.inference_mode()
    def _run(self, pairs: list[tuple[str, str]], shortened: list[bool]) -> np.ndarray:
        tokenizer, model = self._loaded
        sides = [[text[: 16 * MAX_TOKENS] for text in side] for side in zip(*pairs, strict=True)]
        tokens = tokenizer(*sides, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt")
        output = model(**tokens.to(self.encoder.hardware.device), output_hidden_states=True)
        cut = (tokens.attention_mask.sum(1) == MAX_TOKENS).cpu() | torch.tensor(shortened)
        read = torch.cat([output.logits, output.hidden_states[-1][:, 0]], dim=1).cpu()
        return torch.cat([cut[:, None], read], dim=1).half().numpy()

    def _relevant(self, premise: str, hypothesis: str) -> str:
        """A long premise is reduced to its sentences most like the hypothesis, in their own order."""
        if len(premise) <= PREMISE_CHARACTERS:
            return premise
        sentences = [sentence for sentence in SENTENCE_END.split(premise) if sentence.strip()]
        wanted = _stems(hypothesis)
        shared = [wanted & _stems(sentence) for sentence in sentences]
        rarity = {
            stem: np.log((1 + len(shared)) / sum(stem in some for some in shared)) for stem in set().union(*shared)
        }
        worth = [
            sum(rarity[stem] for stem in sorted(some)) / (100 + len(s)) ** 0.3
            for some, s in zip(shared, sentences, strict=True)
        ]
        kept, room = list[int](), PREMISE_CHARACTERS
        for i in np.argsort(np.negative(worth), kind="stable"):
            if len(sentences[i]) <= room or not kept:
                kept.append(i)
                room -= len(sentences[i])
        return " ".join(sentences[i] for i in sorted(kept))


def _stems(text: str) -> set[str]:
    """The starts of words, and in scripts that leave no space between words, pairs of characters."""
    words = regex.findall(rf"[^\W{UNSPACED}]+", text.casefold())
    return {word[:5] for word in words} | set(regex.findall(f"[{UNSPACED}]{{2}}", text, overlapped=True))
