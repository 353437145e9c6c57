"""`auto` for entities: a tagger fitted to what is given, and an LLM where nothing is, or where it proves better."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from likewise.auto.head.tagger import Tagger
from likewise.auto.teachers.retrieval import ask_with, retrieve, tfidf
from likewise.backends import RECOGNISER, Backends
from likewise.encoders.recogniser import EntityFinder, tag_of
from likewise.errors import listing
from likewise.llms.protocol import LLM
from likewise.remarks import remark
from likewise.targets.forms import EntityForm, Reading
from likewise.task import ENCODER, Labelled, Prediction, Span, Task

DEMONSTRATIONS = 5
TRIAL_ROWS = 40
NOTHING_FOUND = 0.9  # the recogniser's confidence in a text where it finds no entity


@dataclass(frozen=True)
class Recogniser:
    finder: EntityFinder
    types: dict[str | None, int]

    def read(self, texts: Sequence[str]) -> list[Reading]:
        found = [[entity for entity in some if entity[2] in self.types] for some in self.finder.find(texts)]
        return [
            Reading(
                tuple(Span(start, end, self.types[tag]) for start, end, tag, _ in some),
                NOTHING_FOUND * float(np.prod([chance for *_, chance in some])),
            )
            for some in found
        ]


@dataclass
class EntityModel:
    form: EntityForm
    reader: Tagger | Recogniser | None
    llm: LLM | None = None
    pool: Labelled = Labelled()
    seen: dict[str, Prediction] = field(default_factory=dict)
    figures: dict[str, Any] = field(default_factory=dict)

    def ask(self, llm: LLM, texts: Sequence[str]) -> list[Reading]:
        vectors = tfidf([*self.pool.items, *texts])
        picks = retrieve(
            self.form, texts, vectors[len(self.pool) :], self.pool, vectors[: len(self.pool)], DEMONSTRATIONS
        )
        return ask_with(self.form, llm, texts, self.pool, picks)

    def predict(self, items: Sequence[str], llm_rows: int = 0) -> list[Prediction]:
        new = [item for item in items if item not in self.seen]
        readings = self.reader.read(new) if self.reader else [Reading(error="not asked")] * len(new)
        found = {item: reading.prediction(ENCODER) for item, reading in zip(new, readings, strict=True)}
        # The LLM sees only the opening of a long text, and would lose the entities of the rest.
        candidates = [item for item in new if not (self.reader and self.form.note(item))]
        unsure = sorted(candidates, key=lambda item: found[item].confidence or 0)[:llm_rows]
        for item, reading in zip(unsure, self.ask(self.llm, unsure) if self.llm and unsure else [], strict=False):
            failed = replace(found[item], note=f"LLM: {reading.error}")
            found[item] = (
                failed
                if reading.answer is None or (reading.error and self.reader)
                else reading.prediction(note=self.form.note(item))
            )
        return [self.seen.get(item) or found[item] for item in items]


def fit_entities(task: Task, sample: Sequence[str], backends: Backends, llm_rows: int, share: float) -> EntityModel:
    form, types = EntityForm(task), len(task.labels)
    if not len(task.examples) and not len(task.source):
        return _from_names(form, sample, backends, llm_rows)
    shown = {span.type for spans in (task.examples + task.source).answers for span in spans}
    if unseen := [name for kind, name in enumerate(task.labels) if kind not in shown]:
        remark(f"No labelled row shows {listing(unseen)}, so the tagger cannot find those. Mark a few.")
    groups, trial = [task.examples, task.source], Labelled()
    if share and backends.llm_named:  # keep some rows back, to try the LLM against the tagger
        at = 0 if len(task.examples) >= TRIAL_ROWS or not len(task.source) else 1
        order = np.random.default_rng(backends.seed).permutation(len(groups[at]))
        kept_back = min(2 * TRIAL_ROWS, len(order) // 4)
        trial, groups[at] = groups[at].take(order[:kept_back]), groups[at].take(order[kept_back:])
    tagger = Tagger.fit(backends.word_encoder, groups, types, backends.seed)
    model = EntityModel(form, tagger, pool=groups[0] if len(groups[0]) >= TRIAL_ROWS else groups[0] + groups[1])
    model.seen = {
        text: Prediction(spans, 0.95, None, ENCODER)
        for text, spans in zip(task.examples.items, task.examples.answers, strict=True)
    }
    if len(trial):
        guesses = tagger.read(trial.items)
        unsure = np.argsort([guess.confidence for guess in guesses], kind="stable")[: max(1, len(trial) // 2)]
        answers = model.ask(backends.llm, trial.take(unsure).items)
        tagger_errors = sum(len(set(guesses[i].answer) ^ set(trial.answers[i])) for i in unsure)
        llm_errors = sum(
            len(set(guesses[i].answer if answer.answer is None else answer.answer) ^ set(trial.answers[i]))
            for i, answer in zip(unsure, answers, strict=True)
        )
        model.llm = backends.llm if llm_errors < 0.8 * tagger_errors or backends.dry_run else None
        model.figures = {"trial_errors": {"tagger": tagger_errors, "llm": llm_errors}}
        model.reader = Tagger.fit(backends.word_encoder, [task.examples, task.source], types, backends.seed)
        if not model.llm:
            remark(f"On a trial, {backends.llm.name} did not beat the tagger, so it gets no say.")
    model.seen |= zip(sample, model.predict(sample, llm_rows), strict=True)
    return model


def _from_names(form: EntityForm, sample: Sequence[str], backends: Backends, llm_rows: int) -> EntityModel:
    tags = [tag_of(name) for name in form.task.labels]
    if all(tags) and backends.english and not backends.llm_named:
        return EntityModel(
            form,
            Recogniser(
                EntityFinder(backends.find(RECOGNISER), backends.hardware), {tag: i for i, tag in enumerate(tags)}
            ),
        )
    model = EntityModel(form, None, backends.llm)
    asked = list(sample[:llm_rows])
    first = dict(zip(asked, model.predict(asked, llm_rows), strict=True))
    # The surer half of the answers that mark something become demonstrations for the rest (LPL).
    marked = sorted((text for text in asked if first[text].answer), key=lambda text: -(first[text].confidence or 0))
    sure = marked[: (len(marked) + 1) // 2]
    model.pool, model.seen = Labelled(sure, [first[text].answer for text in sure]), {text: first[text] for text in sure}
    answers = dict(zip(asked, model.predict(asked, llm_rows), strict=True))
    model.seen = {text: first[text] if answers[text].answer is None else answers[text] for text in asked}
    taught = [text for text, one in model.seen.items() if one.answer is not None and not one.note]
    if any(model.seen[text].answer for text in taught) and not backends.dry_run:
        rows = Labelled(taught, [model.seen[text].answer for text in taught])
        model.reader = Tagger.fit(backends.word_encoder, [rows], len(form.task.labels), backends.seed)
        failed = [text for text, one in model.seen.items() if one.answer is None]
        for text, reading in zip(failed, model.reader.read(failed), strict=True):
            model.seen[text] = reading.prediction(ENCODER, model.seen[text].note)
    model.seen |= zip(sample, model.predict(sample), strict=True)
    return model
