"""The labels that a review starts from when it has none: `discover`'s list, for the person to settle."""

import secrets
from collections import Counter
from collections.abc import Iterable
from itertools import islice

from likewise import progress
from likewise.backends import Backends
from likewise.discovery.proposing import SAMPLE_ROWS, propose
from likewise.predictions import Item
from likewise.review.journal import Event
from likewise.review.ledger import Ledger
from likewise.task import Task

FEWEST_TEXTS = 40  # fewer are quicker to read than a list of proposals


def wants_proposals(ledger: Ledger, events: Iterable[Event]) -> bool:
    task = ledger.job.task
    if ledger.labels.values or task.paired or task.target.has_offsets or len(ledger.texts.open) < FEWEST_TEXTS:
        return False
    return not any(event.proposals for event in events)


def proposal_event(rows: Iterable[Item], backends: Backends) -> Event:
    """`rows` come in random order. The shares are those among the first of them, so a large table takes no longer."""
    texts = Counter(islice(rows, SAMPLE_ROWS))
    progress.say("There are no labels yet, so similar rows are grouped to propose some.")
    proposals = [
        {"name": one.label, "description": one.description, "typical": one.examples, "share": one.rows / texts.total()}
        for one in (propose(Task([], []), texts, None, None, backends, None) if len(texts) > 1 else [])
    ]
    return Event(secrets.token_hex(8), proposals=proposals)
