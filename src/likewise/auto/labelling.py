"""Fit on the examples and a bounded sample of the table, then label it chunk by chunk."""

import hashlib
import heapq
from collections.abc import Sequence
from dataclasses import dataclass

from likewise import progress
from likewise.auto.model import ClassModel, fit_classes
from likewise.auto.other import Other, fit_novelty, without_other
from likewise.auto.teachers.marking import EntityModel, fit_entities
from likewise.auto.teachers.reranking import TRIAL_ROWS
from likewise.auto.teachers.shortlists import expected_tokens
from likewise.backends import Backends
from likewise.papers.settings import NoSettings
from likewise.task import Item, Outcome, Prediction, Task

SAMPLE_ROWS = 20_000
SAMPLE_CELLS = 5_000_000  # rows x labels
CHUNK_ROWS = 8192
UNSURE_SHARE = 0.2
FIRST_LLM_ROWS = 2000  # go to the sample whatever its share of the table, since their answers also teach the head


@dataclass(frozen=True)
class Model:
    reader: ClassModel | EntityModel
    other: Other | None
    sample: list[Item]
    rows: int  # to label in all
    spare_llm_rows: int  # for those beyond the sample

    def predict(self, items: Sequence[Item], llm_rows: int = 0) -> list[Prediction]:
        predictions = self.reader.predict(items, llm_rows)
        return self.other.apply(items, predictions) if self.other and items else predictions

    def allowance(self, start: int, count: int, total: int) -> int:
        """The spare LLM rows that fall to a chunk of so many."""
        return self.spare_llm_rows * (start + count) // total - self.spare_llm_rows * start // total

    def outcome(self, items: Sequence[Item], predictions: list[Prediction], backends: Backends) -> Outcome:
        figures = dict(self.reader.figures)
        if isinstance(self.reader, EntityModel):
            return Outcome(predictions, figures)
        if not backends.llms and self.reader.task.kind == "classes" and items:
            rows = backends.llm_rows(self.rows, UNSURE_SHARE)
            tokens = expected_tokens(items, len(self.reader.task.labels), rows + TRIAL_ROWS)
            figures["llm_would_take"] = {"rows": rows, "seconds": backends.seconds_for(tokens)}
        if self.other:
            figures["other_groups"] = self.other.groups(items, predictions)
        return Outcome(predictions, figures, doubted=self.reader.doubted)


def lot(item: Item, seed: int) -> bytes:
    """The sample is the items with the lowest hashes. So it can be drawn from a stream, in any order."""
    return hashlib.blake2b(f"{seed} {item}".encode(errors="surrogatepass"), digest_size=8).digest()


def fit(task: Task, items: Sequence[Item], backends: Backends, rows: int | None = None) -> Model:
    """`rows` counts the items to label, where `items` holds only a part that includes the sample."""
    rows = len(items) if rows is None else rows
    other = None if task.other is None else Other(task.other, fit_novelty(task, backends.encoder), backends.encoder)
    task = without_other(task)
    sample, size = list(items), min(SAMPLE_ROWS, SAMPLE_CELLS // len(task.labels))
    if len(items) > size:
        sample = [
            items[i] for i in sorted(heapq.nsmallest(size, range(len(items)), lambda i: lot(items[i], backends.seed)))
        ]
    share = _llm_share(task, backends)
    budget = backends.llm_rows(rows, share) if share else 0
    spare = min(budget * (rows - len(sample)) // max(1, rows), max(0, budget - FIRST_LLM_ROWS))
    fit_kind = fit_entities if task.kind == "entities" else fit_classes
    reader = fit_kind(task, sample, backends, budget - spare, budget / rows if rows else share)
    return Model(reader, other, sample, rows, spare)


def _llm_share(task: Task, backends: Backends) -> float:
    """The share of rows that go to an LLM unless --llm-rows says otherwise."""
    if not backends.llm_allowed:
        return 0.0
    has_first_guess = len(task.examples) or (task.kind == "entities" and len(task.source))
    return UNSURE_SHARE * backends.llm_named if has_first_guess else 1.0


def auto(task: Task, items: Sequence[Item], backends: Backends, settings: NoSettings) -> Outcome:
    model = fit(task, items, backends)
    found = dict(zip(model.sample, model.predict(model.sample), strict=True))
    rest = [item for item in items if item not in found]
    for start, chunk in progress.chunks("Labelling", rest, CHUNK_ROWS):
        found.update(zip(chunk, model.predict(chunk, model.allowance(start, len(chunk), len(rest))), strict=True))
    return model.outcome(items, [found[item] for item in items], backends)
