"""BERT, RoBERTa and MPNet over texts packed end to end, so that no work goes to padding.

Reading the weights directly also spares the seconds that importing transformers takes.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn.functional import layer_norm, scaled_dot_product_attention

from likewise.runtime.clock import start_up
from likewise.runtime.hardware import Hardware
from likewise.runtime.hub import ModelFiles
from likewise.runtime.linear import Int8Linear, Linear

# Each family's names for a layer's query, key, value, attention output and attention norm.
_BERT = ["self.query", "self.key", "self.value", "output.dense", "output.LayerNorm"]
_MPNET = ["attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm"]
FAMILIES = {"bert": _BERT, "roberta": _BERT, "xlm-roberta": _BERT, "mpnet": _MPNET}

Runs = list[tuple[int, int]]  # adjacent texts of one length: how many, and how long


def is_bert(files: ModelFiles) -> bool:
    config = files.json("config.json")
    return (
        config.get("model_type") in FAMILIES
        and config.get("hidden_act") == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not config.get("is_decoder")
        and "auto_map" not in config
        and (files.folder / "model.safetensors").is_file()
    )


def runs_of(texts: Sequence[Sequence[int]]) -> Runs:
    return [(len(list(same)), length) for length, same in groupby(map(len, texts))]


def by_run(tokens: Tensor, runs: Runs) -> list[Tensor]:
    """Each run's part of the tokens' vectors, as texts x length x width."""
    parts = tokens.split([count * length for count, length in runs])
    return [part.unflatten(0, run) for part, run in zip(parts, runs, strict=True)]


@dataclass(frozen=True)
class _Layer:
    query_key_value: nn.Module
    attention_out: nn.Module
    attention_norm: tuple[Tensor, Tensor]
    up: nn.Module
    down: nn.Module
    norm: tuple[Tensor, Tensor]


class PackedBert:
    @start_up()
    def __init__(self, files: ModelFiles, hardware: Hardware, *, int8: bool = False) -> None:
        """With `int8`, the first texts that it reads calibrate it."""
        config, linear = files.json("config.json"), partial(Int8Linear, bits=hardware.weight_bits) if int8 else Linear
        family = config["model_type"]
        self.hardware, self.heads = hardware, config["num_attention_heads"]
        self.epsilon = config.get("layer_norm_eps", 1e-12)
        self.first_position = 0 if family == "bert" else config.get("pad_token_id", 1) + 1
        with safe_open(files.folder / "model.safetensors", "pt") as stored:
            names = {_usual_name(name): name for name in stored.keys()}  # noqa: SIM118 (not a dict)

            def get(name: str) -> Tensor:
                return stored.get_tensor(names[name]).to(hardware.device, hardware.dtype)

            def pair(name: str) -> tuple[Tensor, Tensor]:
                return get(f"{name}.weight"), get(f"{name}.bias")

            def layer(prefix: str) -> _Layer:
                *inputs, out, norm = (pair(f"{prefix}.attention.{name}") for name in FAMILIES[family])
                weight, bias = (torch.cat(parts) for parts in zip(*inputs, strict=True))
                up = linear(*pair(f"{prefix}.intermediate.dense"), gelu=True)
                down = linear(*pair(f"{prefix}.output.dense"))
                return _Layer(linear(weight, bias), linear(*out), norm, up, down, pair(f"{prefix}.output.LayerNorm"))

            self.words = get("embeddings.word_embeddings.weight")
            self.positions = get("embeddings.position_embeddings.weight")[self.first_position :]
            self.first_norm = pair("embeddings.LayerNorm")
            self.layers = [layer(f"encoder.layer.{i}") for i in range(config["num_hidden_layers"])]
            self.distance_bias = None
            if family == "mpnet":
                self.distance_bias = _distance_bias(get("encoder.relative_attention_bias.weight"), len(self.positions))
            else:
                self.positions = self.positions + get("embeddings.token_type_embeddings.weight")[0]

    def states(self, texts: Sequence[Sequence[int]]) -> Iterator[Tensor]:
        """Each layer's token vectors, for the texts end to end. Quickest where equal lengths are adjacent."""
        device, runs = self.hardware.device, runs_of(texts)
        tokens = torch.from_numpy(np.fromiter(chain.from_iterable(texts), np.int64)).to(device)
        positions = torch.cat([torch.arange(length, device=device).repeat(count) for count, length in runs])
        x = self._norm(self.words[tokens] + self.positions[positions], self.first_norm)
        for layer in self.layers:
            attended = self._attend(layer.query_key_value(x), runs)
            x = self._norm(layer.attention_out(attended).add_(x), layer.attention_norm)
            x = self._norm(layer.down(layer.up(x)).add_(x), layer.norm)
            yield x

    def _norm(self, x: Tensor, weights: tuple[Tensor, Tensor]) -> Tensor:
        return layer_norm(x, x.shape[-1:], *weights, self.epsilon)

    def _attend(self, projected: Tensor, runs: Runs) -> Tensor:
        outputs = []
        for part in by_run(projected, runs):
            count, length, _ = part.shape
            parts = part.view(count, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
            bias = None if self.distance_bias is None else self.distance_bias[:, :, :length, :length]
            if self.hardware.on_cpu and parts.dtype == torch.bfloat16:  # here the fused kernel is half as fast
                query, key, value = parts.contiguous()
                scores = (query @ key.mT).mul_(query.shape[-1] ** -0.5)
                attended = (scores if bias is None else scores.add_(bias)).softmax(-1) @ value
            else:
                attended = scaled_dot_product_attention(parts[0], parts[1], parts[2], bias)
            outputs.append(attended.transpose(1, 2).reshape(count * length, -1))
        return outputs[0] if len(outputs) == 1 else torch.cat(outputs)


def _usual_name(name: str) -> str:
    """Checkpoints may prefix the family's name, and older ones call a norm's weights gamma and beta."""
    first, _, rest = name.partition(".")
    name = rest if first in ("bert", "roberta", "mpnet") else name
    return name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")


def _distance_bias(table: Tensor, length: int) -> Tensor:
    """MPNet's attention bias: per direction, 8 exact distances and 8 logarithmic buckets that reach 128."""
    places = torch.arange(length, device=table.device)
    ahead = places[None, :] - places[:, None]
    distance = ahead.abs()
    far = 8 + (torch.log(distance.clamp(min=8) / 8) / math.log(16) * 8).long()
    buckets = torch.where(distance < 8, distance, far.clamp(max=15)) + 16 * (ahead > 0)
    return table[buckets].permute(2, 0, 1).contiguous()[None]
