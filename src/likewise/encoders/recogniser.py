"""A published model that marks people, organisations and places."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from likewise import progress
from likewise.runtime.hardware import BLOCK_TOKENS, Hardware
from likewise.runtime.hub import ModelFiles
from likewise.runtime.lazy import LoadsLazily
from likewise.runtime.loading import load_model, load_tokenizer, loading

TAGS = {
    "PER": ("person", "people", "per"),
    "ORG": ("organization", "organisation", "org"),
    "LOC": ("location", "place", "loc"),
}


def tag_of(name: str) -> str | None:
    return next((tag for tag, names in TAGS.items() if name.casefold() in names), None)


class EntityFinder(LoadsLazily):
    def __init__(self, files: ModelFiles, hardware: Hardware) -> None:
        self.files, self.hardware = files, hardware

    @cached_property
    def _mark(self) -> Any:
        from transformers import pipeline

        tokenizer, model = load_tokenizer(self.files), load_model(self.files, "TokenClassification", self.hardware)
        tokenizer.model_max_length = model.config.max_position_embeddings
        with loading(self.files):
            settings = {"aggregation_strategy": "first", "stride": 32, "device": self.hardware.device}
            return pipeline("ner", model, tokenizer=tokenizer, **settings)

    def find(self, texts: Sequence[str]) -> list[list[tuple[int, int, str, float]]]:
        """For each text: start, end, tag and probability."""

        def mark(batch: list[int]) -> Any:
            return self._mark([texts[i] for i in batch], batch_size=len(batch))

        found: list[list[tuple[int, int, str, float]]] = [[] for _ in texts]
        with progress.bar("Marking entities", len(texts)) as advance:
            for batch, marks in self.hardware.in_batches([len(text) // 4 + 3 for text in texts], BLOCK_TOKENS, mark):
                for i, some in zip(batch, marks, strict=True):
                    found[i] = [(e["start"], e["end"], e["entity_group"], float(e["score"])) for e in some]
                advance(len(batch))
        return found
