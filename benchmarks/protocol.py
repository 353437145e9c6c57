"""The data and the protocol that the benchmarks share."""

import argparse
import json
import random
import shutil
from dataclasses import dataclass
from pathlib import Path

from likewise.evaluation.seeds import kept_rows
from likewise.tables.files import read_table
from likewise.tables.records import to_records
from likewise.targets import metrics

SETS = ["banking77", "clinc150", "mtop", "massive-intent", "massive-scenario", "reddit", "stackexchange", "fewrel"]
SMALL_TRAIN = 3000  # a train file with fewer rows keeps all of its labels
SMALL_LLM = "HuggingFaceTB/SmolLM2-360M-Instruct"
SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    return parser


def read_rows(path: Path) -> list[dict]:
    return list(to_records(read_table(path)))


@dataclass(frozen=True)
class Split:
    """Train rows, the first `kept` of them labelled, then test rows."""

    train: list[dict]
    test: list[dict]
    kept: int

    @classmethod
    def of(cls, folder: Path, draw: int = 0) -> "Split":
        """Draw 0 keeps the files' own order; the others shuffle train."""
        train, test = read_rows(folder / "train.jsonl"), read_rows(folder / "test.jsonl")
        if draw:
            random.Random(draw).shuffle(train)
        return cls(train, test, len(train) if len(train) < SMALL_TRAIN else round(len(train) / 20))

    @property
    def labels(self) -> list[str]:
        return sorted({row["label"] for row in self.train})

    @property
    def table(self) -> list[dict]:
        rows = self.train + self.test
        return [{"text": row["text"], "label": row["label"] if i < self.kept else None} for i, row in enumerate(rows)]

    def balanced(self, seed: int) -> "Split":
        """With BIDS-ICL's seeds: in proportion to class size, and at least one of each class."""
        labels = {i: row["label"] for i, row in enumerate(self.train)}
        return self.labelling(kept_rows(labels, self.kept, "balanced", seed))

    def labelling(self, rows: list[int]) -> "Split":
        """With these train rows as the examples."""
        known = set(rows)
        rest = [row for i, row in enumerate(self.train) if i not in known]
        return Split([self.train[i] for i in rows] + rest, self.test, len(rows))

    def short(self, test_rows: int) -> "Split":
        """Only the examples and the first test rows."""
        return Split(self.train[: self.kept], self.test[:test_rows], self.kept)

    def score(self, labelled: list[dict]) -> dict[str, float]:
        return score(labelled[-len(self.test) :], self.test)


def score(labelled: list[dict], gold: list[dict]) -> dict[str, float]:
    predicted, truth = [row["predicted"] for row in labelled], [row["label"] for row in gold]
    right = [guess == answer for guess, answer in zip(predicted, truth, strict=True)]
    figures = {"accuracy": 100 * sum(right) / len(right)}
    figures["macro_f1"] = 100 * metrics.macro_f1(metrics.per_class(predicted, truth))
    if all(row.get("confidence") is not None for row in labelled):
        figures["calibration_error"] = metrics.calibration_error([row["confidence"] for row in labelled], right)
    return figures


def installed(program: str) -> bool:
    """Whether a peer is on the PATH. If not, that is reported."""
    if not (found := bool(shutil.which(program))):
        report(program, installed=False)
    return found


def report(name: str, **figures: object) -> None:
    rounded = {key: round(value, 3) if isinstance(value, float) else value for key, value in figures.items()}
    print(name, json.dumps(rounded), flush=True)
