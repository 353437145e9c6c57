"""LPL's baselines. Each chooses labelled demonstrations in its own way, then asks as LPL does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from likewise.auto.teachers.retrieval import Picks, ask_with, or_empty, places_of, retrieve, strata_of
from likewise.backends import Backends
from likewise.errors import InputError
from likewise.papers.lpl.fine_tuning import tune_retriever
from likewise.papers.lpl.labeller import labelled_rows
from likewise.papers.settings import NoSettings
from likewise.predictions import Item, Labelled, Outcome, flat
from likewise.runtime.training import Schedule
from likewise.targets.forms import Form
from likewise.task import Task

BM25_K1, BM25_B = 1.5, 0.75


@dataclass(frozen=True)
class Settings:
    demonstrations: int = 3  # per class


@dataclass(frozen=True)
class MdlSettings(Settings):
    candidates: int = 30  # over all classes
    sets: int = 10


@dataclass(frozen=True)
class ConeSettings(Settings):
    candidates: int = 10  # per class


@dataclass(frozen=True)
class DiclSettings(Settings):
    alpha: float = 0.5


@dataclass(frozen=True)
class DriclSettings(Settings):
    retriever: str = "sentence-transformers/gtr-t5-base"
    queries: int = 1000
    candidates: int = 20
    keep: int = 3  # positives, and as many negatives
    learning_rate: float = 2e-5


@dataclass(frozen=True)
class Search:
    form: Form
    items: Sequence[Item]
    pool: Labelled
    backends: Backends

    def vectors(self, encode: Callable[[list[str]], np.ndarray] | None = None) -> list[np.ndarray]:
        """The items' and the pool's."""
        texts = [flat(item) for item in [*self.items, *self.pool.items]]
        return np.split(encode(texts) if encode else self.backends.encoder.encode(texts).vectors, [len(self.items)])

    def best(self, count: int, vectors: Sequence[Any] | None = None) -> list[Picks]:
        queries, stored = vectors or self.vectors()
        return retrieve(self.form, self.items, queries, self.pool, stored, count)

    def shown(self, place: int) -> str:
        return self.form.instruction() + self.form.demonstration(self.pool.items[place], self.pool.answers[place])

    def need_text_scores(self, method: str) -> None:
        if not self.backends.llm.scores_text:
            raise InputError(
                f"{method} needs the probability of a given text, which a server does not give. Use a local LLM."
            )


def pick_random(search: Search, settings: Settings) -> list[Picks]:
    random, places = np.random.default_rng(search.backends.seed), places_of(search.pool)
    strata = strata_of(search.form, search.pool)
    allowed = (
        [np.setdiff1d(some, places[item]) if item in places else some for some in strata] for item in search.items
    )
    return [
        [random.choice(some, min(len(some), settings.demonstrations), False).tolist() for some in each]
        for each in allowed
    ]


def bm25(queries: Sequence[Item], pool: Sequence[Item]) -> tuple[Any, Any]:
    """Two matrices whose rows' inner products are BM25 scores."""
    from sklearn.feature_extraction.text import CountVectorizer

    counts = or_empty(lambda: CountVectorizer().fit_transform(map(flat, [*queries, *pool])), len(queries) + len(pool))
    asked, stored = counts[: len(queries)], counts[len(queries) :].tocoo()
    lengths = np.bincount(stored.row, stored.data, len(pool))
    documents = np.bincount(stored.col, minlength=counts.shape[1])
    idf = np.log(1 + (len(pool) - documents + 0.5) / (documents + 0.5))
    damping = BM25_K1 * (1 - BM25_B + BM25_B * lengths[stored.row] / lengths.mean())
    stored.data = idf[stored.col] * stored.data * (BM25_K1 + 1) / (stored.data + damping)
    return asked, stored.tocsr()


def pick_bm25(search: Search, settings: Settings) -> list[Picks]:
    return search.best(settings.demonstrations, bm25(search.items, search.pool.items))


def pick_knn(search: Search, settings: Settings) -> list[Picks]:
    return search.best(settings.demonstrations)


