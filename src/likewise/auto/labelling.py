"""`auto` from end to end: fit on the examples and a bounded sample of the table, then label all of it."""

import hashlib
import heapq
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from likewise import progress
from likewise.auto import cascade
from likewise.auto.head.coverage import remark_on_gap
from likewise.auto.kinds import KINDS
from likewise.auto.known import Known
from likewise.auto.loop import teach
from likewise.auto.model import Model
from likewise.auto.other import Other, fit_novelty, without_other
from likewise.auto.reader_choice import reader_may_help, with_reader
from likewise.auto.spending import UNSURE_SHARE, bought, llm_rows, mean_confidence
from likewise.auto.teachers.reranking import TRIAL_ROWS
from likewise.auto.teachers.shortlists import tokens_a_row
from likewise.backends import Backends
from likewise.llms.local.llm import LocalLLM
from likewise.llms.speed import local_seconds
from likewise.predictions import Item, Outcome, Prediction, keeps_probabilities
from likewise.remarks import remark
from likewise.task import Task
from likewise.wording import counted

SAMPLE_ROWS = 20_000
SAMPLE_CELLS = 5_000_000  # rows x labels
FIRST_LLM_ROWS = 2000  # go to the sample whatever its share of the table, since their answers also teach the head


def sample_hash(item: Item, seed: int) -> bytes:
    """The sample is the items with the lowest hashes. So it can be drawn from a stream, in any order."""
    return hashlib.blake2b(f"{seed} {item}".encode(errors="surrogatepass"), digest_size=8).digest()


def lowest_hashes(items: Iterable[Item], count: int, seed: int) -> list[Item]:
    """Lowest first, so that any first part is a sample too."""
    return heapq.nsmallest(count, items, lambda item: sample_hash(item, seed))


def sample_size(task: Task) -> int:
    return min(SAMPLE_ROWS, SAMPLE_CELLS // len(task.labels))


def first_model(task: Task, sample: Sequence[Item], backends: Backends) -> Model:
    """Fitted to what the task gives, before any teacher is asked."""
    other = None
    if task.other is not None:
        other = Other(task.other, fit_novelty(task, backends.encoder, sample), backends.encoder)
    task, known = without_other(task), Known.of(task)
    return Model(known, KINDS[task.target.name].head(task, sample, known, backends), other)


def fit(
    task: Task, items: Sequence[Item], backends: Backends, rows: int | None = None, *, asks_later: bool = True
) -> Model:
    """`rows` counts the items to label, where `items` holds only a part that includes the sample.

    Unless it `asks_later`, the model spends all of the LLM's rows on the sample.
    """
    rows, asking, size = len(items) if rows is None else rows, backends.asking, sample_size(task)
    skims = rows >= cascade.FEWEST_ROWS and cascade.may_skim(task, backends)
    sample = lowest_hashes(items, size, backends.seed) if skims or len(items) > size else items
    # Beyond the sample, imputing would save little and cost every row accuracy. An LLM and --save need real vectors.
    imputes = skims and rows <= SAMPLE_ROWS and not (asking.names_llm or getattr(backends.options, "save", None))
    imputes = imputes and len(task.examples) > 0  # from names alone, imputed rows shift whole groups between labels
    model = (_imputed_model if imputes else first_model)(task, sample, backends)
    remark_on_gap(model.head.gap)
    model = with_reader(model, rows)
    if model.head.is_blind or asking.names_llm or (asking.allows_llm and model.head.wants_llm):
        model = _taught_by_llm(model, rows if asks_later else len(sample), backends)
    if skims and rows > len(sample) and not model.spare_rows and not model.head.is_blind:
        model = cascade.with_skimmer(model)
    return replace(model, head=model.head.for_prediction())


def _imputed_model(task: Task, sample: Sequence[Item], backends: Backends) -> Model:
    """As `first_model`. But where the encoder alone will do, the sample's easy rows are not encoded."""
    backends.cache.rereads = True
    first = first_model(task, sample[: cascade.FIRST_ROWS], backends)
    model = None if first.head.is_blind or reader_may_help(first.head) else cascade.imputed(first, sample)
    return model if model and not reader_may_help(model.head) else first_model(task, sample, backends)


def _taught_by_llm(model: Model, rows: int, backends: Backends) -> Model:
    llm = backends.llm
    teacher = KINDS[model.task.target.name].teacher(model, llm)
    if teacher is None:
        remark(f"On a trial, {llm.name} added nothing to the encoder, so it gets no say.")
        return model
    share = 1.0 if model.head.needs_teacher or teacher.least_gain else UNSURE_SHARE  # it stops by itself if it can
    budget = llm_rows(backends, rows, share)
    if isinstance(llm, LocalLLM) and budget and teacher.price:
        seconds = progress.duration(local_seconds(budget * teacher.price, llm.hardware, llm.files))
        progress.say(f"Asking {llm.name} about {counted(budget, 'row')} should take about {seconds}.")
    if (beyond := rows - len(model.head.sample)) and teacher.price:  # so that a cap is not spent on the first chunks
        budget = int(min(budget, backends.asking.affordable_tokens / teacher.price + teacher.batch))
    spare = min(budget * beyond // max(1, rows), max(0, budget - FIRST_LLM_ROWS))
    before = mean_confidence(model.predict(model.head.sample[: model.head.search_rows]))
    teacher.figures |= {"most_llm_rows": budget, "accuracy_without_llm": before}
    share, thrifty = budget / rows if rows and share < 1 else share, backends.asking.llm_rows is None
    return replace(teach(model, teacher, budget - spare, share, thrifty=thrifty), spare_rows=spare)


def label_items(model: Model, items: Sequence[Item]) -> list[Prediction]:
    sample, wanted = model.head.sample, getattr(model.head.backends.options, "probabilities", False)
    keep = keeps_probabilities(len(items), len(model.task.labels), wanted=wanted)
    found = dict(zip(sample, model.predict(sample, probabilities=keep), strict=True))
    rest = [item for item in items if item not in found]
    found.update(zip(rest, model.predict(rest, model.spare_rows, probabilities=keep), strict=True))
    return [found[item] for item in items]


def outcome_of(model: Model, items: Sequence[Item], rows: int) -> Outcome:
    predictions, task, backends = label_items(model, items), model.task, model.head.backends
    figures: dict[str, Any] = {}
    if model.teacher:
        figures = bought(model, model.teacher, predictions, rows)
    elif "llm" not in backends.in_use and task.target.one_label and not task.paired:
        asked = llm_rows(backends, rows, UNSURE_SHARE)
        tokens = (asked + TRIAL_ROWS) * tokens_a_row(items, len(task.labels))
        figures["llm_would_take"] = {"rows": asked, "seconds": local_seconds(tokens, backends.hardware)}
    if model.other:
        figures["other_groups"] = model.other.groups(items, predictions)
    return Outcome(predictions, figures, doubted=model.head.doubted())


def auto(task: Task, items: Sequence[Item], backends: Backends) -> Outcome:
    return outcome_of(fit(task, items, backends), items, len(items))
