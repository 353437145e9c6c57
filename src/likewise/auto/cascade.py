"""The cascade: on a large table, the encoder's layers run only for a first sample and for the hard rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from likewise.auto.head.classes import Features, RidgeHead
from likewise.auto.head.training_set import bounded, label_names
from likewise.auto.imputing import Imputer
from likewise.auto.model import Model
from likewise.auto.skimmer import Skimmer
from likewise.backends import Backends
from likewise.predictions import GIVEN, Item, Prediction
from likewise.task import Task

FEWEST_ROWS = 8000  # in a smaller table, a second fit costs what the cascade saves
# Tuned on hidden train rows of four sets.
FIRST_ROWS = 3000  # of the sample are all encoded
HOPELESS, SURE = 0.1, 0.8  # an imputed row whose confidence lies between these is encoded after all


def may_skim(task: Task, backends: Backends) -> bool:
    """A bag of tokens cannot compare two texts, mark spans, or tell that a row is unlike all others."""
    return backends.options.effort == "normal" and task.target.one_label and not task.paired and task.other is None


def imputed(first: Model, sample: Sequence[Item]) -> Model | None:
    """From a model of the sample's first rows, one of all the sample. None where too few rows are easy."""
    head, taught = first.head, with_skimmer(first, final=False)
    if not (taught.skimmer and isinstance(head, RidgeHead)):
        return None
    easy = taught.skimmer.skim([item for item in sample if item not in head.features.rows])
    features = Features.of([*sample, *head.features.rows], Imputer(taught.skimmer.bags, easy.keys()), head.backends)
    head = RidgeHead.fit(head.task, sample, first.known, head.backends, features)
    said = zip(easy, head.predict(list(easy)), strict=True)
    unsure = [item for item, one in said if HOPELESS < (one.confidence or 0) < SURE]
    features = replace(features.without(unsure), encoder=head.backends.encoder)
    return replace(first, head=replace(head, features=features))


def with_skimmer(model: Model, *, final: bool = True) -> Model:
    """Taught by the model's answers for its sample."""
    task, sample = model.task, model.head.sample
    skimmer = skimmer_of(task, dict(zip(sample, model.predict(sample), strict=True)), model.head.backends, final=final)
    return replace(model, skimmer=skimmer, spared=frozenset([*sample, *task.examples.items]))


def skimmer_of(
    task: Task, said: Mapping[Item, Prediction], backends: Backends, *, final: bool = True
) -> Skimmer | None:
    """`said` holds the answers for a sample, in its order: the first rows, which are held out, were really encoded."""
    examples = bounded(task.examples, backends.seed)
    given = {item: Prediction(label, 1.0, None, GIVEN) for item, label in label_names(task) + examples}
    rows = {item: one for item, one in said.items() if item not in given and one.answer is not None}
    return Skimmer.fit(backends.encoder, rows | given, len(rows), len(task.labels), backends.seed, final=final)
