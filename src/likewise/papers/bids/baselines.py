"""BIDS-ICL's baselines: few-shot, chain of thought, self-consistency and self-refine, singly or in random batches."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from likewise.backends import Backends
from likewise.llms.protocol import Writing, Written
from likewise.llms.replies import numbered, read_answers, row_ids
from likewise.papers.bids.method import WORDS, ask_in_batches, make_batches
from likewise.papers.lpl.labeller import labelled_rows
from likewise.predictions import LLM, NO_VALID_ANSWER, Item, Outcome, Prediction
from likewise.targets.classes import ClassForm
from likewise.task import Task

MARK = "Final answer:"
FINAL = re.compile(r"final (?:answers?|labels?)\W*?(?::|is\b)", re.I)
ACCEPTED = re.compile(r"verdict\W*correct", re.I)
CRITIQUE = 'Check this answer. Say what is wrong with it, if anything. End with "Verdict: correct" or "Verdict: wrong".'


@dataclass(frozen=True)
class FewShotSettings:
    batch: int = 1
    shots: int = 5


@dataclass(frozen=True)
class CotSettings:
    batch: int = 1
    max_tokens: int = 256  # per row


@dataclass(frozen=True)
class ConsistencySettings(CotSettings):
    samples: int = 5
    temperature: float = 0.7


@dataclass(frozen=True)
class RefineSettings(CotSettings):
    cycles: int = 4


def few_shot(task: Task, items: Sequence[Item], backends: Backends, settings: FewShotSettings) -> Outcome:
    form, seeds = ClassForm(task, WORDS, " Label:"), labelled_rows(task, "few-shot")
    shots = seeds.take(np.random.default_rng(backends.seed).permutation(len(seeds))[: settings.shots])
    context = form.instruction() + "".join(map(form.demonstration, shots.items, shots.answers)) + "\n"
    batches = make_batches(np.zeros(len(items)), "random", settings.batch, backends.seed)
    readings = ask_in_batches(form, backends.llm, context, [form.show(item) for item in items], batches)
    return Outcome(list(form.noted(items, readings)))


class Talk:
    """Questions about random batches, and the valid labels that each item has been given so far."""

    def __init__(self, task: Task, items: Sequence[Item], backends: Backends, settings: CotSettings, lead: str) -> None:
        self.form, self.items, self.llm, self.max_tokens = (
            ClassForm(task, WORDS),
            items,
            backends.llm,
            settings.max_tokens,
        )
        self.batches = make_batches(np.zeros(len(items)), "random", settings.batch, backends.seed)
        self.labels: list[list[int]] = [[] for _ in items]
        self.failures = [NO_VALID_ANSWER] * len(items)
        self.ids, self.questions = [], []
        for batch in self.batches:
            rows = [self.form.show(items[i]) for i in batch]
            self.ids.append(row_ids(rows))
            shown, ending = rows[0], "and the label"
            if len(rows) > 1:
                shown, ending = numbered(self.ids[-1], rows), 'and a line "number: label" for each number'
            self.questions.append(f'{self.form.instruction()}\n{shown}\n\n{lead}End with "{MARK}" {ending}.')

    def say(self, prompts: dict[int, str], temperature: float = 0.0, seed: int = 0) -> dict[int, Written]:
        """`prompts` are by batch."""
        requests = [
            Writing(
                prompt, self.max_tokens * len(self.batches[b]), True, False, temperature, seed + b if temperature else 0
            )
            for b, prompt in prompts.items()
        ]
        return dict(zip(prompts, self.llm.generate(requests), strict=True))

    def answer(
        self, prompts: dict[int, str], temperature: float = 0.0, seed: int = 0, *, bare: bool = False
    ) -> dict[int, Written]:
        """Only what follows the last mark is read. A `bare` answer, with no reasoning, may leave the mark out."""
        replies = self.say(prompts, temperature, seed)
        for b, reply in replies.items():
            parts = FINAL.split(reply.text)
            final = parts[-1] if len(parts) > 1 or bare else ""
            found = read_answers(final, self.ids[b], self.form.task.labels, whole=not reply.cut_off)
            for place, i in enumerate(self.batches[b]):
                self.labels[i] += [found[place].option] if place in found else []
                self.failures[i] = reply.failure or NO_VALID_ANSWER
        return replies

    def outcome(self, *, plurality: bool) -> Outcome:
        """The commonest label, the earliest winning a tie; or else the last. Confidence is its share of votes."""
        predictions = []
        for item, labels, failure in zip(self.items, self.labels, self.failures, strict=True):
            prediction = Prediction(failure=failure)
            if labels:
                label = Counter(labels).most_common(1)[0][0] if plurality else labels[-1]
                prediction = Prediction(label, (labels.count(label) + 1) / (len(labels) + 2), None, LLM)
            predictions.append(replace(prediction, notes=self.form.note(item)))
        return Outcome(predictions, {"invalid_rate": sum(not labels for labels in self.labels) / len(self.items)})


def cot(task: Task, items: Sequence[Item], backends: Backends, settings: CotSettings) -> Outcome:
    return self_consistency(task, items, backends, ConsistencySettings(settings.batch, settings.max_tokens, 1, 0.0))


def self_consistency(task: Task, items: Sequence[Item], backends: Backends, settings: ConsistencySettings) -> Outcome:
    talk = Talk(task, items, backends, settings, "Think step by step. ")
    for sample in range(settings.samples):
        talk.answer(
            dict(enumerate(talk.questions)),
            settings.temperature,
            (backends.seed * settings.samples + sample) * len(items),
        )
    return talk.outcome(plurality=True)


def self_refine(task: Task, items: Sequence[Item], backends: Backends, settings: RefineSettings) -> Outcome:
    talk = Talk(task, items, backends, settings, "")
    answers = talk.answer(dict(enumerate(talk.questions)), bare=True)
    for _ in range(settings.cycles):
        so_far = {
            b: f"{talk.questions[b]}\n\nAnswer: {answer.text}\n\n"
            for b, answer in answers.items()
            if not answer.failure
        }
        critiques = talk.say({b: text + CRITIQUE for b, text in so_far.items()})
        open_ = {
            b: critique.text
            for b, critique in critiques.items()
            if critique.text and not ACCEPTED.search(critique.text)
        }
        revise = f'Answer again in the light of this critique, ending with "{MARK}" as before.'
        answers = talk.answer({b: f"{so_far[b]}Critique: {text}\n\n{revise}" for b, text in open_.items()}, bare=True)
    return talk.outcome(plurality=False)
