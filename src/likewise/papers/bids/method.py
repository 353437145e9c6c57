"""BIDS-ICL: similar rows share one prompt, with the encoder's assigned_labels as hints (Chen, Pan and Tsang)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from likewise.auto.head.neighbours import nearest
from likewise.backends import Backends
from likewise.llms.protocol import LLM, Answer, Choice
from likewise.papers.bids.plackett_luce import worker_profile
from likewise.predictions import ENCODER, Item, Labelled, Note, Outcome, Prediction, flat
from likewise.targets.classes import ClassForm, reading_of
from likewise.targets.forms import Reading
from likewise.task import Task

WORDS = 200
HELD_OUT = 100
SHARPNESS = 20  # turns coherence into a rough confidence


@dataclass(frozen=True)
class EncoderSettings:
    k: int = 5


@dataclass(frozen=True)
class BidsSettings(EncoderSettings):
    batch: int = 10
    grouping: Literal["homogeneous", "random", "single"] = "homogeneous"
    hints: Literal["true", "false", "auto"] = "true"
    fallback: bool = False  # give a row with no valid answer its hint
    profile: bool = False  # estimate the LLM's worker profile on held-out examples


def coherence(task: Task, items: Sequence[Item], backends: Backends, k: int, seeds: Labelled) -> np.ndarray:
    """For each item and class, the mean of its k largest cosines with the class's seeds, or else its name."""
    bare = sorted(set(range(len(task.labels))) - set(seeds.answers))
    seeds += Labelled([task.labels[label].replace("_", " ") for label in bare], bare)
    vectors = backends.encoder.encode([flat(item) for item in [*items, *seeds.items]]).vectors
    queries, stored, labels = vectors[: len(items)], vectors[len(items) :], np.array(seeds.answers)
    return np.stack([nearest(queries, stored[labels == c], k)[1].mean(1) for c in range(len(task.labels))], axis=1)


def make_batches(assigned_labels: np.ndarray, grouping: str, size: int, seed: int) -> list[list[int]]:
    """Remainders stay short, so that no batch mixes groups."""
    groups = [np.random.default_rng(seed).permutation(len(assigned_labels))]
    if grouping == "homogeneous":
        groups = [np.flatnonzero(assigned_labels == label) for label in np.unique(assigned_labels)]
    size = 1 if grouping == "single" else size
    return [group[start : start + size].tolist() for group in groups for start in range(0, len(group), size)]


def ask_in_batches(
    form: ClassForm, llm: LLM, context: str, rows: Sequence[str], batches: list[list[int]]
) -> list[Reading]:
    def fitting(batch: list[int]) -> list[list[int]]:
        reply = len(batch) * (8 + max(len(label.encode()) for label in form.task.labels) // 2)
        if len(batch) == 1 or llm.fits(context + "\n".join(rows[i] for i in batch), reply):
            return [batch]
        return fitting(batch[: len(batch) // 2]) + fitting(batch[len(batch) // 2 :])

    batches, options = [part for batch in batches for part in fitting(batch)], tuple(form.task.labels)
    choices = [Choice(context, tuple(rows[i] for i in batch), options, chat=True, together=True) for batch in batches]
    readings: dict[int, Reading] = {}
    for batch, answers in zip(batches, llm.choose(choices), strict=True):
        readings.update(zip(batch, map(reading_of, answers), strict=True))
    return [readings[i] for i in range(len(rows))]


def _ask(
    form: ClassForm, backends: Backends, items: Sequence[Item], assigned_labels: np.ndarray, settings: BidsSettings
) -> list[Reading]:
    context, rows = form.instruction(), [form.show(item) for item in items]
    if settings.hints == "true":
        context += "Each has a suggested label, which may be wrong.\n"
        rows = [f"{row} (suggested: {form.task.labels[hint]})" for row, hint in zip(rows, assigned_labels, strict=True)]
    context += "Answer with exactly one label for each number.\n\n"
    batches = make_batches(assigned_labels, settings.grouping, settings.batch, backends.seed)
    return ask_in_batches(form, backends.llm, context, rows, batches)


def _try_on_held_out(task: Task, form: ClassForm, backends: Backends, settings: BidsSettings) -> dict[str, Any]:
    """Accuracy with and without hints on seeds kept out of the clusters, and the unhinted LLM's worker profile."""
    seeds = task.source + task.examples
    order = np.random.default_rng(backends.seed).permutation(len(seeds))
    held = seeds.take(order[: min(HELD_OUT, len(seeds) // 4)])
    if not len(held):
        return {}
    out = set(held.items)
    scores = coherence(
        task, held.items, backends, settings.k, seeds.take([i for i in order if seeds.items[i] not in out])
    )
    tried: dict[str, Any] = {}
    for hints in ("true", "false"):
        readings = _ask(form, backends, held.items, scores.argmax(1), replace(settings, hints=hints))
        tried[f"held_out_accuracy_hints_{hints}"] = float(
            np.mean([r.answer == a for r, a in zip(readings, held.answers, strict=True)])
        )
    scores[np.arange(len(held)), held.answers] = np.inf
    ranks = [int((row > row[r.answer]).sum()) for row, r in zip(scores, readings, strict=True) if r.answer is not None]
    return tried | ({"worker": worker_profile(np.array(ranks), len(form.task.labels))} if ranks else {})


def bids(task: Task, items: Sequence[Item], backends: Backends, settings: BidsSettings) -> Outcome:
    form = ClassForm(task, WORDS)
    figures = _try_on_held_out(task, form, backends, settings) if settings.hints == "auto" or settings.profile else {}
    if settings.hints == "auto":
        helps = figures.get("held_out_accuracy_hints_true", 1) >= figures.get("held_out_accuracy_hints_false", 0)
        settings = replace(settings, hints="true" if helps else "false")
    assigned = encoder(task, items, backends, settings)
    assigned_labels = np.array(assigned.trace["hint"])
    readings = _ask(form, backends, items, assigned_labels, settings)
    predictions: list[Prediction] = list(form.noted(items, readings))
    invalid = [i for i, reading in enumerate(readings) if reading.answer is None]
    for i in invalid if settings.fallback else []:
        predictions[i] = replace(assigned.predictions[i], notes=Note.HINT_USED, failure=readings[i].failure)
    figures |= assigned.figures | {
        "hints": settings.hints == "true",
        "grouping": settings.grouping,
        "hint_copy_rate": float(np.mean([r.answer == hint for r, hint in zip(readings, assigned_labels, strict=True)])),
        "invalid_rate": len(invalid) / len(items),
        "fallbacks": len(invalid) * settings.fallback,
    }
    return Outcome(predictions, figures, assigned.trace | {"said": [reading.answer for reading in readings]})


def encoder(task: Task, items: Sequence[Item], backends: Backends, settings: EncoderSettings) -> Outcome:
    """The assignment alone."""
    scores = coherence(task, items, backends, settings.k, task.source + task.examples)
    readings = [reading_of(Answer((SHARPNESS * row).tolist()), ENCODER) for row in scores]
    trace = {"hint": [reading.answer for reading in readings]}
    return Outcome(list(readings), {"coherence": float(scores.max(1).mean())}, trace)
