"""Choose demonstrations from a pool, balanced across labels, and ask an LLM with them."""

from collections.abc import Callable, Sequence
from itertools import chain, zip_longest
from typing import Any

import numpy as np
from scipy import sparse

from likewise.auto.head.neighbours import BLOCK_CELLS
from likewise.llms.protocol import LLM
from likewise.predictions import Item, Labelled, flat
from likewise.targets.forms import REPLY_TOKENS, Form, Reading

Picks = list[list[int]]  # for each stratum, places in the pool, best first


def tfidf(items: Sequence[Item]) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer  # a second that most jobs need not spend

    return or_empty(lambda: TfidfVectorizer().fit_transform(map(flat, items)), len(items))


def or_empty(count: Callable[[], Any], rows: int) -> Any:
    try:
        return count()
    except ValueError:  # no text has a word in it
        return sparse.csr_matrix((rows, 1))


def retrieve(form: Form, items: Sequence[Item], queries: Any, pool: Labelled, stored: Any, count: int) -> list[Picks]:
    """For each item, the best `count` of each stratum by inner product, never its own text. Earlier wins a tie."""
    members, places = strata_of(form, pool), places_of(pool)
    picks: list[Picks] = []
    step = max(1, BLOCK_CELLS // max(1, len(pool)))
    for start in range(0, len(items), step):
        scores = queries[start : start + step] @ stored.T
        scores = scores.toarray() if sparse.issparse(scores) else scores
        scores = scores.astype(float).round(12)  # sums that differ only in their order still tie
        for row, item in enumerate(items[start : start + step]):
            scores[row, places.get(item, [])] = -np.inf
        best = [some[np.argsort(-scores[:, some], axis=1, kind="stable")[:, :count]] for some in members]
        picks += [
            [[int(i) for i in some[row] if scores[row, i] > -np.inf] for some in best] for row in range(len(scores))
        ]
    return picks


def strata_of(form: Form, pool: Labelled) -> list[np.ndarray]:
    strata = np.array([form.stratum(answer) for answer in pool.answers], int)
    return [np.flatnonzero(strata == stratum) for stratum in range(form.strata)]


def places_of(pool: Labelled) -> dict[Item, list[int]]:
    places: dict[Item, list[int]] = {}
    for place, item in enumerate(pool.items):
        places.setdefault(item, []).append(place)
    return places


def interleave(picks: Picks) -> list[int]:
    """Each stratum's best, in label order, then each one's second best, and so on."""
    return [place for place in chain.from_iterable(zip_longest(*picks)) if place is not None]


def context_for(form: Form, llm: LLM, item: Item, pool: Labelled, picks: Picks) -> str:
    """The instruction and demonstrations, less the farthest of each stratum until the prompt fits."""
    depth = max(map(len, picks), default=0)
    while True:
        shown = interleave([some[:depth] for some in picks])
        context = form.instruction() + "".join(form.demonstration(pool.items[i], pool.answers[i]) for i in shown)
        if not depth or llm.fits(context + form.show(item) + form.cue, REPLY_TOKENS):
            return context
        depth -= 1


def ask_with(form: Form, llm: LLM, items: Sequence[Item], pool: Labelled, picks: Sequence[Picks]) -> list[Reading]:
    contexts = [context_for(form, llm, item, pool, some) for item, some in zip(items, picks, strict=True)]
    return form.noted(items, form.ask(llm, contexts, items))
