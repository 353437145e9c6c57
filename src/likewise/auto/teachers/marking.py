"""An LLM that marks entities: where nothing else can, or where it beats the tagger on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from likewise.auto.known import Source
from likewise.auto.model import Model, Teacher
from likewise.auto.teachers.retrieval import ask_with, retrieve, tfidf
from likewise.auto.teachers.shortlists import tokens_a_row
from likewise.llms.protocol import LLM
from likewise.predictions import Item, Labelled, Note, Prediction
from likewise.targets.spans import EntityForm

DEMONSTRATIONS = 5


@dataclass
class Marker(Teacher):
    form: EntityForm
    llm: LLM
    leads: bool  # whether there is no other answer to fall back on

    def gains(self, model: Model, items: Sequence[Item], priors: Sequence[Prediction]) -> np.ndarray:
        """The LLM sees only the opening of a long text, and would lose the tagger's entities in the rest."""
        is_long = [bool(self.form.note(item)) and not self.leads for item in items]
        return np.where(is_long, -1, super().gains(model, items, priors))

    def ask(self, model: Model, items: Sequence[Item], priors: Sequence[Prediction]) -> list[Prediction]:
        """With no labelled rows, the surer half of its own answers that mark something demonstrate (LPL)."""
        marked = sorted(
            (one for one in model.known.from_source(self.source) if one.answer), key=lambda one: -one.weight
        )
        pool = model.head.labelled or Labelled.of((one.item, one.answer) for one in marked[: (len(marked) + 1) // 2])
        vectors = tfidf([*pool.items, *items])
        picks = retrieve(self.form, items, vectors[len(pool) :], pool, vectors[: len(pool)], DEMONSTRATIONS)
        return [
            replace(prior, notes=prior.notes | Note.ANSWER_CUT)
            if said.notes & Note.ANSWER_CUT and not self.leads
            else said
            for prior, said in zip(priors, ask_with(self.form, self.llm, items, pool, picks), strict=True)
        ]


def marker(model: Model, llm: LLM) -> Marker | None:
    price = tokens_a_row(model.head.sample, 0) * (2 + DEMONSTRATIONS)  # each is as long as a row, as is the answer
    teacher = Marker(EntityForm(model.task), llm, model.head.is_blind, source=Source.TEACHER, price=price)
    if teacher.leads:
        return teacher
    rows, priors = model.head.held_out()
    unsure = np.argsort([prior.confidence or 0 for prior in priors], kind="stable")[: -(-len(rows) // 2)]
    rows, priors = rows.take(unsure), [priors[place] for place in unsure]
    tagger_errors = llm_errors = 0
    for gold, prior, said in zip(rows.answers, priors, teacher.ask(model, rows.items, priors), strict=True):
        tagger_errors += len(set(prior.answer) ^ set(gold))
        llm_errors += len(set(prior.answer if said.answer is None else said.answer) ^ set(gold))
    teacher.rounds, teacher.error_rate = 1, llm_errors / (llm_errors + sum(map(len, rows.answers)) + 1)
    return teacher if llm_errors < 0.8 * tagger_errors or model.head.backends.dry_run else None
