"""The transformers that LPL's labeller and DrICL fine-tune."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from likewise.errors import InputError
from likewise.llms.local.llm import LocalLLM
from likewise.runtime.cache import Cache
from likewise.runtime.hardware import Hardware
from likewise.runtime.hub import ModelFiles
from likewise.runtime.loading import load_model, load_tokenizer, loading
from likewise.runtime.training import Schedule, parts, seeded, train

MAX_TOKENS = 128
HOLDOUT = 0.1


def _mixed_precision(hardware: Hardware) -> torch.autocast:
    return torch.autocast(hardware.device.type, torch.bfloat16, enabled=hardware.dtype == torch.bfloat16)


def _tokens(tokenizer: Any, items: Sequence[Any], hardware: Hardware) -> Any:
    sides = [list(side) for side in zip(*items, strict=True)] if isinstance(items[0], tuple) else [list(items)]
    return tokenizer(*sides, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt").to(
        hardware.device
    )


def tune_classifier(
    files: ModelFiles, hardware: Hardware, items: Sequence[Any], labels: Sequence[int], classes: int, schedule: Schedule
) -> Callable[[Sequence[Any]], np.ndarray]:
    """Fine-tune on texts or pairs. The result gives probabilities."""
    tokenizer, targets = load_tokenizer(files), torch.tensor(labels, device=hardware.device)
    if tokenizer.pad_token is None:
        raise InputError(f"{files.name!r} cannot be a labeller: it has no padding token. Try distilbert-base-uncased.")

    def logits(some: Sequence[Any]) -> Tensor:
        with _mixed_precision(hardware):
            return model(**_tokens(tokenizer, some, hardware)).logits.float()

    def loss(rows: np.ndarray) -> Tensor:
        return nn.functional.cross_entropy(logits([items[row] for row in rows]), targets[rows])

    with seeded(schedule.seed):
        exact = replace(hardware, dtype=torch.float32)
        model = load_model(files, "SequenceClassification", exact, num_labels=classes, ignore_mismatched_sizes=True)
        train(model, loss, len(items), replace(schedule, holdout=HOLDOUT))

    @torch.inference_mode()
    def predict(new: Sequence[Any]) -> np.ndarray:
        return torch.cat([logits(new[at : at + 32]).softmax(-1) for at in range(0, len(new), 32)]).cpu().numpy()

    return predict


def tune_writer(
    files: ModelFiles, hardware: Hardware, prompts: Sequence[str], answers: Sequence[str], schedule: Schedule
) -> LocalLLM:
    """Fine-tune an encoder-decoder to write the answers."""
    from likewise.llms.local.plain import PlainRunner

    if not files.json("config.json").get("is_encoder_decoder"):
        raise InputError(f"A labeller for entities writes its answers, which {files.name!r} cannot. Try t5-base.")
    llm = LocalLLM(files, hardware, Cache(on_disk=False))
    model = load_model(files, "Seq2SeqLM", replace(hardware, dtype=torch.float32))

    def loss(rows: np.ndarray) -> Tensor:
        wanted = _tokens(llm.tokenizer, [answers[row] for row in rows], hardware)
        labels = wanted.input_ids.masked_fill(wanted.attention_mask == 0, -100)
        with _mixed_precision(hardware):
            return model(**_tokens(llm.tokenizer, [prompts[row] for row in rows], hardware), labels=labels).loss

    with seeded(schedule.seed):
        train(model, loss, len(prompts), replace(schedule, holdout=HOLDOUT))
    llm.runner = PlainRunner(model, hardware, llm.usage)
    return llm


def tune_retriever(
    files: ModelFiles, hardware: Hardware, triples: Sequence[tuple[str, str, str]], schedule: Schedule
) -> Callable[[Sequence[str]], np.ndarray]:
    """Pull each query toward its positive, away from its negative and its batch. The result encodes texts."""
    from sentence_transformers import SentenceTransformer

    with loading(files):
        model = SentenceTransformer(str(files.folder), device=str(hardware.device)).float()
    model.max_seq_length = MAX_TOKENS

    def embed(texts: Sequence[str]) -> Tensor:
        with _mixed_precision(hardware):
            vectors = model(dict(_tokens(model.tokenizer, texts, hardware)))["sentence_embedding"]
        return nn.functional.normalize(vectors.float())

    def loss(rows: np.ndarray) -> Tensor:
        queries, positives, negatives = zip(*(triples[row] for row in rows), strict=True)
        scores = 20 * embed(queries) @ embed(positives + negatives).T
        return nn.functional.cross_entropy(scores, torch.arange(len(rows), device=hardware.device))

    with seeded(schedule.seed):
        train(model, loss, len(triples), schedule)

    @torch.inference_mode()
    def encode(texts: Sequence[str]) -> np.ndarray:
        order = np.argsort([len(text) for text in texts], kind="stable")
        vectors = torch.cat([embed([texts[i] for i in part]) for part in parts(order, 32)])
        return vectors.cpu().numpy()[np.argsort(order)]

    return encode