def pick_mdl(search: Search, settings: MdlSettings) -> list[Picks]:
    """Of the nearest set and some random ones, the set that leaves the LLM least in doubt (Wu et al., 2023)."""
    if not search.backends.llm.scores_answers:
        raise InputError("mdl needs the probabilities of answers, which this server does not give. Try --method knn.")
    random, count = np.random.default_rng(search.backends.seed), settings.demonstrations
    near = search.best(max(count, settings.candidates // search.form.strata))
    sets = [
        [[some[:count] for some in picks]]
        + [[random.permutation(some)[:count].tolist() for some in picks] for _ in range(settings.sets - 1)]
        for picks in near
    ]
    repeated = [item for item in search.items for _ in range(settings.sets)]
    readings = ask_with(
        search.form, search.backends.llm, repeated, search.pool, [picks for some in sets for picks in some]
    )
    doubts = np.reshape([np.inf if r.answer is None else r.entropy for r in readings], (-1, settings.sets))
    return [some[best] for some, best in zip(sets, doubts.argmin(1), strict=True)]


def pick_cone(search: Search, settings: ConeSettings) -> list[Picks]:
    """The candidates after which, each alone, the query is least surprising (Peng et al., 2024)."""
    search.need_text_scores("cone")
    near = search.best(max(settings.candidates, settings.demonstrations))
    pairs = [
        (search.shown(place), search.form.show(item))
        for item, picks in zip(search.items, near, strict=True)
        for some in picks
        for place in some
    ]
    surprises = (-sum(logprobs) for logprobs in search.backends.llm.logprob(pairs))
    return [
        [sorted(some, key=lambda _: next(surprises))[: settings.demonstrations] for some in picks] for picks in near
    ]


def pick_dicl(search: Search, settings: DiclSettings) -> list[Picks]:
    """Near the query and far from each other, by maximal marginal relevance (Kapuriya et al., 2025)."""
    queries, stored = vectors = search.vectors()

    def diverse(query: np.ndarray, candidates: list[int]) -> list[int]:
        chosen, rest = candidates[:1], candidates[1:]
        while rest and len(chosen) < settings.demonstrations:
            near, repeated = (1 + stored[rest] @ query) / 2, (1 + (stored[rest] @ stored[chosen].T).max(1)) / 2
            chosen.append(rest.pop(int(np.argmax(settings.alpha * near - (1 - settings.alpha) * repeated))))
        return chosen

    near = search.best(3 * settings.demonstrations, vectors)
    return [[diverse(query, some) for some in picks] for query, picks in zip(queries, near, strict=True)]


def pick_dricl(search: Search, settings: DriclSettings) -> list[Picks]:
    """Train a retriever to find the demonstrations that help this LLM most (Luo et al., 2023)."""
    search.need_text_scores("dricl")
    form, pool, backends = search.form, search.pool, search.backends
    files, random = backends.find(settings.retriever), np.random.default_rng(backends.seed)
    queries = pool.take(random.permutation(len(pool))[: settings.queries])
    asked, stored = bm25(queries.items, pool.items)
    one_stratum = Labelled(pool.items, [0] * len(pool))
    candidates = [picks[0] for picks in retrieve(form, queries.items, asked, one_stratum, stored, settings.candidates)]
    pairs = [
        (search.shown(place) + form.show(item) + form.cue, f" {form.written(item, answer)}")
        for item, answer, some in zip(queries.items, queries.answers, candidates, strict=True)
        for place in some
    ]
    helps, triples = map(sum, backends.llm.logprob(pairs)), []
    for item, some in zip(queries.items, candidates, strict=True):
        ranked = [flat(pool.items[place]) for place in sorted(some, key=lambda _: -next(helps))]
        keep = min(settings.keep, len(ranked) // 2)
        triples += [(flat(item), positive, ranked[-1 - random.integers(keep)]) for positive in ranked[:keep]]
    if not triples:
        raise InputError("dricl needs at least three labelled rows and two candidates to train its retriever.")
    encode = tune_retriever(files, backends.hardware, triples, Schedule(1, settings.learning_rate, 16, backends.seed))
    return search.best(settings.demonstrations, search.vectors(encode))


def demonstrating(
    pick: Callable[[Search, Any], list[Picks]],
) -> Callable[[Task, Sequence[Item], Backends, Any], Outcome]:
    """The method that asks with the demonstrations that `pick` chooses."""

    def method(task: Task, items: Sequence[Item], backends: Backends, settings: Any) -> Outcome:
        search = Search(
            task.target.form(task), items, labelled_rows(task, pick.__name__.removeprefix("pick_")), backends
        )
        picks = pick(search, settings)
        return Outcome(list(ask_with(search.form, backends.llm, items, search.pool, picks)))

    return method


def zero_shot(task: Task, items: Sequence[Item], backends: Backends, settings: NoSettings) -> Outcome:
    form = task.target.form(task)
    return Outcome(list(form.noted(items, form.ask(backends.llm, [form.instruction()] * len(items), items))))
