"""The labels that get confused, with example rows."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from likewise.evaluation.labelled import LabelledTable
from likewise.evaluation.scoring import Scored
from likewise.job.output import UNSURE_BELOW
from likewise.predictions import Item, flat
from likewise.tables.table import as_text

EXAMPLES = 2


@dataclass(frozen=True)
class Example:
    item: Item | None
    missed: str = ""  # spans, as a person reads them
    added: str = ""


@dataclass(frozen=True)
class Confusion:
    first: str | None
    second: str | None
    rows: int
    examples: list[Example]


def mistakes(scored: Scored) -> list[Confusion]:
    """Each right label with the one that stood in its place, the commonest pair first.

    A row with several labels or spans may only miss a label, or only add one. The other of the pair is then None.
    """
    target, names, items = scored.labelled.layout.target, scored.labels.names, scored.labelled.items

    def differences(row: int) -> list[Any]:
        """What was missed, and what was wrongly added."""
        truth, said = scored.gold[row], scored.predicted[row]
        if target.one_label:
            return [truth, said]
        return [tuple(part for part in one if part not in other) for one, other in ((truth, said), (said, truth))]

    def example(row: int) -> Example:
        if not target.has_offsets:
            return Example(items[row])
        spans = (target.relabelled(some, names.__getitem__) for some in differences(row))
        return Example(items[row], *(target.described(some, flat(items[row] or "")) if some else "" for some in spans))

    rows: dict[tuple[str | None, str | None], list[int]] = defaultdict(list)
    for row, said in scored.predicted.items():
        if said != scored.gold[row]:
            missed, added = (sorted({names[label] for label in target.labels_in(some)}) for some in differences(row))
            if len(missed) == len(added) == 1:
                rows[missed[0], added[0]].append(row)
            else:  # nothing says which stood in for which
                for pair in [*((name, None) for name in missed), *((None, name) for name in added)]:
                    rows[pair].append(row)
    ranked = sorted(rows.items(), key=lambda pair: -len(pair[1]))
    return [Confusion(*pair, len(some), list(map(example, some[:EXAMPLES]))) for pair, some in ranked]


def hesitations(labelled: LabelledTable) -> list[Confusion]:
    """With no right answers: the pairs of labels that most often came first and second on an unsure row."""
    counts, examples = Counter[tuple[str, ...]](), defaultdict[tuple[str, ...], list[Example]](list)
    others, sure = labelled.cells("runner_up"), labelled.confidence
    for row in labelled.auditable if labelled.layout.target.one_label else []:
        if others[row] and (confidence := sure[row]) is not None and confidence < UNSURE_BELOW:
            pair = tuple(sorted((as_text(labelled.predicted[row]), others[row])))
            counts[pair] += 1
            if counts[pair] <= EXAMPLES:
                examples[pair].append(Example(labelled.items[row]))
    return [Confusion(pair[0], pair[1], count, examples[pair]) for pair, count in counts.most_common()]
