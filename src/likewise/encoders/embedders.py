"""Two ways to run a sentence-transformers model: our packed BERT where it applies, else the library itself."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, Protocol

import numpy as np
import torch
from tokenizers import Tokenizer
from torch.nn.functional import normalize, pad

from likewise.encoders.bert import PackedBert, Runs, by_run, is_bert, runs_of
from likewise.runtime.clock import start_up
from likewise.runtime.hardware import Hardware
from likewise.runtime.hub import ModelFiles
from likewise.runtime.linear import OPERATOR_FAULTS
from likewise.runtime.loading import loading, unreadable

# How deep the inner layers that are kept lie. They hold tone and wording, which the last layer gives up for topic.
INNER_DEPTHS = (7 / 12, 10 / 12)
OLD_POOLING_KEYS = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}
# Prefixes that models' cards ask for and their files do not state, by a part of the model's name.
E5_PREFIXES = dict.fromkeys(["e5-small", "e5-base", "e5-large"], "query: ")
CARD_PREFIXES = E5_PREFIXES | dict.fromkeys(["nomic-embed-text", "modernbert-embed"], "classification: ")
INT8_COSINE = 0.995  # an encoder whose int8 vectors lie further from its own is run without
# Texts of many kinds, to show how large each channel gets. They are fixed, so a vector depends on its text alone.
# They also mark the middle of a second encoder's space. Changing them changes predictions: raise encoder.RECIPE.
CALIBRATION = [
    "Hi",
    "set an alarm for seven",
    "Why was I charged twice? Refund me!",
    "the film drags, but its final act is lovely",
    "lol can't believe it #monday http://example.com",
    "The old mill (built 1874) stands in Munich, near Siemens AG.",
    "How do I sort a list in Python: x = [3, 1, 2]; x.sort()",
    "Mein Paket ist noch nicht angekommen. ¿Dónde está? 我的包裹",
    "The parties agree that confidential information shall not be disclosed without prior written consent. "
    "Shares fell 4.5% to $12 after the report, while storms closed roads and the home team won 2-1.",
]


class Embedder(Protocol):
    room: int  # how many of a text's tokens fit in one piece
    thread_safe: bool

    def tokenize(self, texts: list[str]) -> list[list[int]]: ...

    def token_vectors(self) -> torch.Tensor | None:
        """With which its layers begin, if it has any."""

    def embed(self, pieces: list[list[int]]) -> np.ndarray:
        """Pieces x layers x width. The pieces come sorted by length."""


@start_up()
def load_embedder(files: ModelFiles, hardware: Hardware, last_only: bool = False) -> Embedder:
    pooling = _packed_pooling(files)
    if not pooling:
        return LibraryEmbedder(files, hardware, last_only)
    try:
        return (hardware.weight_bits and _in_int8(files, hardware, pooling)) or PackedEmbedder(files, hardware, pooling)
    except Exception as error:  # safetensors and tokenizers raise bare exceptions
        raise unreadable(files, error) from error


def traits_of(files: ModelFiles, last_only: bool) -> list[object]:
    """What sets the model's vectors apart from a packed mean, for the cache's keys."""
    pooling, prefix = _packed_pooling(files), prefix_of(files)
    return [] if pooling == "mean" and prefix == _card_prefix(files, E5_PREFIXES) else [pooling, prefix, last_only]


def _packed_pooling(files: ModelFiles) -> str | None:
    return _simple_pooling(files) if is_bert(files) and (files.folder / "tokenizer.json").is_file() else None


def _inner_layers(count: int) -> list[int]:
    """Of so many layers, counted from 1."""
    return [max(1, round(depth * count)) for depth in INNER_DEPTHS]


def _in_int8(files: ModelFiles, hardware: Hardware, pooling: str) -> "PackedEmbedder | None":
    embedder = PackedEmbedder(files, hardware, pooling, int8=True)
    try:
        return embedder if embedder.calibrate() > INT8_COSINE else None
    except OPERATOR_FAULTS:  # not every build of torch has oneDNN's int8 operators
        return None


def _simple_pooling(files: ModelFiles) -> str | None:
    """'mean' or 'cls', for a model that is no more than a transformer, that pooling and perhaps a normalisation."""
    modules = files.json("modules.json")
    if not modules:
        return "mean"
    kinds = [module["type"].rpartition(".")[2] for module in modules]
    if kinds not in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"]) or modules[0]["path"]:
        return None
    config = files.json(f"{modules[1]['path']}/config.json")
    if not config.get("include_prompt", True) or files.json("sentence_bert_config.json").get("do_lower_case"):
        return None
    modes = [OLD_POOLING_KEYS.get(key) for key, on in config.items() if key.startswith("pooling_mode_") and on]
    mode = config.get("pooling_mode") or (modes[0] if len(modes) == 1 else None)
    return mode if mode in ("mean", "cls") else None


def prefix_of(files: ModelFiles, cards: dict[str, str] = CARD_PREFIXES) -> str:
    """What the model wants before a text that is to be classified."""
    config = files.json("config_sentence_transformers.json")
    prompts = config.get("prompts") or {}
    for name in (config.get("default_prompt_name"), "classification", "Classification"):
        if prompts.get(name):
            return prompts[name]
    return _card_prefix(files, cards)


def _card_prefix(files: ModelFiles, cards: dict[str, str]) -> str:
    name = f"{files.name} {files.json('config.json').get('_name_or_path', '')}".lower()
    return next((prefix for part, prefix in cards.items() if part in name), "")


class PackedEmbedder:
    thread_safe = True

    def __init__(self, files: ModelFiles, hardware: Hardware, pooling: str, *, int8: bool = False) -> None:
        self.bert, self.pooling = PackedBert(files, hardware, int8=int8), pooling
        self.tokenizer = read_tokenizer(files)
        self.before, self.after = framing(self.tokenizer, prefix_of(files))
        stated = files.json("sentence_bert_config.json").get("max_seq_length")
        window = stated or files.json("tokenizer_config.json").get("model_max_length") or len(self.bert.positions)
        self.room = int(min(window, len(self.bert.positions))) - len(self.before) - len(self.after)
        self.inner = _inner_layers(len(self.bert.layers))

    def calibrate(self) -> float:
        """The mean cosine between exact vectors and those after calibration."""
        pieces = [tokens[: self.room] for tokens in self.tokenize(CALIBRATION)]
        exact, rough = (torch.from_numpy(self.embed(pieces)[:, -1]) for _ in range(2))
        return float(torch.cosine_similarity(exact, rough).mean())

    def tokenize(self, texts: list[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)]

    def token_vectors(self) -> torch.Tensor:
        return self.bert.words

    @torch.inference_mode()
    def embed(self, pieces: list[list[int]]) -> np.ndarray:
        texts = [self.before + piece + self.after for piece in pieces]
        runs = runs_of(texts)
        kept = []
        for depth, states in enumerate(self.bert.states(texts), 1):
            kept += [_sums(states, runs) for inner in self.inner if inner == depth]
        own = _sums(states, runs) if self.pooling == "mean" else _firsts(states, runs)
        return torch.stack([*kept, own], dim=1).cpu().numpy()


def _sums(states: torch.Tensor, runs: Runs) -> torch.Tensor:
    """Only directions matter, so sums serve as means."""
    return torch.cat([part.sum(1, dtype=torch.float32) for part in by_run(states, runs)])


def _firsts(states: torch.Tensor, runs: Runs) -> torch.Tensor:
    return torch.cat([part[:, 0] for part in by_run(states, runs)]).float()


def read_tokenizer(files: ModelFiles) -> Tokenizer:
    """The model's tokenizer, with no padding or cutting, and taking "[SEP]" in a text for plain text."""
    tokenizer = Tokenizer.from_file(str(files.folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True
    return tokenizer


def framing(tokenizer: Tokenizer, prefix: str = "") -> tuple[list[int], list[int]]:
    """The tokens that go before and after a text."""
    whole, word = tokenizer.encode(f"{prefix}a"), tokenizer.encode("a", add_special_tokens=False)
    end = max(i for i, special in enumerate(whole.special_tokens_mask) if not special) + 1
    return whole.ids[: end - len(word.ids)], whole.ids[end:]


class LibraryEmbedder:
    """Any architecture. Pieces of equal length share a batch, so that none is padded."""

    thread_safe = False

    def __init__(self, files: ModelFiles, hardware: Hardware, last_only: bool = False) -> None:
        from sentence_transformers import SentenceTransformer

        with loading(files):
            self.model: Any = SentenceTransformer(str(files.folder), device=str(hardware.device)).to(hardware.dtype)
        self.model.eval()
        self.prefix = prefix_of(files, E5_PREFIXES if last_only else CARD_PREFIXES)
        for module in self.model.modules():
            if hasattr(module, "auto_model"):  # a static embedding has no layers
                module.auto_model.config.output_hidden_states = not last_only
        tokenizer = self.model.tokenizer
        self.tokenizer = Tokenizer.from_str(getattr(tokenizer, "backend_tokenizer", tokenizer).to_str())
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        window = min(self.model.max_seq_length or 512, 2048)
        self.room = int(window) - len(self.tokenizer.encode(self.prefix).ids) - 2
        self._texts: dict[tuple[int, ...], str] = {}

    def tokenize(self, texts: list[str]) -> list[list[int]]:
        tokens = [encoding.ids for encoding in self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)]
        # The library takes text. Only pieces of a long text have to be spelt out from their tokens.
        self._texts = {tuple(some): text for some, text in zip(tokens, texts, strict=True)}
        return tokens

    def token_vectors(self) -> torch.Tensor | None:
        tables = (one for one in self.model.modules() if isinstance(one, torch.nn.Embedding))
        return next((one.weight.detach() for one in tables if len(one.weight) >= self.tokenizer.get_vocab_size()), None)

    def embed(self, pieces: list[list[int]]) -> np.ndarray:
        return np.concatenate([self._embed(list(same)) for _, same in groupby(pieces, key=len)])

    @torch.inference_mode()
    def _embed(self, pieces: Sequence[list[int]]) -> np.ndarray:
        from sentence_transformers.util import batch_to_device

        texts = [self._texts.get(tuple(piece)) or self.tokenizer.decode(piece) for piece in pieces]
        output = self.model(batch_to_device(self.model.preprocess(texts, prompt=self.prefix), self.model.device))
        layers = [output["sentence_embedding"][:, : self.model.truncate_dim].float()]
        if states := output.get("all_layer_embeddings"):  # the first comes before any layer
            layers[:0] = [_mean_direction(states[i], output["attention_mask"]) for i in _inner_layers(len(states) - 1)]
        # A last dense layer may change the width. Zeros change no cosine.
        width = max(layer.shape[1] for layer in layers)
        return torch.stack([pad(layer, (0, width - layer.shape[1])) for layer in layers], dim=1).cpu().numpy()


def _mean_direction(states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Each token counts alike. Where a layer ends without a norm, a few tokens are far longer than all the rest."""
    return (normalize(states[:, : mask.shape[1]].float(), dim=-1) * mask[..., None]).sum(1)
