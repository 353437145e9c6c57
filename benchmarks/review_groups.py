"""Keystrokes and rows read until a review's written table reaches an accuracy, by groups and by single rows.

The review has --labels, and starts either from those names alone or from the protocol's 5% of labels. The simulated
person is always right, and presses what the page needs: a digit for one of the nine suggestions, or else the start of
the label's name, arrows and Enter; and, to strike rows out of a group, Alt and a digit for each. The accuracy is over
all rows that had no label at the start. The keys and rows are interpolated between the two refits around the target.
"""

import secrets
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.protocol import Split, arguments, read_rows, report
from likewise.job.prepare import read_job
from likewise.options import Options
from likewise.review.session import Session

TARGETS = {"banking77": 0.92, "clinc150": 0.95}
VIEWS, STARTS = ["group", "label"], ["5%", "names"]
ROUND_KEYS, ROUND_SHARE = 20, 0.2  # the model refits after so many keys or that share more, up to a queue of cards
ROUND_CARDS = 30


def keys_for(label: str, card: dict) -> int:
    likely = [card["labels"][place] for place, _ in card["likely"]]
    if label in likely:
        return 1
    listed = [name.lower() for name in dict.fromkeys([*likely, *sorted(card["labels"], key=str.lower)])]
    name = label.lower()
    arrows = ([one for one in listed if one.startswith(name[:typed])].index(name) for typed in range(1, len(name) + 1))
    return min(typed + down + 1 for typed, down in enumerate(arrows, 1))


def decide(session: Session, card: dict, gold: dict[str, str], spent: Counter) -> None:
    truth = {row["key"]: gold[row["texts"][0]] for row in card["rows"]}
    label = Counter(truth.values()).most_common(1)[0][0]
    rows = [{"key": key, "label": label} for key in truth if truth[key] == label]
    struck = len(truth) - len(rows)
    spent.update(keys=keys_for(label, card) + struck + bool(struck), rows_read=len(truth), labelled=len(rows))
    session.decide(secrets.token_hex(8), "tab", "label", rows)


def written_accuracy(session: Session, split: Split) -> float:
    session.write()
    pairs = list(zip(read_rows(session.output), split.train + split.test, strict=True))[split.kept :]
    return sum(row["predicted"] == truth["label"] for row, truth in pairs) / len(pairs)


def simulate(title: str, split: Split, view: str, target: float, folder: Path) -> None:
    gold, options = (
        {row["text"].strip(): row["label"] for row in split.train + split.test},
        Options(labels=split.labels),
    )
    session = Session(read_job(split.table, options), options, folder / "journal", folder / "out.jsonl")
    spent, curve = Counter(keys=0, rows_read=0, labelled=0), []
    while True:
        curve.append({"accuracy": written_accuracy(session, split), **spent})
        report(f"{title}, so far", **curve[-1])
        if curve[-1]["accuracy"] >= target:
            break
        enough = spent["keys"] + max(ROUND_KEYS, ROUND_SHARE * spent["keys"])
        with session.lock:  # so that the model refits once a round
            for _ in range(ROUND_CARDS):
                if spent["keys"] < enough:
                    decide(session, session.card(view), gold, spent)
    session.close()
    accuracies = [point["accuracy"] for point in curve[-2:]]
    report(title, **{name: round(np.interp(target, accuracies, [one[name] for one in curve[-2:]])) for name in spent})


def main() -> None:
    parser = arguments(__doc__)
    for flag, default in {"--sets": list(TARGETS), "--starts": STARTS, "--views": VIEWS}.items():
        parser.add_argument(flag, nargs="+", default=default, choices=default)
    given = parser.parse_args()
    for start in given.starts:
        for name in given.sets:
            split = Split.of(given.data / name)
            split = split.labelling([]) if start == "names" else split
            for view in given.views:
                with tempfile.TemporaryDirectory() as folder:
                    simulate(f"{name} from {start} by {view}", split, view, TARGETS[name], Path(folder))


if __name__ == "__main__":
    main()
