"""A published model that marks people, organisations and places."""

from collections.abc import Sequence

from likewise import progress
from likewise.models.hardware import Hardware
from likewise.models.hub import ModelFiles
from likewise.models.loading import load_model, load_tokenizer, loading

TAGS = {
    "PER": ("person", "people", "per"),
    "ORG": ("organization", "organisation", "org"),
    "LOC": ("location", "place", "loc"),
}


def tag_of(name: str) -> str | None:
    return next((tag for tag, names in TAGS.items() if name.casefold() in names), None)


def recognise(files: ModelFiles, hardware: Hardware, texts: Sequence[str]) -> list[list[tuple[int, int, str, float]]]:
    """For each text: start, end, tag and probability."""
    from transformers import pipeline

    tokenizer, model = load_tokenizer(files), load_model(files, "TokenClassification", hardware)
    tokenizer.model_max_length = model.config.max_position_embeddings
    with loading(files):
        mark = pipeline(
            "ner", model, tokenizer=tokenizer, aggregation_strategy="first", stride=32, device=hardware.device
        )
    found = []
    with progress.bar("Marking entities", len(texts)) as advance:
        for text in texts:
            found.append([(e["start"], e["end"], e["entity_group"], float(e["score"])) for e in mark(text)])
            advance(1)
    return found
