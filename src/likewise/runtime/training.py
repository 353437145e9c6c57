"""The one training loop, and the small network that it trains most often."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from likewise import progress
from likewise.runtime.hardware import within_memory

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
    optimiser, rates = _AdamW(model), iter(np.linspace(schedule.learning_rate, 0, steps, endpoint=False).tolist())
    best, best_state = np.inf, None
    with progress.bar("Training", steps) as advance, within_memory():
        for _ in range(schedule.epochs):
            model.train()
            for batch in parts(random.permutation(kept), schedule.batch):
                for part in parts(batch, schedule.rows_per_pass):
                    (loss(part) * len(part) / len(batch)).backward()
                optimiser.step(next(rates))
                advance(1)
            model.eval()
            with torch.no_grad():
                total = sum(float(loss(part)) * len(part) for part in parts(held, schedule.rows_per_pass))
            if len(held) and total < best:
                best, best_state = total, copy.deepcopy(model.state_dict())
    if best_state:
        model.load_state_dict(best_state)


class _AdamW:
    """Through torch's function, since its class imports the compiler, which takes longer than a small network's fit."""

    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.states = [
            (one, torch.zeros_like(one), torch.zeros_like(one), torch.zeros((), device=one.device))
            for one in model.parameters()
            if one.requires_grad
        ]

    def step(self, rate: float) -> None:
        rows = [(one, one.grad, *state) for one, *state in self.states if one.grad is not None]
        weights, gradients, means, squares, steps = map(list, zip(*rows, strict=True))
        usual: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "weight_decay": 0.01, "eps": 1e-8}
        with torch.no_grad():
            adamw(
                weights,
                gradients,
                means,
                squares,
                [],
                steps,
                fused=True,
                lr=rate,
                amsgrad=False,
                maximize=False,
                **usual,
            )
        self.model.zero_grad()


def parts(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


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
    def fit(
        cls,
        features: np.ndarray,
        targets: np.ndarray,
        classes: int,
        seed: int,
        *,
        exclusive: bool = True,
        speedup: int = 1,
    ) -> "Network":
        """`targets` are labels, or rows of probabilities. Those of `exclusive` classes sum to 1.

        With `speedup`, it takes so many times fewer steps, each so many times longer.
        """
        some = features[:: -(-len(features) // 10_000)].astype(np.float32)
        centre, scale = some.mean(0), some.std(0) + 0.05 * some.std() + 1e-6
        inputs, wanted, shift, stretch = map(torch.from_numpy, (features, targets, centre, 1 / scale))
        random = np.random.default_rng(seed)
        # Drawing a fresh mask for every step would take longer than the step.
        masks = torch.from_numpy(random.random((4 * NETWORK_BATCH, len(centre))) > DROPOUT) * stretch / (1 - DROPOUT)

        def loss(rows: np.ndarray) -> Tensor:
            mask = masks[random.integers(3 * NETWORK_BATCH) :][: len(rows)]
            logits = model((inputs[rows].float() - shift) * mask)
            if exclusive:
                return nn.functional.cross_entropy(logits, wanted[rows])
            return classes * nn.functional.binary_cross_entropy_with_logits(logits, wanted[rows])

        epochs = int(np.clip(NETWORK_STEPS * NETWORK_BATCH // speedup // len(targets), 4, 100))
        with seeded(seed):
            model = nn.Sequential(nn.Linear(len(centre), 256), nn.ReLU(), nn.Dropout(DROPOUT), nn.Linear(256, classes))
            schedule = Schedule(epochs, speedup * 1e-3, NETWORK_BATCH, seed, rows_per_pass=NETWORK_BATCH)
            train(model, loss, len(targets), schedule)
        return cls(centre, scale, *(weights.detach().numpy() for weights in model.parameters()))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        # Through torch, like the encoder just before: numpy's threads would compete with its own.
        x, *weights = map(
            torch.from_numpy,
            ((features - self.centre) / self.scale, self.hidden, self.hidden_bias, self.out, self.out_bias),
        )
        return nn.functional.linear(nn.functional.linear(x, *weights[:2]).relu(), *weights[2:]).numpy()
