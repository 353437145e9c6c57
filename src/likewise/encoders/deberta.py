"""A DeBERTa-v3 classifier over texts packed end to end, as `bert` runs BERT.

transformers pads every batch and projects all relative positions anew for it. Here they are projected once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm, linear

from likewise.encoders.bert import Runs, by_run, runs_of
from likewise.runtime.clock import start_up
from likewise.runtime.hardware import Hardware
from likewise.runtime.hub import ModelFiles
from likewise.runtime.linear import Int8Linear, Linear

Weights = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class _Layer:
    query_key_value: nn.Module
    position_queries: Tensor  # heads x buckets x width
    position_keys: Tensor
    attention_out: nn.Module
    attention_norm: Weights
    up: nn.Module
    down: nn.Module
    norm: Weights


class PackedDeberta:
    @start_up()
    def __init__(self, files: ModelFiles, hardware: Hardware, *, int8: bool = False) -> None:
        """With `int8`, the first texts that it reads calibrate it."""
        config, stored = files.json("config.json"), load_file(files.folder / "model.safetensors")
        quick = partial(Int8Linear, bits=hardware.weight_bits) if int8 else Linear
        self.device, self.heads, self.epsilon = hardware.device, config["num_attention_heads"], config["layer_norm_eps"]

        def get(name: str) -> Tensor:
            return stored.pop(name).to(hardware.device, hardware.dtype)

        def pair(name: str) -> Weights:
            return get(f"{name}.weight"), get(f"{name}.bias")

        def by_head(weights: Weights) -> Tensor:
            return linear(positions, *weights).unflatten(1, (self.heads, -1)).transpose(0, 1).contiguous()

        def layer(prefix: str) -> _Layer:
            query, key, value = (pair(f"{prefix}.attention.self.{name}_proj") for name in ("query", "key", "value"))
            return _Layer(
                quick(*(torch.cat(parts) for parts in zip(query, key, value, strict=True))),
                by_head(query),
                by_head(key),
                quick(*pair(f"{prefix}.attention.output.dense")),
                pair(f"{prefix}.attention.output.LayerNorm"),
                quick(*pair(f"{prefix}.intermediate.dense"), gelu=True),
                Linear(*pair(f"{prefix}.output.dense")),  # int8 here would triple the error of a score
                pair(f"{prefix}.output.LayerNorm"),
            )

        positions = self._norm(get("deberta.encoder.rel_embeddings.weight"), pair("deberta.encoder.LayerNorm"))
        self.words = get("deberta.embeddings.word_embeddings.weight")
        self.first_norm = pair("deberta.embeddings.LayerNorm")
        self.layers = [layer(f"deberta.encoder.layer.{i}") for i in range(config["num_hidden_layers"])]
        self.pooler, self.classifier = pair("pooler.dense"), pair("classifier")
        self.buckets = _buckets(config["max_position_embeddings"], config["position_buckets"])
        self.buckets_on_device = self.buckets.to(hardware.device)

    @torch.inference_mode()
    def __call__(self, texts: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        """Each text's logits, and the state that they are read from. Quickest where equal lengths are adjacent."""
        runs, firsts = runs_of(texts), [0, *accumulate(map(len, texts[:-1]))]
        x = self._norm(self.words[torch.tensor(list(chain.from_iterable(texts)), device=self.device)], self.first_norm)
        for layer in self.layers:
            attended = self._attend(layer, layer.query_key_value(x), runs)
            if layer is self.layers[-1]:
                attended, x = attended[firsts], x[firsts]
            x = self._norm(layer.attention_out(attended).add_(x), layer.attention_norm)
            x = self._norm(layer.down(layer.up(x)).add_(x), layer.norm)
        return linear(gelu(linear(x, *self.pooler)), *self.classifier).float().cpu(), x.float().cpu()

    def _norm(self, x: Tensor, weights: Weights) -> Tensor:
        return layer_norm(x, x.shape[-1:], *weights, self.epsilon)

    def _attend(self, layer: _Layer, projected: Tensor, runs: Runs) -> Tensor:
        """A score adds three products: of two tokens, and of each with their distance."""
        outputs = []
        for part in by_run(projected, runs):
            count, length, _ = part.shape
            query, key, value = part.view(count, length, 3, self.heads, -1).permute(2, 3, 0, 1, 4).contiguous()
            used = slice(int(self.buckets[0, length - 1]), int(self.buckets[length - 1, 0]) + 1)
            buckets = (self.buckets_on_device[:length, :length] - used.start).expand(self.heads, count, -1, -1)
            by_query = (query.flatten(1, 2) @ layer.position_keys[:, used].mT).unflatten(1, (count, length))
            by_key = (key.flatten(1, 2) @ layer.position_queries[:, used].mT).unflatten(1, (count, length))
            scores = (query @ key.mT).add_(by_query.gather(-1, buckets)).add_(by_key.gather(-1, buckets.mT).mT)
            attended = scores.mul_((3 * query.shape[-1]) ** -0.5).softmax(-1) @ value
            outputs.append(attended.permute(1, 2, 0, 3).reshape(count * length, -1))
        return torch.cat(outputs)


def _buckets(window: int, span: int) -> Tensor:
    """For each two places, the row of their distance's embedding: exact when near, logarithmic when far."""
    places, exact = torch.arange(window), span // 2
    behind = places[:, None] - places
    distance = behind.abs()
    far = exact + (torch.log(distance / exact) / math.log((window - 1) / exact) * (exact - 1)).ceil()
    return (span + behind.sign() * torch.where(distance <= exact, distance, far).long()).clamp(0, 2 * span - 1)
