"""From texts to proposed labels: group a bounded sample, name the groups, then count with the one model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from likewise import progress
from likewise.auto.head.training_set import label_names
from likewise.auto.labelling import first_model, lowest_hashes, sample_size
from likewise.auto.model import CHUNK_ROWS
from likewise.auto.sampler import representatives
from likewise.backends import Backends
from likewise.discovery.coverage import missing_groups
from likewise.discovery.grouping import Tree, described
from likewise.discovery.naming import Proposal, named_by_keywords, named_by_llm, told_apart
from likewise.discovery.steering import answers, steered
from likewise.encoders.encoder import unit
from likewise.llms.protocol import LLM
from likewise.predictions import Labelled
from likewise.remarks import remark
from likewise.targets.forms import shorten
from likewise.task import Task

SAMPLE_ROWS, SAMPLE_EXAMPLES = 8000, 2000  # Ward's tree takes memory in the square of their sum
LLM_ROWS = 500  # are asked --about
TEXT_WEIGHT = 0.5  # beside an LLM's answer
TYPICAL_ROWS, TYPICAL_SHARE = 10, 0.9  # spread over that share of a group's rows, leaving out the oddest
TYPICAL_WORDS = 250  # so that ten texts fit a workbook's cell
SMALLEST_NEW = 3  # texts; fewer are oddities


def propose(
    task: Task, texts: Counter[str], count: int | None, about: str | None, backends: Backends, llm: LLM | None
) -> list[Proposal]:
    """The largest first. `texts` are those of the unlabelled rows, and `task` has the labels that exist."""
    known = task.examples + task.source
    own, examples = _sample(list(texts), SAMPLE_ROWS, backends), _sample(known.items, SAMPLE_EXAMPLES, backends)
    sample = list(dict.fromkeys([*examples, *own]))
    seen = steered(sample, about, backends.encoder) if about else sample
    encoded = backends.text_encoder.encode(seen)
    vectors, kept = described(encoded.layers), np.arange(len(sample))
    if about and llm:
        kept, vectors = _with_answers(sample, len(examples), vectors, about, count, backends, llm)
    is_example = kept < len(examples)

    tree = Tree.grow(vectors)
    if task.labels:
        groups = tree.groups(min(len(kept), max(tree.best_count(), len(task.labels) + (count or 1))))
        names, label_of, plain = label_names(task), dict(iter(known)), encoded.vectors[kept]
        named = backends.text_encoder.encode(names.items).vectors if names else plain[:0]
        labels = np.array([*(label_of[sample[row]] for row in kept[is_example]), *names.answers])
        chosen = missing_groups(plain, groups, is_example, named, labels, count)
    else:
        groups = tree.groups(count or tree.best_count())
        chosen = list(range(groups.max() + 1))
    members = [np.flatnonzero((groups == group) & ~is_example) for group in chosen]
    members = [rows for rows in members if len(rows) >= (SMALLEST_NEW if task.labels and not count else 1)]
    if not members:
        return []

    typical = [kept[_typical(rows, tree, backends.seed)].tolist() for rows in members]
    shown = [[shorten(sample[row], TYPICAL_WORDS) for row in rows] for rows in typical]
    proposals = named_by_keywords(seen, [kept[rows].tolist() for rows in members], shown)
    proposals = told_apart(named_by_llm(proposals, llm, about) if llm else proposals, task.labels)
    return sorted(_counted(proposals, task, texts, backends), key=lambda one: -one.rows)


def _sample(texts: Sequence[str], size: int, backends: Backends) -> list[str]:
    """The same texts in the same order, however the table is sorted."""
    return lowest_hashes(set(texts), size, backends.seed)


def _with_answers(
    sample: list[str], examples: int, vectors: np.ndarray, about: str, count: int | None, backends: Backends, llm: LLM
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that the LLM answered, and their vectors led by its answers. With too few, all rows as they were."""
    wanted = backends.asking.llm_rows
    most = len(sample) if wanted == "all" else int(wanted or max(LLM_ROWS, TYPICAL_ROWS * (count or 0)))
    asked = [*range(min(examples, most // 2)), *range(examples, len(sample))][:most]
    said = dict(zip(asked, answers([sample[row] for row in asked], about, llm), strict=True))
    kept = np.array([row for row in asked if said[row]], int)
    if (kept >= examples).sum() < max(2, count or 0) or len(kept) < len(asked) / 2:
        remark("The LLM answered --about for too few rows, so the rows are grouped without its answers.")
        return np.arange(len(sample)), vectors
    layers = backends.text_encoder.encode([said[row] for row in kept.tolist()]).layers
    return kept, unit(np.hstack([described(layers), TEXT_WEIGHT * vectors[kept]]))


def _typical(rows: np.ndarray, tree: Tree, seed: int) -> np.ndarray:
    """Rows from all parts of a group, the most central first."""
    vectors = tree.vectors[rows]
    order = np.argsort(-vectors @ vectors.mean(0), kind="stable")
    core = order[: max(TYPICAL_ROWS, round(TYPICAL_SHARE * len(rows)))]
    return rows[core[np.sort(representatives(vectors[core], TYPICAL_ROWS, seed))]]


def _counted(proposals: list[Proposal], task: Task, texts: Counter[str], backends: Backends) -> list[Proposal]:
    """With the rows that each would get from `label` without an LLM, beside the labels that exist."""
    first = len(task.labels)
    if first + len(proposals) == 1:
        return [replace(proposals[0], rows=texts.total())]
    typical = Labelled.of((text, label) for label, one in enumerate(proposals, first) for text in one.examples)
    task = replace(
        task,
        labels=[*task.labels, *(one.label for one in proposals)],
        descriptions=[*task.descriptions, *(one.description for one in proposals)],
    ).with_examples(typical=typical)
    items, sizes = list(texts), Counter[int]()
    model = first_model(task, _sample(items, sample_size(task), backends), backends)
    model = replace(model, head=model.head.for_prediction())
    for _, chunk in progress.chunks("Counting", items, CHUNK_ROWS):
        for text, prediction in zip(chunk, model.predict(chunk), strict=True):
            sizes[prediction.answer] += texts[text]
    return [replace(one, rows=sizes[label]) for label, one in enumerate(proposals, first)]
