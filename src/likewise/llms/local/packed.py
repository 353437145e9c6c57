"""Run a causal model over a trie of prompts: every shared token is computed once, and nothing is padded.

The trie's nodes go through the model as one long sequence, a block at a time. Our attention function keeps
their keys and values and lets each node see only its ancestors, or in a sliding-window layer the nearest of them.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from likewise.llms.local.plain import Pair
from likewise.llms.local.trie import Trie, score_pairs
from likewise.llms.local.writer import AnyWriter
from likewise.llms.protocol import Usage
from likewise.runtime.hardware import Hardware

ATTENTION = "likewise_packed"
# Queries attended at a time, each strip over only the keys that it can see.
CPU_STRIP, GPU_STRIP = 128, 2048
LARGEST_BLOCK = 4096  # a block's mask grows with its square

Strip = tuple[slice, slice | Tensor, Tensor]  # some queries, the keys that any of them sees, and their mask


class _Memory:
    """Each layer's keys and values, and which of them the tokens now in the model may see."""

    def __init__(self, hardware: Hardware) -> None:
        self.hardware = hardware
        self.layers: dict[int, Tensor] = {}  # 2 x heads x room x width
        self.size = 0
        self.visible = np.zeros((0, 0), bool)
        self.strips: dict[int | None, list[Strip]] = {}  # by window

    def expect(self, visible: np.ndarray) -> None:
        """Get ready for new tokens. `visible` has a row for each, and a column for every key, theirs last."""
        self.size, self.visible, self.strips = visible.shape[1], visible, {}

    def _strips(self, window: int | None) -> Iterator[Strip]:
        visible = self.visible
        if window and window < self.size:
            visible = visible & (visible[:, ::-1].cumsum(1, dtype=np.int32)[:, ::-1] <= window)
        step = CPU_STRIP if self.hardware.on_cpu else GPU_STRIP
        for start in range(0, len(visible), step):
            strip = visible[start : start + step]
            seen = np.flatnonzero(strip.any(0))
            keys: slice | Tensor = slice(int(seen[-1]) + 1)
            if len(seen) < 0.7 * seen[-1]:  # worth a copy
                keys, strip = torch.from_numpy(seen).to(self.hardware.device), strip[:, seen]
            else:
                strip = strip[:, : seen[-1] + 1]
            mask = torch.from_numpy(np.ascontiguousarray(strip)).to(self.hardware.device).to(self.hardware.dtype).log_()
            yield slice(start, start + step), keys, mask

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, settings: dict[str, Any]) -> Tensor:
        window, cap, sinks = (settings.get(name) for name in ("sliding_window", "softcap", "s_aux"))
        scale, fused = settings.get("scaling") or query.shape[-1] ** -0.5, cap is None and sinks is None
        if window not in self.strips:
            self.strips[window] = list(self._strips(window))
        _, heads, new, width = key.shape
        stored = self.layers.get(layer)
        if stored is None or stored.shape[2] < self.size:
            grown = key.new_empty(2, heads, self.size + max(256, self.size // 2), width)
            if stored is not None:
                grown[:, :, : self.size - new] = stored[:, :, : self.size - new]
            stored = self.layers[layer] = grown
        stored[0, :, self.size - new : self.size] = key[0]
        stored[1, :, self.size - new : self.size] = value[0]
        outputs = []
        for rows, keys, mask in self.strips[window]:
            seen = stored[:, :, keys] if isinstance(keys, slice) else stored.index_select(2, keys)
            if not (fused and self.hardware.on_cpu):  # a GPU's quick kernel, too, wants a key for every query head
                seen = seen.repeat_interleave(query.shape[1] // heads, dim=1)
            if fused:
                attended = scaled_dot_product_attention(
                    query[:, :, rows], seen[:1], seen[1:], mask, scale=scale, enable_gqa=True
                )
            else:
                attended = _weights(query[:, :, rows] @ seen[:1].mT * scale, mask, cap, sinks) @ seen[1:]
            outputs.append(attended.transpose(1, 2))
        return torch.cat(outputs, dim=1)

    def keep(self, columns: np.ndarray) -> None:
        index = torch.from_numpy(np.flatnonzero(columns)).to(self.hardware.device)
        for stored in self.layers.values():
            stored[:, :, : len(index)] = stored.index_select(2, index)
        self.size = len(index)


def _weights(scores: Tensor, mask: Tensor, cap: float | None, sinks: Tensor | None) -> Tensor:
    """Gemma 2 caps its scores softly. In gpt-oss, each head has a sink: a score that takes weight and has no value."""
    masked = ((scores / cap).tanh() * cap if cap else scores).float() + mask
    total = masked.logsumexp(-1, keepdim=True)
    total = total if sinks is None else total.logaddexp(sinks.float().view(-1, 1, 1))
    return (masked - total).exp().to(scores.dtype)


def _attention(module: Any, query: Tensor, key: Tensor, value: Tensor, _: Any, **settings: Any) -> tuple[Tensor, None]:
    # A window that only the model's own mask enforces is too long to show in a trial.
    if "sliding_window" not in settings and getattr(getattr(module, "config", None), "sliding_window", None):
        raise NotImplementedError("the layer does not state its window")
    return settings["memory"].attend(id(module), query, key, value, settings), None


AttentionInterface.register(ATTENTION, _attention)


class PackedRunner:
    def __init__(self, model: Any, hardware: Hardware, usage: Usage) -> None:
        self.model, self.hardware, self.usage = model, hardware, usage
        model.set_attn_implementation(ATTENTION)

    def score(self, pairs: Sequence[Pair]) -> list[list[float]]:
        """The log-probability of each continuation's tokens."""
        return score_pairs(pairs, lambda trie, wanted: self._read(trie, wanted, _Memory(self.hardware), forget=True))

    def write(self, prompts: Sequence[list[int]], writers: Sequence[AnyWriter]) -> None:
        """Decode all prompts in step. One that is done leaves the batch."""
        trie, memory = Trie(prompts), _Memory(self.hardware)
        last = np.array([path[-1] for path in trie.paths])
        at_node: dict[int, Tensor] = {}
        for wanted, block in self._read(trie, last, memory, forget=False):
            at_node.update(zip(wanted, block, strict=True))
        logits: Sequence[Tensor] | Tensor = [at_node[node] for node in last]
        visible = trie.sees(last, np.arange(len(trie)))
        while True:
            written = [writer.write(row) for writer, row in zip(writers, logits, strict=True)]
            self.usage.completion_tokens += sum(map(len, written))
            going = [i for i, writer in enumerate(writers) if not writer.done]
            if not going:
                return
            writers, written, visible = [writers[i] for i in going], [written[i] for i in going], visible[going]
            needed = np.asarray(visible.any(0))
            if needed.mean() < 0.8:
                memory.keep(needed)
                visible = visible[:, needed]
            owner = np.repeat(np.arange(len(going)), [len(tokens) for tokens in written])
            sees = np.hstack([visible[owner], np.tril(owner[:, None] == owner)])
            ends = np.cumsum([len(tokens) for tokens in written]) - 1
            logits = self._forward(np.concatenate(written), sees.sum(1) - 1, sees, ends, memory)
            visible = sees[ends]

    def _read(
        self, trie: Trie, wanted: np.ndarray, memory: _Memory, *, forget: bool
    ) -> Iterator[tuple[np.ndarray, Tensor]]:
        """Run the trie; yield each block's wanted nodes and their logits. `forget` frees finished subtrees."""
        self.usage.prompt_tokens += len(trie)
        wanted, keys = np.unique(wanted), np.zeros(0, np.int64)
        blocks = -(-len(trie) // min(self.hardware.block_tokens, LARGEST_BLOCK))
        for nodes in np.array_split(np.arange(len(trie)), blocks):
            if forget:
                live = trie.ends[keys] > nodes[0]
                memory.keep(live)
                keys = keys[live]
            keys = np.concatenate([keys, nodes])
            here = wanted[(nodes[0] <= wanted) & (wanted <= nodes[-1])]
            places = here - nodes[0] if len(here) else np.zeros(1, np.int64)
            logits = self._forward(trie.tokens[nodes], trie.positions[nodes], trie.sees(nodes, keys), places, memory)
            if len(here):
                yield here, logits

    def _forward(
        self, tokens: np.ndarray, positions: np.ndarray, visible: np.ndarray, wanted: np.ndarray, memory: _Memory
    ) -> Tensor:
        memory.expect(visible)
        ids, places, keep = (torch.from_numpy(a).to(self.hardware.device) for a in (tokens, positions, wanted))
        output = self.model(
            input_ids=ids[None], position_ids=places[None], logits_to_keep=keep, use_cache=False, memory=memory
        )
        return output.logits[0]
