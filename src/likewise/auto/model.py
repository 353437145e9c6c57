"""`auto` for classes and pairs: one fit on a sample, then any number of chunks."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from likewise import progress
from likewise.auto.head.calibration import Calibration
from likewise.auto.head.classes import FEW_LABELS
from likewise.auto.head.inference import FirstGuess, Guessing, Pool, first_guess, from_head, probabilities_of
from likewise.auto.head.kernel import fit_head
from likewise.auto.teachers.reranking import TRIAL_ROWS, Weighed, changed_rows, weigh
from likewise.auto.teachers.shortlists import Asker, Evidence, expected_tokens, row_form
from likewise.auto.teachers.zero_shot import HEAD_WEIGHT, Leading, lead
from likewise.backends import Backends
from likewise.remarks import remark
from likewise.task import CUT, ENCODER, LLM, Item, Prediction, Task, joined_notes

SURE = 0.8  # an answer this likely teaches the head and is not asked about again
DOUBTED_ODDS = 30  # against a given label, when it is held out
OWN_LABEL = 0.9  # the weight of an example's label on a row with the same text
WITHOUT_EXAMPLES = Calibration(0.6, -0.45)


@dataclass
class Verdicts:
    """What is believed of some rows."""

    probabilities: np.ndarray
    cut: np.ndarray
    advised: np.ndarray
    errors: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, logits: np.ndarray, cut: np.ndarray) -> "Verdicts":
        return cls(probabilities_of(logits), cut, np.zeros(len(logits), bool))

    def record(self, rows: np.ndarray, probabilities: np.ndarray, evidence: Evidence) -> None:
        answered = rows[evidence.answered]
        self.probabilities[answered], self.advised[answered] = probabilities[evidence.answered], True
        self.errors |= {row: error for row, error in zip(rows.tolist(), evidence.errors, strict=True) if error}


@dataclass
class ClassModel:
    task: Task
    guesser: Guessing
    places: dict[Item, int]  # the rows that the fit saw
    seen: Verdicts
    calibration: Calibration
    advised_calibration: Calibration = Calibration()
    advisor: Weighed | Leading | None = None
    unsure_below: float = 1.0  # only a less likely guess is put to the LLM
    doubted: dict[Item, int] = field(default_factory=dict)  # examples that look wrong, with the likelier label
    blind: bool = False  # nothing has taught the head, so only the LLM's answers count
    figures: dict[str, Any] = field(default_factory=dict)

    def verdicts(self, items: Sequence[Item], llm_rows: int) -> Verdicts:
        """At most `llm_rows` of the rows that the fit did not see go to the LLM."""
        places = np.array([self.places.get(item, -1) for item in items], int)
        found = Verdicts(
            self.seen.probabilities[places], self.seen.cut[places], self.seen.advised[places] & (places >= 0)
        )
        found.errors = {
            row: self.seen.errors[place] for row, place in enumerate(places.tolist()) if place in self.seen.errors
        }
        if len(new := np.flatnonzero(places < 0)):
            logits, vectors, found.cut[new] = self.guesser.guess([items[row] for row in new.tolist()])
            found.probabilities[new] = probabilities_of(logits)
            tops = found.probabilities[new].max(1)
            unsure = np.sort(np.argsort(tops, kind="stable")[: min(llm_rows, (tops <= self.unsure_below).sum())])
            if self.advisor and len(unsure):
                asked = [items[row] for row in new[unsure]]
                found.record(new[unsure], *self.advisor.advise(asked, vectors[unsure], logits[unsure]))
        return found

    def confidence(self, found: Verdicts) -> np.ndarray:
        return np.where(
            found.advised, self.advised_calibration(found.probabilities), self.calibration(found.probabilities)
        )

    def predict(self, items: Sequence[Item], llm_rows: int = 0) -> list[Prediction]:
        found, form = self.verdicts(items, llm_rows), row_form(self.task)
        ranked = np.argsort(-found.probabilities, axis=1, kind="stable")[:, :2].tolist()
        predictions = []
        for row, confidence in enumerate(self.confidence(found).tolist()):
            advised, error = found.advised[row], found.errors.get(row)
            note = CUT if found.cut[row] else ""
            if not note and advised and form.note(items[row]):
                note = f"{CUT} for the LLM"
            note = joined_notes(note, f"LLM: {error}" if error and not advised else "")
            guess = Prediction(ranked[row][0], confidence, ranked[row][1], LLM if advised else ENCODER, note)
            predictions.append(Prediction(note=note or "not asked") if self.blind and not advised else guess)
        return predictions


def fit_classes(task: Task, sample: Sequence[Item], backends: Backends, llm_rows: int, share: float) -> ClassModel:
    """`share` of all rows may go to the LLM, and `llm_rows` of the sample's."""
    start = time.perf_counter()
    first = first_guess(task, sample, backends)
    model, seconds_so_far = _model(task, first), time.perf_counter() - start
    if first.scene and not len(first.scene.taught):  # pairs with names alone: there is no first guess
        _ = backends.llm
        model.blind = True
    if not share or (first.scene is None and not backends.llm_named):
        return model
    tokens = expected_tokens(first.items, len(task.labels), llm_rows + TRIAL_ROWS)
    if llm_rows and (seconds := backends.seconds_for(tokens, backends.llm)):
        progress.say(
            f"Asking {backends.llm.name} about {llm_rows:,} rows should take about {progress.duration(seconds)}."
        )
    if first.scene and not len(task.examples) and (len(task.labels) <= FEW_LABELS or task.kind == "pairs"):
        model = _led_by_llm(model, first, len(sample), backends, llm_rows)
    else:
        model = _advised_by_llm(model, first, len(sample), backends, llm_rows, share)
    model.figures["labeller_seconds"] = seconds_so_far
    return model


