"""LPL: the table's own confidently pseudo-labelled rows are the demonstrations (Song, Li, Li, Giunchiglia and Xu)."""

import random
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from likewise.auto.teachers.retrieval import ask_with, interleave, retrieve, tfidf
from likewise.backends import Backends
from likewise.errors import InputError
from likewise.llms.protocol import LLM, Answer
from likewise.papers.lpl.labeller import LabellerSettings, labelled_rows, rough_labels
from likewise.predictions import Item, Labelled, Outcome, Prediction
from likewise.remarks import remark
from likewise.targets.classes import reading_of
from likewise.targets.forms import Form, Reading
from likewise.task import Task


@dataclass(frozen=True)
class LplSettings(LabellerSettings):
    demonstrations: int = 3  # N, per class
    rounds: int = 3  # J
    tau: float = 0.8
    gamma: float = 0.8
    cpp: Literal["bounded", "paper"] = "bounded"
    score: Literal["both", "confidence", "perplexity"] = "both"
    ties: Literal["random", "lowest"] = "random"
    top_up: bool = False
    geometric_mean: bool = False
    full_last_round: bool = False
    proxy: str = ""


def lpl(task: Task, items: Sequence[Item], backends: Backends, settings: LplSettings) -> Outcome:
    form, llm = task.target.form(task, geometric_mean=settings.geometric_mean), backends.llm
    judge = backends.local_llm(settings.proxy, "proxy") if settings.proxy else llm
    if not judge.scores_text:
        raise InputError(
            "LPL probes the probability of whole prompts, which a server does not give. "
            "Add a local model for that with --set proxy=local, or use --method auto."
        )
    start = time.perf_counter()
    if len(task.source) or len(task.examples) or settings.labeller:
        labelled_rows(task, "lpl with a labeller")
        rough = rough_labels(task, items, backends, settings)
    else:
        rough = form.ask(judge, [form.instruction()] * len(items), items)
    seconds = time.perf_counter() - start
    outcome = run_rounds(form, items, rough, llm, judge, settings, backends.seed)
    return replace(outcome, figures={**outcome.figures, "labeller_seconds": seconds})


def run_rounds(
    form: Form, items: Sequence[Item], rough: list[Reading], llm: LLM, judge: LLM, settings: LplSettings, seed: int
) -> Outcome:
    """`judge` supplies Conf and the probes. It is the LLM itself, except in proxy mode."""
    vectors = tfidf(items)
    scores = score_items(form, judge, items, rough, settings)
    pool = {i: rough[i].answer for i in np.flatnonzero(scores > settings.tau).tolist()}
    if settings.top_up:
        pool |= _top_up(form, pool, rough, scores, settings.demonstrations)
    _remark_on_pool(form, pool, settings.demonstrations)
    trace: dict[str, list[Any]] = {
        "rough": [reading.answer for reading in rough],
        "conf": [reading.likelihood for reading in rough],
        "cpp": [score if np.isfinite(score) else None for score in scores.tolist()],
        **{name: [[] for _ in items] for name in ("pooled", "demonstrations", "answers")},
    }
    history: list[list[Reading]] = [[] for _ in items]
    sizes = []
    for done in range(1, settings.rounds + 1):
        last = done == settings.rounds
        asked = [i for i in range(len(items)) if not last or settings.full_last_round or not _is_settled(history[i])]
        members, queries = sorted(pool), [items[i] for i in asked]
        shown = Labelled([items[i] for i in members], [pool[i] for i in members])
        picks = retrieve(form, queries, vectors[asked], shown, vectors[members], settings.demonstrations)
        readings = ask_with(form, llm, queries, shown, picks)
        sizes.append(len(pool))
        for i in range(len(items)):
            trace["pooled"][i].append(pool.get(i))
        for i, some, reading in zip(asked, picks, readings, strict=True):
            history[i].append(reading)
            trace["demonstrations"][i].append([members[place] for place in interleave(some)])
            trace["answers"][i].append(reading.answer)
        if not last:
            judged = readings if judge is llm else ask_with(form, judge, queries, shown, picks)
            for i in np.flatnonzero(score_items(form, judge, items, judged, settings) > settings.gamma).tolist():
                if judged[i].answer == readings[i].answer:
                    pool.setdefault(i, readings[i].answer)
    votes = [_vote(some, settings.ties, f"{seed} {i}") for i, some in enumerate(history)]
    return Outcome(votes, {"pool_sizes": sizes, "tau": settings.tau, "gamma": settings.gamma}, trace)


