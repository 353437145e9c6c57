"""LPL as its released code runs it, less the leak of gold labels: the speed baseline, and an oracle for tests.

Padded batches in input order, the whole vocabulary at every position, and nothing kept between calls.
It takes only the wording of its prompts from likewise.
"""

import random
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from transformers import AutoModelForCausalLM, AutoTokenizer

from likewise.predictions import flat
from likewise.runtime.hub import find_model
from likewise.targets.classes import ClassForm


@dataclass
class Record:
    predictions: list[int] = field(default_factory=list)
    pools: list[dict[int, int]] = field(default_factory=list)
    passes: int = 0
    tokens: int = 0


class PlainLoop:
    def __init__(self, name: str, dtype: torch.dtype, form: ClassForm) -> None:
        folder = find_model(name).folder
        self.tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="left")
        self.model = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype).eval()
        self.form, self.record = form, Record()
        self.first_tokens = [
            self.tokenizer.encode(f" {name}", add_special_tokens=False)[0] for name in form.task.labels
        ]

    @torch.inference_mode()
    def run(self, items, labels, confidence, rounds=3, per_class=3, tau=0.8, gamma=0.8, seed=0) -> Record:
        """`labels` and `confidence` are the source labeller's."""
        pool = {i: labels[i] for i, score in enumerate(self.cpp(items, labels, confidence, 2)) if score > tau}
        votes = []
        for done in range(1, rounds + 1):
            self.record.pools.append(dict(pool))
            labels, confidence = self.predict(self.prompts(items, pool, per_class))
            votes.append(labels)
            if done < rounds:
                for i, score in enumerate(self.cpp(items, labels, confidence, 8)):
                    if score > gamma and i not in pool:
                        pool[i] = labels[i]
        for i, cast in enumerate(zip(*votes, strict=True)):
            counts = Counter(cast)
            tied = sorted(label for label in counts if counts[label] == max(counts.values()))
            self.record.predictions.append(random.Random(f"{seed} {i}").choice(tied))
        return self.record

    def prompts(self, items, pool, per_class):
        vectors, members = TfidfVectorizer().fit_transform(map(flat, items)), sorted(pool)
        similarity = (vectors @ vectors[members].T).toarray().round(12)
        prompts = []
        for item, row in zip(items, similarity, strict=True):
            ranked = [members[j] for j in np.argsort(-row, kind="stable") if items[members[j]] != item]
            by_class = [[j for j in ranked if pool[j] == label] for label in range(len(self.first_tokens))]
            shown = [some[depth] for depth in range(per_class) for some in by_class if depth < len(some)]
            lines = "".join(self.form.demonstration(items[j], pool[j]) for j in shown)
            prompts.append(self.form.instruction() + lines + self.form.show(item) + self.form.cue)
        return prompts

    def predict(self, prompts):
        labels, confidence = [], []
        for batch in self.batches(prompts, 15):
            settings = {"max_new_tokens": 1, "do_sample": False, "return_dict_in_generate": True, "output_logits": True}
            best = self.model.generate(**batch, **settings).logits[0].float().softmax(-1)[:, self.first_tokens].max(-1)
            labels += best.indices.tolist()
            confidence += best.values.tolist()
        return labels, confidence

    def cpp(self, items, labels, confidence, size):
        plain = self.perplexities([self.form.probe(item) for item in items], size)
        perturbed = self.perplexities(list(map(self.form.probe, items, labels)), size)
        shift = np.abs(plain - perturbed)
        raw = np.array(confidence) / (1 + np.sqrt(shift / shift.max()))
        floor = 1 / len(self.first_tokens)
        return floor + (1 - floor) * (raw - raw.min()) / (raw.max() - raw.min())

    def perplexities(self, prompts, size):
        found = []
        for batch in self.batches(prompts, size):
            mask = batch.attention_mask
            logits = self.model(**batch, position_ids=(mask.cumsum(1) - 1).clamp(min=0)).logits
            logprobs = logits.float().log_softmax(-1)[:, :-1].gather(2, batch.input_ids[:, 1:, None])[..., 0]
            scored = mask[:, :-1]  # neither padding nor the first real token
            found += (-(logprobs * scored).sum(1) / scored.sum(1)).exp().tolist()
        return np.array(found)

    def batches(self, prompts, size):
        for start in range(0, len(prompts), size):
            batch = self.tokenizer(prompts[start : start + size], padding=True, return_tensors="pt")
            self.record.passes += len(batch.input_ids)
            self.record.tokens += batch.input_ids.numel()
            yield batch
