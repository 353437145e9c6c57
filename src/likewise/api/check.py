"""`likewise.check`."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from likewise.api.sheets import Sheet, check_count
from likewise.calls import CheckCall, public
from likewise.errors import InputError, listing
from likewise.job.examples import CORRECTION, ERROR_CHANCE
from likewise.job.matching import ROW_KEY, row_keys
from likewise.job.prepare import Job, files_of, read_job
from likewise.remarks import remark, remarks_so_far
from likewise.tables.table import Column, folded

if TYPE_CHECKING:
    from likewise.auto.checking.suspects import Suspect

MOST_CONFUSED = 10
FEW_ROWS = 5  # of a label
FIRST_EXAMPLES = 100  # the head is needed only for its vectors, so it is taught no more than these


@dataclass(frozen=True)
class Suspects(Sheet):
    """The rows whose label is likeliest to be wrong, worst first, with an empty `correction` column."""

    checked: int  # rows with a text and a label
    estimated_wrong: float  # of those
    confused: list[dict[str, Any]]  # `given`, `suggested` and how many `rows`, the commonest first
    remarks: list[str]


@public(CheckCall)
def check(call: CheckCall) -> Suspects:
    """The given labels most likely to be wrong. With `correction` filled in, the sheet can be given as `examples`."""
    if call.n is not None:
        check_count(call.n)
    if call.entities or call.source:
        raise InputError("check judges the labels of a table's own rows. Leave out --entities and --source.")
    job = read_job(call.data, call, answered=True)
    rows = [row for row, item in enumerate(job.items) if item and job.chosen[row] and job.given[row] is not None]
    from likewise.auto.checking.suspects import worst_of

    verdicts = {(one.item, one.given): one for one in _suspects(job, call, rows)}
    suspects = {row: verdicts[job.items[row], job.given[row]] for row in rows}
    wrong = sum(one.chance for one in suspects.values())
    if call.n and call.n > len(rows):
        remark(f"Only {len(rows):,} rows have a text and a label, so the sheet has them all.")
    worst = worst_of(suspects, call.n)

    def cells(name: str, answers: list[Any]) -> Column:
        return Column(name, [job.layout.target.cell(answer, None, job.labels) for answer in answers])

    some = job.table.take(worst)
    added = [
        Column(ROW_KEY, row_keys(some, [job.items[row] for row in worst])),
        *([cells("given", [job.given[row] for row in worst])] if call.examples is not None else []),
        cells("suggested", [suspects[row].suggested for row in worst]),
        Column(ERROR_CHANCE, [round(suspects[row].chance, 3) for row in worst], kind=float),
        Column(CORRECTION, [None] * len(worst)),
    ]
    kept = some.without(name for name in some.names if folded(name) == ROW_KEY)
    choices, confused = job.labels.values if job.layout.target.one_label else [], _confused(job, suspects)
    figures = len(rows), wrong, confused, list(remarks_so_far())
    return Suspects(worst, call.data, kept, added, choices, files_of(call.data, call), *figures)


def _suspects(job: Job, call: CheckCall, rows: list[int]) -> list["Suspect"]:
    from likewise.auto.checking.suspects import FEWEST_TEXTS, find_suspects, fitted_items
    from likewise.auto.labelling import first_model
    from likewise.job.run import open_backends

    task, examples = job.task, job.task.examples
    sample = fitted_items(examples, len(task.labels), call.seed)
    if min(len(rows), len(sample)) < FEWEST_TEXTS:
        raise InputError(
            f"Only {min(len(rows), len(sample))} different texts of {job.table.title} have a label, and each is judged "
            f"by the others. Label at least {FEWEST_TEXTS}, or name the label column with --label."
        )
    sizes = Counter(label for answer in examples.answers for label in task.target.labels_in(answer))
    if few := [task.labels[label] for label, size in sizes.items() if size < FEW_ROWS]:
        remark(f"Fewer than {FEW_ROWS} rows have {listing(few)}, so those rows may be suspected for that alone.")
    first = set(sample[:FIRST_EXAMPLES])
    taught = examples.take([place for place, item in enumerate(examples.items) if item in first])
    model = first_model(replace(task, other=None, examples=taught), sample, open_backends(job, call))
    return find_suspects(model, examples)


def _confused(job: Job, suspects: dict[int, "Suspect"]) -> list[dict[str, Any]]:
    """With several labels a row, a label that is only added or only dropped is paired with None."""
    rows: dict[tuple[Any, Any], float] = defaultdict(float)
    for one in suspects.values():
        given, suggested = (set(job.layout.target.labels_in(answer)) for answer in (one.given, one.suggested))
        for old in given - suggested or [None]:
            for new in suggested - given or [None]:
                rows[old, new] += one.chance
    values = dict(enumerate(job.labels.values))
    return [
        {"given": values.get(old), "suggested": values.get(new), "rows": round(count, 1)}
        for (old, new), count in sorted(rows.items(), key=lambda pair: -pair[1])[:MOST_CONFUSED]
        if count >= 1.5
    ]
