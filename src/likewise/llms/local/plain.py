"""Run a model through its ordinary forward pass: encoder-decoders, and causal models that can share nothing."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig

from likewise.llms.local.writer import AnyWriter
from likewise.llms.protocol import Usage
from likewise.runtime.hardware import Hardware

Pair = tuple[list[int], list[int]]  # a prompt's tokens, and a continuation's


class PlainRunner:
    def __init__(self, model: Any, hardware: Hardware, usage: Usage) -> None:
        self.model, self.hardware, self.usage = model, hardware, usage
        self.two_part = model.config.is_encoder_decoder
        self.start = model.generation_config.decoder_start_token_id
        # A checkpoint's own settings may sample or penalise; the writers want raw logits.
        model.generation_config = GenerationConfig(decoder_start_token_id=self.start, pad_token_id=0)

    def score(self, pairs: Sequence[Pair]) -> list[list[float]]:
        """The log-probability of each continuation's tokens. Each distinct prompt is encoded once."""
        by_prompt: dict[tuple[int, ...], list[int]] = {}
        for i, (prompt, _) in enumerate(pairs):
            by_prompt.setdefault(tuple(prompt), []).append(i)
        scores: list[list[float]] = [[] for _ in pairs]
        for prompts in self._equal_lengths(list(by_prompt)):
            source = self._encode(prompts)
            # Continuations that differ only in their last token need the same pass.
            passes: dict[tuple[int, tuple[int, ...]], list[int]] = {}
            for row, tokens in enumerate(prompts):
                for i in by_prompt[tokens]:
                    passes.setdefault((row, tuple(pairs[i][1][:-1])), []).append(i)
            for length, same in groupby(sorted(passes, key=lambda key: len(key[1])), key=lambda key: len(key[1])):
                keys = list(same)
                step = max(1, self.hardware.block_tokens // (length + source.shape[1]))
                for some in (keys[at : at + step] for at in range(0, len(keys), step)):
                    logprobs = self._continue(source[[row for row, _ in some]], [list(known) for _, known in some])
                    for key, table in zip(some, logprobs, strict=True):
                        for i in passes[key]:
                            scores[i] = table[range(length + 1), pairs[i][1]].tolist()
        return scores

    def write(self, prompts: Sequence[list[int]], writers: Sequence[AnyWriter]) -> None:
        width = max(map(len, prompts))
        gaps = [width - len(prompt) for prompt in prompts]
        if self.two_part:
            tokens = [prompt + [0] * gap for prompt, gap in zip(prompts, gaps, strict=True)]
            mask = [[1] * (width - gap) + [0] * gap for gap in gaps]
        elif len(prompts) > 1:  # not every architecture bears left padding
            for prompt, writer in zip(prompts, writers, strict=True):
                self.write([prompt], [writer])
            return
        else:
            tokens, mask = list(prompts), [[1] * width]
        queues: list[list[int]] = [[] for _ in writers]

        def force(_: Tensor, logits: Tensor) -> Tensor:
            forced = torch.full_like(logits, -torch.inf)
            for row, (writer, queue) in enumerate(zip(writers, queues, strict=True)):
                if not queue and not writer.done:
                    queue += writer.write(logits[row])
                    self.usage.completion_tokens += len(queue)
                forced[row, queue.pop(0) if queue else 0] = 0
            return forced

        self.usage.prompt_tokens += sum(map(len, prompts))
        self.model.generate(
            input_ids=self._tensor(tokens),
            attention_mask=self._tensor(mask),
            max_new_tokens=max(writer.max_tokens for writer in writers),
            logits_processor=[force],
            stopping_criteria=[lambda *_, **__: self._tensor([writer.done for writer in writers]).bool()],
        )

    def _equal_lengths(self, prompts: list[tuple[int, ...]]) -> list[list[tuple[int, ...]]]:
        batches = []
        for length, same in groupby(sorted(prompts, key=len), key=len):
            run, step = list(same), max(1, self.hardware.block_tokens // length)
            batches += [run[at : at + step] for at in range(0, len(run), step)]
        return batches

    def _encode(self, prompts: list[tuple[int, ...]]) -> Tensor:
        """The encoder's states; for a causal model, the tokens themselves."""
        tokens = self._tensor(prompts)
        if not self.two_part:
            return tokens
        self.usage.prompt_tokens += tokens.numel()
        return self.model.get_encoder()(input_ids=tokens).last_hidden_state

    def _continue(self, source: Tensor, known: list[list[int]]) -> Tensor:
        """Log-probabilities of the token after the prompt, and after each known token."""
        if self.two_part:
            tokens = self._tensor([[self.start, *some] for some in known])
            logits = self.model(encoder_outputs=(source,), decoder_input_ids=tokens, use_cache=False).logits
        else:
            tokens = torch.cat([source, self._tensor(known)], dim=1)
            logits = self.model(input_ids=tokens, use_cache=False).logits[:, source.shape[1] - 1 :]
        self.usage.prompt_tokens += tokens.numel()
        return logits.float().log_softmax(-1)

    def _tensor(self, values: Sequence[Any]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self.hardware.device)
