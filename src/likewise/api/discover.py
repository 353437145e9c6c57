"""`likewise.discover`: a label list to edit, from a table that nobody has read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from likewise.calls import DiscoverCall, public
from likewise.errors import InputError
from likewise.job.prepare import Job, files_of, read_job
from likewise.options import PathName
from likewise.predictions import Labelled
from likewise.remarks import remark, remarks_so_far
from likewise.tables.files import check_output, extension_of, write_table
from likewise.tables.records import to_records
from likewise.tables.table import Column, Table
from likewise.targets.labels import MAX_CLASSES
from likewise.task import Task

if TYPE_CHECKING:
    from likewise.discovery.naming import Proposal

WITHOUT_LISTS = (".csv", ".tsv", ".xlsx")


@dataclass(frozen=True)
class LabelList:
    """Proposed labels, the largest first. `labels=` takes it as it is, or its `table`, or the file that it saves."""

    _proposals: Sequence["Proposal"]
    _inputs: Sequence[Path] = field(repr=False)
    remarks: list[str] = field(default_factory=remarks_so_far)  # what was skipped or assumed

    @property
    def labels(self) -> list[str]:
        return [one.label for one in self._proposals]

    @property
    def table(self) -> list[dict[str, Any]]:
        """A dictionary for each label, with its `label`, `description`, `rows`, `keywords` and `examples`."""
        return list(to_records(self._table(lists=True)))

    def __iter__(self) -> Any:
        return iter(self.table)

    def __len__(self) -> int:
        return len(self._proposals)

    def save(self, path: PathName) -> None:
        """An earlier list of that name that a person has edited is kept under another name."""
        file = Path(path).expanduser()
        check_output(file, self._inputs, "other")
        write_table(self._table(lists=extension_of(file) not in WITHOUT_LISTS), file, role="other")

    def _table(self, *, lists: bool) -> Table:
        some = self._proposals
        columns = [
            Column("label", self.labels),
            Column("description", [one.description for one in some]),
            Column("rows", [one.rows for one in some], kind=int),
            Column("keywords", [", ".join(one.keywords) for one in some]),
            Column("examples", [list(one.examples) if lists else "\n".join(one.examples) for one in some]),
        ]
        return Table(columns, "the label list")


@public(DiscoverCall)
def discover(call: DiscoverCall) -> LabelList:
    """Propose labels for a table or, where it has examples or `labels` is given, only those that are missing."""
    inputs = files_of(call.data, call)
    if call.output:
        check_output(Path(call.output).expanduser(), inputs, "other")
    if call.n is not None and not (isinstance(call.n, Integral) and 1 <= call.n <= MAX_CLASSES):
        raise InputError(f"-n must be a whole number from 1 to {MAX_CLASSES:,}, not {call.n!r}.")
    if call.about is not None and not (isinstance(call.about, str) and call.about.strip()):
        raise InputError('--about takes a few words, such as "the complaint". Give some, or leave it out.')
    job = read_job(call.data, call, need_labels=False)
    task, texts = _existing(job), _open_texts(job, call.n)
    from likewise.discovery.proposing import propose
    from likewise.job.run import open_backends

    backends = open_backends(job, call)
    llm = backends.llm if call.names_llm else None
    backends.cache.rereads = True
    found = LabelList(propose(task, texts, call.n and int(call.n), call.about, backends, llm), inputs)
    if task.labels and not task.examples + task.source:
        remark("The existing labels have no examples, so only their names show what they cover. Some may cover more.")
    if call.n and 0 < len(found) < call.n:
        remark(f"The existing labels leave only {len(found):,} of the table's groups uncovered, not {call.n:,}.")
    if call.output:
        found.save(call.output)
    return found


def _existing(job: Job) -> Task:
    """The job's labels as plain classes, without that of --other."""
    task = job.task
    if task.paired or task.target.has_offsets:
        raise InputError("discover groups single texts, not pairs or entities. Name a column with --text.")

    def single(rows: Labelled) -> Labelled:
        return Labelled.of(
            (text, one) for text, all_ in rows for one in task.target.labels_in(all_) if one != task.other
        )

    named = slice(task.other)
    return Task(
        task.labels[named], task.descriptions[named], examples=single(task.examples), source=single(task.source)
    )


def _open_texts(job: Job, wanted: int | None) -> Counter[str]:
    """Those of the rows that have no label, or that of --other, with how many rows have each."""
    target, other = job.task.target, job.task.other
    rows = [
        (item, given) for item, given, chosen in zip(job.items, job.given, job.chosen, strict=True) if item and chosen
    ]
    texts = Counter(item for item, given in rows if given is None or set(target.labels_in(given)) <= {other})
    if rows and not texts:
        raise InputError(
            f"Every row of {job.table.title} has a label in {job.layout.label!r}, so none is missing. "
            "To propose labels afresh, name a new column with --label, such as --label topic."
        )
    if len(texts) < max(2, wanted or 0):
        has = f"{job.table.title} has {len(texts):,} different unlabelled text{'s' * (len(texts) != 1)}"
        if len(texts) < 2:
            raise InputError(f"There is nothing to group: {has}. Give more rows, or check --text and --where.")
        raise InputError(f"-n asks for {wanted:,} labels, but {has}. Ask for fewer, or leave -n out.")
    return texts