def _model(task: Task, first: FirstGuess) -> ClassModel:
    own = first.scene.own if first.scene else len(first.items)
    seen = Verdicts.of(first.logits[:own], first.cut[:own])
    if first.scene:
        rows, targets = first.scene.taught[first.scene.is_example], first.scene.targets[first.scene.is_example]
        seen.probabilities[rows] += OWN_LABEL * (targets - seen.probabilities[rows])
    held_out, labels = probabilities_of(first.held_out), first.check_labels
    calibration = Calibration.to_labels(held_out, labels)
    if first.scene and not len(first.checks):
        calibration = WITHOUT_EXAMPLES
    places = {item: row for row, item in enumerate(first.items[:own])}
    odd = held_out.max(1) > DOUBTED_ODDS * held_out[np.arange(len(held_out)), labels]
    doubted = {
        first.items[row]: int(shares.argmax())
        for row, shares in zip(first.checks[odd], held_out[odd], strict=True)
        if shares.max() > SURE
    }
    return ClassModel(task, first.guesser, places, seen, calibration, doubted=doubted)


def _advised_by_llm(
    model: ClassModel, first: FirstGuess, sample: int, backends: Backends, llm_rows: int, share: float
) -> ClassModel:
    task, rows, seen = model.task, np.arange(sample), model.seen
    tops = seen.probabilities[:sample].max(1)
    unsure = np.sort(np.argsort(tops, kind="stable")[:llm_rows])
    asker = Asker(task, backends.llm, Pool.of(first, rows, seen.probabilities[:sample]))
    advisor = weigh(asker, first, sample, dry_run=backends.dry_run)
    if advisor is None:
        remark(f"On a trial, {backends.llm.name} added nothing to the encoder, so it gets no say.")
        return replace(model, figures={"llm_weights": [1, 0, 0]})

    def advise(advisor: Weighed, some: np.ndarray) -> None:
        seen.record(some, *advisor.advise([first.items[row] for row in some], first.vectors[some], first.logits[some]))

    advise(advisor, unsure)
    # Rows whose answer is still unsure are asked once more, if the sure answers give them other demonstrations.
    doubtful = unsure[seen.advised[unsure] & (seen.probabilities[unsure].max(1) < SURE)]
    grown = replace(asker, pool=Pool.of(first, rows, seen.probabilities[:sample]))
    changed = changed_rows(
        advisor, grown, [first.items[row] for row in doubtful], first.vectors[doubtful], first.logits[doubtful]
    )
    advisor = replace(advisor, asker=grown)
    advise(advisor, doubtful[changed][: llm_rows // 8])

    learnt = np.setdiff1d(np.flatnonzero(seen.advised & (seen.probabilities.max(1) >= SURE)), first.taught)
    if first.scene and len(learnt):
        model = _model(task, from_head(first.scene, first.scene.fit(backends.seed, learnt, seen.probabilities[learnt])))
        model.seen.probabilities[seen.advised] = seen.probabilities[seen.advised]
        model.seen = replace(seen, probabilities=model.seen.probabilities)
    typical = tops if sample else probabilities_of(first.held_out).max(1)
    return replace(
        model,
        advisor=advisor,
        advised_calibration=Calibration() if len(first.checks) else model.calibration,
        unsure_below=float(np.quantile(typical, share)) if len(typical) and share < 1 else 1.0,
        figures={"llm_weights": [round(weight, 3) for weight in advisor.weights.tolist()]},
    )


def _led_by_llm(model: ClassModel, first: FirstGuess, sample: int, backends: Backends, llm_rows: int) -> ClassModel:
    task, scene, advisor = model.task, first.scene, lead(model.task, backends.llm, backends.seed)
    assert scene is not None
    # A random part of the table, since the LLM's bias is measured on it.
    rows = np.sort(np.random.default_rng(backends.seed).permutation(sample)[:llm_rows])
    evidence = advisor.ask([first.items[row] for row in rows])
    if not evidence.answered.any():
        model.seen.record(rows, model.seen.probabilities[rows], evidence)
        return replace(model, advisor=advisor)
    advisor = advisor.corrected(evidence, first.logits[rows])
    answered, said = rows[evidence.answered], advisor.logits(evidence)[evidence.answered]
    said = said + HEAD_WEIGHT * first.logits[answered]
    others = ~np.isin(scene.taught, answered)
    taught = np.r_[answered, scene.taught[others]]
    targets = np.vstack([probabilities_of(2 * said), scene.targets[others]])
    fitted = fit_head(scene.points, taught, targets, np.arange(len(taught)) < len(answered), backends.seed)
    logits = fitted.logits.copy()
    logits[fitted.validation] = fitted.held_out
    seen = Verdicts.of(logits[:sample], first.cut[:sample])
    seen.record(rows, advisor.combine(evidence, logits[rows] + first.logits[rows]), evidence)
    # The head never saw a held-out row's answer, so how often the two agree stands in for the accuracy.
    agreed = fitted.held_out.argmax(1) == said[np.searchsorted(answered, fitted.validation)].argmax(1)
    agreement, chance = (agreed.sum() + 7) / (len(agreed) + 10), 1 / len(task.labels)
    by_head = chance + (agreement - chance) * (1 + (agreement - chance) / (1 - chance)) / 2
    return replace(
        model,
        guesser=from_head(scene, fitted).guesser,
        seen=seen,
        blind=False,
        calibration=Calibration.to_mean(probabilities_of(logits[:sample]), by_head),
        advised_calibration=Calibration.to_mean(seen.probabilities[answered], agreement),
        advisor=advisor,
        figures={"agreement": round(float(agreement), 3)},
    )
