"""A published model that answers a question with a span of the text, or with no answer."""

from functools import cached_property
from typing import Any

from tokenizers import ByteLevelBPETokenizer

from likewise.encoders.word_scores import WordScorer

ANSWERER = "deepset/roberta-base-squad2"
QUESTION_TOKENS = 64


class Answerer(WordScorer):
    """A token's two logits are for an answer that starts there and for one that ends there."""

    last_layer = "qa_outputs"

    @cached_property
    def tokenizer(self) -> Any:
        return ByteLevelBPETokenizer(str(self.files.folder / "vocab.json"), str(self.files.folder / "merges.txt"))

    def frame(self, question: str) -> tuple[list[int], list[int]]:
        opening, closing = map(self.tokenizer.token_to_id, ("<s>", "</s>"))
        return [opening, *self.tokenizer.encode(question).ids[-QUESTION_TOKENS:], closing, closing], [closing]
