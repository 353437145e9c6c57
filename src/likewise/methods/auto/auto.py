"""Fit on the examples and a bounded sample of the table, then label it chunk by chunk."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from likewise import progress
from likewise.methods.auto.asking import expected_tokens
from likewise.methods.auto.classes import ClassModel, fit_classes
from likewise.methods.auto.entities import EntityModel, fit_entities
from likewise.methods.auto.other import fit_novelty, other_groups, with_other, without_other
from likewise.methods.auto.weighing import TRIAL_ROWS
from likewise.methods.settings import NoSettings
from likewise.models.toolbox import Toolbox
from likewise.task import Item, Outcome, Prediction, Task

Model: TypeAlias = ClassModel | EntityModel

SAMPLE_ROWS = 20_000
SAMPLE_CELLS = 5_000_000  # rows x labels
CHUNK_ROWS = 8192
UNSURE_SHARE = 0.2


def llm_share(task: Task, tools: Toolbox) -> float:
    """The share of rows that go to an LLM unless --llm-rows says otherwise."""
    if not tools.llm_allowed:
        return 0.0
    has_first_guess = len(task.examples) or (task.kind == "entities" and len(task.source))
    return UNSURE_SHARE * tools.llm_named if has_first_guess else 1.0


def llm_rows(task: Task, tools: Toolbox, rows: int) -> int:
    share = llm_share(task, tools)
    return tools.llm_rows(rows, share) if share else 0


def fit(task: Task, items: Sequence[Item], tools: Toolbox) -> tuple[Model, list[Item]]:
    """The model, and the items that it has not seen."""
    order = np.random.default_rng(tools.seed).permutation(len(items))
    size = min(SAMPLE_ROWS, SAMPLE_CELLS // len(task.labels))
    sample, rest = ([items[i] for i in np.sort(part)] for part in np.split(order, [size]))
    budget = llm_rows(task, tools, len(items))
    share = budget / len(items) if items else llm_share(task, tools)
    fit_kind = fit_entities if task.kind == "entities" else fit_classes
    return fit_kind(task, sample, tools, budget - _left_over(budget, len(items), len(rest)), share), rest


def _left_over(budget: int, rows: int, unseen: int) -> int:
    """Of the LLM's rows. The sample comes first with a small budget, since its answers also teach the head."""
    return min(budget * unseen // max(1, rows), max(0, budget - 2000))


def auto(task: Task, items: Sequence[Item], tools: Toolbox, settings: NoSettings) -> Outcome:
    novelty = None if task.other is None else fit_novelty(task, tools.encoder)
    model, rest = fit(without_other(task), items, tools)
    found: dict[Item, Prediction] = {}

    def label(chunk: Sequence[Item], llm_rows: int) -> None:
        predictions = model.predict(chunk, llm_rows)
        if chunk and novelty and task.other is not None:
            predictions = with_other(predictions, novelty.chance(tools.encoder.encode(chunk).layers), task.other)
        found.update(zip(chunk, predictions, strict=True))

    unseen = set(rest)
    label([item for item in items if item not in unseen], 0)
    budget = _left_over(llm_rows(task, tools, len(items)), len(items), len(rest))
    with progress.bar("Labelling", len(rest)) as advance:
        for start in range(0, len(rest), CHUNK_ROWS):
            chunk = rest[start : start + CHUNK_ROWS]
            allowed = budget * (start + len(chunk)) // len(rest) - budget * start // len(rest)
            label(chunk, allowed)
            advance(len(chunk))
    figures = dict(model.figures)
    if not tools.llms and task.kind == "classes":
        rows = tools.llm_rows(len(items), UNSURE_SHARE)
        seconds = tools.seconds_for(expected_tokens(items, len(task.labels), rows + TRIAL_ROWS))
        figures["llm_would_take"] = {"rows": rows, "seconds": seconds}
    if novelty:
        figures["other_groups"] = other_groups(
            [item for item in items if found[item].answer == task.other], tools.encoder
        )
    return Outcome([found[item] for item in items], figures, doubted=getattr(model, "doubted", {}))
