"""Keystrokes and rows read until a review's table reaches an accuracy, by groups and by single rows.

The simulated person is always right, and starts from the protocol's 5% of labels. One key takes a listed suggestion
or strikes a row out, and four find any other label. The accuracy is over all rows that had no label at the start.
"""

import secrets
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.protocol import Split, arguments, report
from likewise.job.prepare import read_job
from likewise.options import Options
from likewise.review.fit import QUEUE
from likewise.review.session import Session

TARGETS = {"banking77": 0.92, "clinc150": 0.95}
SEARCH_KEYS = 4


def decide(session: Session, card: dict, gold: dict[str, str], spent: Counter) -> None:
    truth = {row["key"]: gold[row["texts"][0]] for row in card["rows"]}
    label = Counter(truth.values()).most_common(1)[0][0]
    listed = [card["labels"][place] for place, _ in card["likely"]][: 1 if len(truth) > 1 else None]
    struck = [key for key in truth if truth[key] != label]
    spent.update(keys=len(struck) + (1 if label in listed else SEARCH_KEYS), rows_read=len(truth))
    rows = [{"key": key, "label": label} for key in truth if key not in struck]
    session.decide(secrets.token_hex(8), "tab", "label", rows)
    for key in struck:
        decide(session, session.card("label", [key]), gold, spent)


def accuracy(session: Session, gold: dict[str, str]) -> float:
    items, names, decided = list(session.texts.open), session.ledger.labels.names, session.ledger.decisions
    said = session.fit.model.predict(items)
    right = (item in decided or names[one.answer] == gold[item] for item, one in zip(items, said, strict=True))
    return sum(right) / len(items)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=list(TARGETS))
    given = parser.parse_args()
    for name in given.sets:
        split = Split.of(given.data / name)
        gold = {row["text"].strip(): row["label"] for row in split.train + split.test}
        for view in ("group", "label"):
            with tempfile.TemporaryDirectory() as folder:
                job, spent = read_job(split.table, Options()), Counter()
                session = Session(job, Options(), Path(folder, "journal"), Path(folder, "out.csv"))
                while (reached := accuracy(session, gold)) < TARGETS[name]:
                    report(f"{name} {view}, so far", accuracy=reached, **spent)
                    with session.lock:  # so that the model refits once for each queue
                        for _ in range(QUEUE):
                            decide(session, session.card(view), gold, spent)
                    while session.refitting:
                        time.sleep(0.05)
                report(f"{name} {view}", accuracy=reached, **spent)
                session.close()


if __name__ == "__main__":
    main()
