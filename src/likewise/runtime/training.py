"""All fine-tuning: one loop, and the small networks and transformers that it trains."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from likewise import progress
from likewise.errors import InputError
from likewise.llms.local.llm import LocalLLM
from likewise.runtime.cache import Cache
from likewise.runtime.hardware import Hardware, within_memory
from likewise.runtime.hub import ModelFiles
from likewise.runtime.loading import load_model, load_tokenizer, loading

MAX_TOKENS = 128
HOLDOUT = 0.1
NETWORK_BATCH, NETWORK_STEPS, DROPOUT = 256, 600, 0.2
ROWS_PER_PASS = 16  # of a transformer; a larger batch is summed over several passes


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    batch: int
    seed: int
    rows_per_pass: int = ROWS_PER_PASS
    holdout: float = 0.0  # the share of rows kept to choose the best epoch


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Repeatable random numbers that leave the caller's own untouched."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count() * torch.cuda.is_initialized())):
        torch.manual_seed(seed)
        yield


def train(model: nn.Module, loss: Callable[[np.ndarray], Tensor], rows: int, schedule: Schedule) -> None:
    """AdamW with a linearly falling rate. `loss` gives the mean over some rows."""
    random = np.random.default_rng(schedule.seed)
    held, kept = np.split(random.permutation(rows), [int(rows * schedule.holdout)])
    steps = schedule.epochs * -(-len(kept) // schedule.batch)
    optimiser = torch.optim.AdamW(model.parameters(), schedule.learning_rate, fused=True)
    rate = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: 1 - step / steps)
    best, best_state = np.inf, None
    with progress.bar("Training", steps) as advance, within_memory():
        for _ in range(schedule.epochs):
            model.train()
            for batch in _parts(random.permutation(kept), schedule.batch):
                for part in _parts(batch, schedule.rows_per_pass):
                    (loss(part) * len(part) / len(batch)).backward()
                optimiser.step()
                optimiser.zero_grad()
                rate.step()
                advance(1)
            model.eval()
            with torch.no_grad():
                total = sum(float(loss(part)) * len(part) for part in _parts(held, schedule.rows_per_pass))
            if len(held) and total < best:
                best, best_state = total, copy.deepcopy(model.state_dict())
    if best_state:
        model.load_state_dict(best_state)


def _parts(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _mixed_precision(hardware: Hardware) -> torch.autocast:
    return torch.autocast(hardware.device.type, torch.bfloat16, enabled=hardware.dtype == torch.bfloat16)


def _tokens(tokenizer: Any, items: Sequence[Any], hardware: Hardware) -> Any:
    sides = [list(side) for side in zip(*items, strict=True)] if isinstance(items[0], tuple) else [list(items)]
    return tokenizer(*sides, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt").to(
        hardware.device
    )


@dataclass(frozen=True)
class Network:
    """One hidden layer on standardised features. Calling it gives logits."""

    centre: np.ndarray
    scale: np.ndarray
    hidden: np.ndarray
    hidden_bias: np.ndarray
    out: np.ndarray
    out_bias: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, targets: np.ndarray, classes: int, seed: int) -> "Network":
        """`targets` are labels, or rows of probabilities."""
        some = features[:: -(-len(features) // 10_000)].astype(np.float32)
        centre, scale = some.mean(0), some.std(0) + 0.05 * some.std() + 1e-6
        inputs, wanted, shift, stretch = map(torch.from_numpy, (features, targets, centre, 1 / scale))
        random = np.random.default_rng(seed)
        # Drawing a fresh mask for every step would take longer than the step.
        masks = torch.from_numpy(random.random((4 * NETWORK_BATCH, len(centre))) > DROPOUT) * stretch / (1 - DROPOUT)

        def loss(rows: np.ndarray) -> Tensor:
            mask = masks[random.integers(3 * NETWORK_BATCH) :][: len(rows)]
            return nn.functional.cross_entropy(model((inputs[rows].float() - shift) * mask), wanted[rows])

        epochs = int(np.clip(NETWORK_STEPS * NETWORK_BATCH // len(targets), 4, 100))
        with seeded(seed):
            model = nn.Sequential(nn.Linear(len(centre), 256), nn.ReLU(), nn.Dropout(DROPOUT), nn.Linear(256, classes))
            train(model, loss, len(targets), Schedule(epochs, 1e-3, NETWORK_BATCH, seed, rows_per_pass=NETWORK_BATCH))
        return cls(centre, scale, *(weights.detach().numpy() for weights in model.parameters()))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        # Through torch, like the encoder just before: numpy's threads would compete with its own.
        x, *weights = map(
            torch.from_numpy,
            ((features - self.centre) / self.scale, self.hidden, self.hidden_bias, self.out, self.out_bias),
        )
        return nn.functional.linear(nn.functional.linear(x, *weights[:2]).relu(), *weights[2:]).numpy()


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
        vectors = torch.cat([embed([texts[i] for i in part]) for part in _parts(order, 32)])
        return vectors.cpu().numpy()[np.argsort(order)]

    return encode
