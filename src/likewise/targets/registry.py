"""Every kind of answer, and how a call, a stored file or a labelled table names one."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from likewise.errors import InputError
from likewise.tables.table import as_text
from likewise.targets.base import Target
from likewise.targets.classes import CLASSES
from likewise.targets.multi import MULTI
from likewise.targets.spans import SPANS

PAIRS = "pairs"  # stored files name classes of pairs so


def chosen_target(*, entities: bool, multi: bool) -> Target:
    if entities and multi:
        raise InputError("--multi cannot go with --entities, whose rows have any number of spans anyway.")
    return SPANS if entities else MULTI if multi else CLASSES


def stored_target(kind: str) -> Target:
    return {CLASSES.name: CLASSES, PAIRS: CLASSES, SPANS.name: SPANS, MULTI.name: MULTI}[kind]


def target_in(predicted: Sequence[Any], *, multi: bool) -> Target:
    """By what `predicted` holds. Joined names that share no name with another cell may be one label's name."""
    cells = set(map(as_text, predicted)) - {""}
    if not multi and (any(cell.startswith('[{"') for cell in cells) or cells == {"[]"}):
        return SPANS
    names = Counter(name for cell in cells for name in cell.split("; "))
    is_listed = any(isinstance(cell, list) for cell in predicted) or any(cell.startswith('["') for cell in cells)
    return MULTI if multi or is_listed or max(names.values(), default=0) > 1 else CLASSES
