"""Given labels, ranked by their chance of being wrong."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from likewise import progress
from likewise.auto.checking.judges import ClassJudge, SetJudge, Texts
from likewise.auto.model import CHUNK_ROWS, Model
from likewise.predictions import Item, Labelled, copy_key
from likewise.remarks import remark

FITTED_TEXTS, FITTED_CELLS = 12_000, 5_000_000  # texts x labels; any more are judged by a fit to those
ENOUGH_TEXTS = 30  # of each answer are among them
FEWEST_TEXTS = 10
FEWEST_SHOWN = 20
WEAK = 0.65  # below this agreement, simulated tables with and without errors got much the same estimate

Row = TypeVar("Row")
Copies = dict[tuple[Item, Any], None]  # the distinct examples with one text, in order


class Suspect(NamedTuple):
    item: Item
    given: Any
    suggested: Any  # the likeliest other answer
    chance: float  # that the given one is wrong


def worst_of(suspects: Mapping[Row, Suspect], count: int | None = None) -> list[Row]:
    """The rows to show, the likeliest to be wrong first. By default, about as many as are thought to be wrong."""
    count = count or max(FEWEST_SHOWN, round(sum(one.chance for one in suspects.values())))
    return sorted(suspects, key=lambda row: -suspects[row].chance)[:count]


def fitted_items(examples: Labelled, labels: int, seed: int) -> list[Item]:
    """The texts that `find_suspects` fits to. A model that has them as its sample has their vectors at hand."""
    return [next(iter(copies))[0] for copies in _split(examples, labels, seed)[0]]


def find_suspects(model: Model, examples: Labelled) -> list[Suspect]:
    """Each distinct example, the likeliest to be wrong first.

    No example is judged by a fit that saw its text. With too few examples to judge, the list is empty.
    """
    labels, suspects = len(model.task.labels), list[Suspect]()
    fitted, rest = _split(examples, labels, model.head.backends.seed)
    if len(fitted) < FEWEST_TEXTS or labels < 1 + model.task.target.one_label:
        return []

    def texts_of(some: Sequence[Copies]) -> Texts:
        answers = [(place, answer) for place, copies in enumerate(some) for answer in _answers(copies)]
        vectors = model.head.vectors([next(iter(copies))[0] for copies in some]).astype(np.float32)
        return Texts(vectors, np.array([place for place, _ in answers]), [answer for _, answer in answers])

    def add(some: Sequence[Copies], chances: np.ndarray, suggested: list[Any]) -> None:
        verdicts = zip(suggested, chances.tolist(), strict=True)
        for copies in some:
            by_answer = {answer: next(verdicts) for answer in _answers(copies)}
            suspects.extend(Suspect(item, answer, *by_answer[answer]) for item, answer in copies)

    judge, verdicts = (ClassJudge if model.task.target.one_label else SetJudge).fit(texts_of(fitted), labels)
    add(fitted, *verdicts)
    if judge.noise.agreement < WEAK:
        remark(
            f"Held-out predictions match only {judge.noise.agreement:.0%} of the given labels. Many suspects will be "
            "hard rows and not wrong ones, and the number of errors is a rough guess."
        )
    for _, chunk in progress.chunks("Checking", rest, CHUNK_ROWS) if rest else []:
        add(chunk, *judge.judge(texts_of(chunk)))
    return sorted(suspects, key=lambda suspect: -suspect.chance)


def _answers(copies: Copies) -> list[Any]:
    return list(dict.fromkeys(answer for _, answer in copies))


def _split(examples: Labelled, labels: int, seed: int) -> tuple[list[Copies], list[Copies]]:
    """The texts to fit to, in random order, and the rest."""
    by_text: dict[str, Copies] = {}
    for item, answer in examples:
        by_text.setdefault(copy_key(item), {})[item, answer] = None
    texts, seen = [by_text[key] for key in sorted(by_text)], Counter[Any]()
    random.Random(seed).shuffle(texts)
    size = min(FITTED_TEXTS, FITTED_CELLS // max(1, labels))
    if len(texts) <= size:
        return texts, []

    def turn(copies: Copies) -> int:
        seen[answer := _answers(copies)[0]] += 1
        return min(seen[answer], ENOUGH_TEXTS + 1)

    texts.sort(key=turn)
    return random.Random(seed).sample(texts[:size], size), texts[size:]
