"""The zero-shot reader: an inference model that judges whether a text supports a statement about it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from tokenizers import Tokenizer

from likewise import progress
from likewise.encoders.deberta import PackedDeberta
from likewise.encoders.embedders import CALIBRATION, framing, read_tokenizer
from likewise.encoders.encoder import MAX_CHARACTERS, EncoderUsage, widened
from likewise.runtime.cache import VECTOR, Cache, key_of, key_of_text
from likewise.runtime.clock import work_clock
from likewise.runtime.hardware import BLOCK_TOKENS, Hardware
from likewise.runtime.hub import ModelFiles
from likewise.runtime.lazy import LoadsLazily
from likewise.runtime.loading import unreadable

READER = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
MULTILINGUAL_READER = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
FIRST_TOKENS, LAST_TOKENS = 96, 32  # of a longer text, which is read once for every statement
STATEMENT_TOKENS = 64
READER_WEIGHTS = 85e6  # that each token is multiplied by, in either reader
PAIRS_AT_ONCE = 512  # between saves to the cache; on a GPU, more
INT8_COSINE = 0.99  # a reader whose int8 states lie further from its own is run without
RECIPE = 1  # part of every cache key: raise it when a reading changes


@dataclass(frozen=True)
class Readings:
    scores: np.ndarray  # texts x statements: the log-odds that the statement holds
    states: np.ndarray  # texts x statements x width: what the scores are read from
    cut: np.ndarray


class Reader(LoadsLazily):
    def __init__(self, files: ModelFiles, hardware: Hardware, cache: Cache) -> None:
        self.name, self.files, self.hardware, self.cache = files.name, files, hardware, cache
        self.usage = EncoderUsage()

    @cached_property
    def _loaded(self) -> tuple[Tokenizer, PackedDeberta]:
        try:
            tokenizer = read_tokenizer(self.files)
            return tokenizer, self._in_int8(tokenizer) or PackedDeberta(self.files, self.hardware)
        except Exception as error:  # safetensors and tokenizers raise bare exceptions
            raise unreadable(self.files, error) from error

    def _in_int8(self, tokenizer: Tokenizer) -> PackedDeberta | None:
        if not self.hardware.weight_bits:
            return None
        model = PackedDeberta(self.files, self.hardware, int8=True)
        statements = ["This text is positive.", "This text is a question."]
        pairs = [tokenizer.encode(text, statement).ids for text in CALIBRATION for statement in statements]
        try:
            exact, rough = (model(pairs)[1] for _ in range(2))
        except (RuntimeError, AttributeError):  # not every build of torch has oneDNN's int8 operators
            return None
        return model if torch.cosine_similarity(exact, rough).mean() > INT8_COSINE else None

    def read(self, texts: Sequence[str], statements: Sequence[str]) -> Readings:
        """Each text against each statement on its own, so that the order of the statements cannot matter."""
        model = RECIPE, self.files.revision, str(self.hardware.dtype), self.hardware.weight_bits
        recipes = {statement: key_of("reading", *model, statement) for statement in statements}
        pairs = [(text, statement) for text in texts for statement in statements]
        keys = [key_of_text(recipes[statement], text) for text, statement in pairs]
        found = dict(self.cache.through(VECTOR, dict(zip(keys, pairs, strict=True)), self._records, self.usage))
        records = widened(np.stack([np.frombuffer(found[key], np.float16) for key in keys]))
        records = records.reshape(len(texts), len(statements), -1)
        return Readings(records[..., 1], records[..., 2:], records[:, 0, 0] > 0)

    def _records(self, pairs: list[tuple[str, str]]) -> Iterator[tuple[list[int], list[bytes]]]:
        """A record is "cut", the score, then the state."""
        order = sorted(range(len(pairs)), key=lambda place: len(pairs[place][0]), reverse=True)
        step = PAIRS_AT_ONCE * int(np.clip(self.hardware.scale, 1, 16))
        unread = Counter(text for text, _ in pairs)  # statements, of each text
        with progress.bar("Reading rows", len(unread)) as advance:
            for places in (order[start : start + step] for start in range(0, len(order), step)):
                start, (tokens, cut) = work_clock(), self._tokenize([pairs[place] for place in places])
                records: dict[int, np.ndarray] = {}
                for batch, read in self._batches(tokens):
                    records.update(zip(batch, read, strict=True))
                    texts = Counter(pairs[places[i]][0] for i in batch)
                    unread.subtract(texts)
                    advance(sum(not unread[text] for text in texts))
                self.usage.texts += len(places)
                self.usage.tokens += sum(map(len, tokens))
                self.usage.seconds += work_clock() - start
                yield places, [np.float16(was_cut).tobytes() + records[i].tobytes() for i, was_cut in enumerate(cut)]

    def _tokenize(self, pairs: list[tuple[str, str]]) -> tuple[list[list[int]], list[bool]]:
        """Of a long text, its start and its end."""
        tokenizer, ends = self._loaded[0], MAX_CHARACTERS // 32
        distinct = list({side for pair in pairs for side in pair})
        short = [text if len(text) <= 2 * ends else f"{text[:ends]} {text[-ends:]}" for text in distinct]
        found = tokenizer.encode_batch_fast(short, add_special_tokens=False)
        ids = {text: encoding.ids for text, encoding in zip(distinct, found, strict=True)}
        (before, after), tokens, cut = framing(tokenizer), [], []
        for text, statement in pairs:
            cut.append(len(ids[text]) > FIRST_TOKENS + LAST_TOKENS)
            shown = ids[text][:FIRST_TOKENS] + ids[text][-LAST_TOKENS:] if cut[-1] else ids[text]
            tokens.append(before + shown + after + ids[statement][:STATEMENT_TOKENS] + after)
        return tokens, cut

    def _batches(self, tokens: list[list[int]]) -> Iterator[tuple[list[int], np.ndarray]]:
        entailed = self.files.json("config.json")["label2id"]["entailment"]

        def run(batch: list[int]) -> np.ndarray:
            logits, states = self._loaded[1]([tokens[i] for i in batch])
            rest = torch.cat([logits[:, :entailed], logits[:, entailed + 1 :]], dim=1).logsumexp(1)
            return torch.cat([(logits[:, entailed] - rest)[:, None], states], dim=1).half().numpy()

        return self.hardware.in_batches(list(map(len, tokens)), 2 * BLOCK_TOKENS, run)
