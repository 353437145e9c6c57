"""Every kind of answer, and how a call, a stored file or a labelled table names one."""

from collections.abc import Iterable
from itertools import islice

from likewise.targets.base import Target
from likewise.targets.classes import CLASSES
from likewise.targets.spans import SPANS

PAIRS = "pairs"  # stored files name classes of pairs so


def chosen_target(*, entities: bool) -> Target:
    return SPANS if entities else CLASSES


def stored_target(kind: str) -> Target:
    return {CLASSES.name: CLASSES, PAIRS: CLASSES, SPANS.name: SPANS}[kind]


def target_in(predicted: Iterable[str]) -> Target:
    return SPANS if any(cell == "[]" or cell.startswith('[{"') for cell in islice(predicted, 100)) else CLASSES
