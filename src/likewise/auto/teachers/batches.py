"""Put rows to a served model in groups, until each has had every label within reach."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from likewise.auto.known import Source
from likewise.auto.model import Model
from likewise.auto.teachers.prompts import ANSWER_TOKENS, Demonstrations, Prompter
from likewise.auto.teachers.reliability import LEVELS
from likewise.llms.protocol import LLM
from likewise.llms.served.budget import estimate_tokens
from likewise.predictions import Failure, Item, Labelled
from likewise.targets.classes import probabilities_in

TOKENS_FOR_A_LABEL = 2000  # what one more right label is worth
LEAST_GAIN, MOST_GAIN = 0.015, 0.04  # bounds on the gain that pays for a row
ROUNDS = 10
SURE_ENOUGH = 0.95  # for the model's own answer to become a demonstration (LPL)
MOST_POOLED = 4000


class Said(NamedTuple):
    labels: tuple[int, ...] = ()
    level: int = len(LEVELS) - 1  # of sureness
    failure: Failure | None = None


def prompter_for(model: Model, llm: LLM) -> Prompter:
    head = model.head
    people = Demonstrations(model.task, head.labelled, head.vectors(head.labelled.items))
    return Prompter.of(model.task, llm, people, _some_items(model))


def terms(model: Model, prompter: Prompter) -> dict[str, Any]:
    """A teacher's price and what follows from it, from one prompt that is not sent."""
    items = _some_items(model)[: prompter.batch]
    probabilities = probabilities_in(model.priors(items), len(model.task.labels))
    choice = prompter.choice(
        items, model.head.vectors(items), probabilities, _pool(model), prompter.pages(probabilities)[0]
    )
    price = estimate_tokens(choice.context) / prompter.batch + estimate_tokens("\n".join(choice.rows)) / len(items)
    price += 5 + ANSWER_TOKENS
    least_gain = float(np.clip(price / TOKENS_FOR_A_LABEL, LEAST_GAIN, MOST_GAIN))
    return {"price": price, "least_gain": least_gain, "rounds": ROUNDS, "batch": prompter.batch}


def ask_in_groups(
    model: Model, prompter: Prompter, items: Sequence[Item], probabilities: np.ndarray, gains: np.ndarray
) -> list[Said]:
    """Rows with the same likeliest label share a prompt (BIDS-ICL). Under a cap, those that gain most go first."""
    asking, several = model.head.backends.asking, model.task.target.several_labels
    is_capped = asking.max_tokens is not None or asking.max_cost is not None
    order = np.argsort(-gains if is_capped else probabilities.argmax(1), kind="stable")
    groups = [
        (rows, prompter.pages(probabilities[rows])) for rows in np.array_split(order, -(-len(order) // prompter.batch))
    ]
    pool, vectors, said = _pool(model), model.head.vectors(items), [Said()] * len(items)
    while groups:
        choices = [
            prompter.choice([items[row] for row in rows], vectors[rows], probabilities[rows], pool, pages[0])
            for rows, pages in groups
        ]
        for (rows, pages), answers in zip(groups, prompter.llm.choose(choices), strict=True):
            for row, answer in zip(rows, answers, strict=True):
                places = answer.chosen if several else [answer.best]
                labels = [label for place, label in enumerate(pages[0]) if place in places]
                level = LEVELS.index(answer.sure if answer.sure in LEVELS else "")
                said[row] = Said((*said[row].labels, *labels), level, answer.failure)
        # A row goes on to the next shortlist if it fits none of this one, or may have more labels.
        is_open = np.array([not one.failure and (several or not one.labels) for one in said])
        groups = [(rows[is_open[rows]], pages[1:]) for rows, pages in groups if is_open[rows].any() and pages[1:]]
    return said


def _some_items(model: Model) -> list[Item]:
    return [*model.head.sample[:200], *model.head.labelled.items[:200]] or ["a text"]


def _pool(model: Model) -> Demonstrations:
    rows = model.head.labelled
    if model.head.needs_teacher:
        sure = [entry for entry in model.known.from_source(Source.TEACHER) if entry.weight >= SURE_ENOUGH]
        rows = Labelled.of((entry.item, entry.answer) for entry in sure) + rows
    rows = rows.take(range(min(len(rows), MOST_POOLED)))
    return Demonstrations(model.task, rows, model.head.vectors(rows.items))
