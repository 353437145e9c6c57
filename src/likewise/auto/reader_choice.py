"""Decide from the data whether the zero-shot reader helps, and how much of the table it reads."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from likewise import progress
from likewise.auto.head.base import Head
from likewise.auto.head.classes import FEW_LABELS, RidgeHead
from likewise.auto.head.mixing import FEWEST_FOR_TRIAL
from likewise.auto.head.reading import Read, ReaderHead, names_tell, statements_of, weighing_rows
from likewise.auto.head.stacking import log_likelihood
from likewise.auto.model import Model
from likewise.encoders.reader import FIRST_TOKENS, LAST_TOKENS, MULTILINGUAL_READER, READER, READER_WEIGHTS, Reader
from likewise.errors import InputError
from likewise.llms.speed import forward_seconds
from likewise.predictions import Item
from likewise.remarks import remark
from likewise.targets.classes import probabilities_in
from likewise.wording import counted

MOST_LABELS = 12  # each row is read once for every label
CPU_TOKENS, GPU_TOKENS = 1_000_000, 50_000_000  # that a job reads at most: a few minutes
EXAMPLES_SHARE = 0.3  # of those tokens
# Tuned on train rows of eight sets that do not follow topic, and of topical ones.
TOPICAL = 0.6
FEWEST_TO_JUDGE = 20  # held-out examples
GOOD_ENOUGH, GOOD_ENOUGH_FOR_TOPICS = 0.95, 0.75  # the head's accuracy on those
SOME_GAIN, CLEAR_GAIN = 2.0, 7.0  # in their log-likelihood
TRIAL_ROWS, WORTH_FINDING = 200, 0.05  # of the table, where a label has no example; and the share of such labels


def with_reader(model: Model, rows: int) -> Model:
    """The model, with the reader in its head if that helps. The table has `rows` rows to label."""
    base = model.head
    if not (isinstance(base, RidgeHead) and reader_may_help(base)):
        return model
    backends, statements = base.backends, statements_of(base.task)
    if backends.dry_run and not backends.asking.names_llm:  # nothing that it reads could change the estimate
        return model
    try:
        reader = backends.named(READER if backends.english else MULTILINGUAL_READER, Reader)
    except InputError as error:
        remark(f"These labels do not follow topic, and the model that reads such labels is not at hand. {error}")
        return model
    tokens = CPU_TOKENS if backends.hardware.on_cpu else GPU_TOKENS
    examples = _affordable(weighing_rows(base)[0].items, statements, EXAMPLES_SHARE * tokens)
    part, read = _affordable(base.sample, statements, tokens), None
    progress.say(f"Topic alone may not settle these labels, so a second model reads the texts: {reader.name}.")
    if base.validation and len(examples) >= FEWEST_FOR_TRIAL:
        tried = part[: TRIAL_ROWS if base.unshown.any() else 0]
        _announce("To see if it helps, it first reads", [*examples, *tried], statements, reader)
        read = Read.of(reader, statements, [*examples, *tried])
        if not _wins_trial(ReaderHead.fit(base, read)):
            progress.say("It does not help, so it is left out.")
            return model
    unread = [item for item in part if item not in read.rows] if read else [*part, *examples]
    _announce("It helps, so it reads" if read else "It reads", unread, statements, reader)
    read = read.including(part) if read else Read.of(reader, statements, [*part, *examples] or base.labelled.items[:50])
    if cut := int(read.cut.sum()):
        remark(
            f"The reader saw only the first {FIRST_TOKENS} and last {LAST_TOKENS} tokens "
            f"of {counted(cut, 'long text')}. The encoder read further."
        )
    head = ReaderHead.fit(base, read)
    return replace(model, head=head if len(part) >= rows else head.with_learner(model.known))


def reader_may_help(head: Head) -> bool:
    """Judged before anything is downloaded."""
    if not isinstance(head, RidgeHead):
        return False
    task, asking, held_out = head.task, head.backends.asking, head.validation
    if task.paired or head.is_blind or len(task.labels) > MOST_LABELS or (asking.base_url and asking.llm_rows == "all"):
        return False
    is_few = len(task.labels) <= FEW_LABELS
    can_learn_codes = is_few and len(weighing_rows(head)[0]) >= FEWEST_FOR_TRIAL and not head.unshown.any()
    if not (head.sample or head.labelled) or not (names_tell(task) or can_learn_codes):
        return False
    if len(held_out) < FEWEST_TO_JUDGE or head.unshown.any():
        return not follows_topic(head)
    accuracy = np.mean(head.validation_probabilities.argmax(1) == held_out.answers)
    return bool(is_few and accuracy < GOOD_ENOUGH_FOR_TOPICS if follows_topic(head) else accuracy < GOOD_ENOUGH)


def follows_topic(head: RidgeHead) -> bool:
    return head.topicality > TOPICAL and not (head.is_blind or head.task.paired)


def _wins_trial(head: ReaderHead) -> bool:
    """By finding a label that has no example in the table, or by doing better on the held-out examples."""
    base, shown = head.base, ~head.base.unshown
    if not shown.all():
        found = probabilities_in(head.predict(head.read.among(base.sample)), len(shown))[:, ~shown]
        if shown.sum() == 1 or found.sum() >= WORTH_FINDING * len(found):  # examples of one label cannot judge it
            return True
    places = {item: place for place, item in enumerate(base.validation.items)}
    before = base.validation_probabilities[[places[item] for item in head.validation.items]] * shown
    after, labels = head.validation_probabilities * shown, np.array(head.validation.answers)
    gain = log_likelihood(np.log(after + 1e-9), labels) - log_likelihood(np.log(before + 1e-9), labels)
    mended = int((after.argmax(1) == labels).sum() - (before.argmax(1) == labels).sum())
    return gain >= CLEAR_GAIN or (gain >= SOME_GAIN and mended > 0)


def _affordable(items: Sequence[Item], statements: list[str], tokens: float) -> list[Item]:
    """A random part, which stays the same as more rows get labels, so that a second run finds it in the cache."""
    items = sorted(items, key=lambda text: hashlib.blake2b(text.encode(errors="surrogatepass")).digest())
    return items[: np.searchsorted(np.cumsum(_tokens(items, statements)), tokens, "right")]


def _tokens(items: Sequence[Item], statements: list[str]) -> np.ndarray:
    """That each item takes to read, roughly."""
    lengths = np.minimum([len(text) / 4 for text in items], FIRST_TOKENS + LAST_TOKENS)
    return lengths * len(statements) + sum(len(statement) / 4 + 4 for statement in statements)


def _announce(opening: str, items: Sequence[Item], statements: list[str], reader: Reader) -> None:
    if items and progress.is_shown():
        weights = READER_WEIGHTS / (2 if reader.hardware.weight_bits else 1)  # int8 takes about half the time
        seconds = forward_seconds(_tokens(items, statements).sum(), weights, reader.hardware)
        progress.say(f"{opening} {counted(len(items), 'row')}: about {progress.duration(seconds)}, unless cached.")