def score_items(
    form: Form, llm: LLM, items: Sequence[Item], readings: list[Reading], settings: LplSettings
) -> np.ndarray:
    """Each item's CPP; minus infinity for an answer that is missing or marks nothing."""
    scored = [i for i, reading in enumerate(readings) if reading.answer not in (None, ())]
    scores, shift = np.full(len(items), -np.inf), np.zeros(len(scored))
    if not scored:
        return scores
    if settings.score != "confidence":
        # The cache answers every probe that an earlier round has made.
        probes = [form.probe(items[i], answer) for i in scored for answer in (None, readings[i].answer)]
        perplexities = np.exp([-np.mean(logprobs) for logprobs in llm.logprob([("", probe) for probe in probes])])
        shift = np.abs(perplexities[::2] - perplexities[1::2])
    confidence = np.array([1.0 if settings.score == "perplexity" else readings[i].likelihood for i in scored])
    floor = 1 / form.strata if form.strata > 1 else 0  # the Conf of a random class; a list of entities has none
    if not floor:
        confidence = _stretched(confidence, 0, otherwise=confidence)
    scores[scored] = cpp(confidence, shift, floor, bounded=settings.cpp == "bounded" or settings.score != "both")
    return scores


def cpp(confidence: np.ndarray, shift: np.ndarray, floor: float, *, bounded: bool = True) -> np.ndarray:
    """Confidence, discounted by how far the label shifts the probe's perplexity."""
    distance = shift / shift.max() if shift.max() else np.zeros_like(shift)
    if not bounded:
        return confidence / np.sqrt(np.maximum(distance, 1e-12))
    return _stretched(confidence / (1 + np.sqrt(distance)), floor, otherwise=confidence)


def _stretched(values: np.ndarray, floor: float, otherwise: np.ndarray) -> np.ndarray:
    if not np.ptp(values):
        return otherwise
    return np.minimum(1, floor + (1 - floor) * (values - values.min()) / np.ptp(values))


def _top_up(form: Form, pool: dict[int, Any], rough: list[Reading], scores: np.ndarray, wanted: int) -> dict[int, Any]:
    sizes, added = Counter(map(form.stratum, pool.values())), {}
    for i in np.argsort(-scores, kind="stable").tolist():
        if i not in pool and np.isfinite(scores[i]) and sizes[form.stratum(rough[i].answer)] < wanted:
            added[i] = rough[i].answer
            sizes[form.stratum(rough[i].answer)] += 1
    return added


def _remark_on_pool(form: Form, pool: dict[int, Any], wanted: int) -> None:
    sizes = Counter(map(form.stratum, pool.values()))
    if not pool:
        remark("No row scores above tau, so the pool is empty and the first round has no demonstrations.")
    elif any(sizes[stratum] < wanted for stratum in range(form.strata)):
        remark(f"The pool has under {wanted} rows of some labels. --set top_up=true fills it with the next best.")


def _tally(readings: list[Reading]) -> list[tuple[Any, int]]:
    return Counter(reading.answer for reading in readings if reading.answer is not None).most_common()


def _is_settled(readings: list[Reading]) -> bool:
    """Whether one more vote cannot even tie."""
    counts = [count for _, count in _tally(readings)] + [0, 0]
    return counts[0] - counts[1] > 1


def _vote(readings: list[Reading], ties: str, seed: str) -> Prediction:
    tally = _tally(readings)
    if not tally:
        return readings[-1]
    tied = sorted(answer for answer, count in tally if count == tally[0][1])
    winner = tied[0] if ties == "lowest" else random.Random(seed).choice(tied)
    valid = [reading for reading in readings if reading.answer is not None]
    chosen = next(reading for reading in valid if reading.answer == winner)
    if chosen.probabilities is None:
        return replace(chosen, confidence=float(np.mean([one.likelihood * (one.answer == winner) for one in valid])))
    mean = np.log(np.mean([reading.probabilities for reading in valid], axis=0) + 1e-300)
    return replace(reading_of(Answer(mean.tolist()), best=winner), notes=chosen.notes)
