"""Any number of labels for each row. An answer is a sorted tuple of them."""

import ast
import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from likewise.errors import InputError
from likewise.predictions import Item, Prediction
from likewise.tables.table import NameList, as_text
from likewise.targets import metrics
from likewise.targets.base import Target
from likewise.targets.classes import ClassForm, likeliest
from likewise.targets.labels import LabelSet, label_key

NONE = "none"


class MultiForm(ClassForm):
    wanted = "every label that applies to it. That may be several, or none"

    def written(self, item: Item, answer: Any) -> str:
        return as_text(NameList(self.task.labels[label] for label in answer))


class Multi(Target):
    name, columns, metric, form, several_labels = "multi", ("label", "labels"), "micro_f1", MultiForm, True

    def parse(self, cell: Any, item: Item, where: Callable[[], str]) -> Any:
        names = _listed(cell.strip(), where) if isinstance(cell, str) else cell
        names = list(names) if isinstance(names, list | tuple | set) else [names]
        if any(isinstance(name, list | dict) or ";" in as_text(name) for name in names):
            raise InputError(f"The labels in {where()} must be plain names, with no ';' in a name. Mend that cell.")
        kept = tuple(name for name in names if label_key(name) not in ("", NONE))
        if kept and NONE in map(label_key, names):
            raise InputError(f"The labels in {where()} have 'none' beside others. Keep one or the other.")
        return kept

    def labels_in(self, mark: Any) -> list[Any]:
        return list(mark)

    def relabelled(self, mark: Any, new_label: Callable[[Any], Any]) -> Any:
        return tuple(sorted(set(map(new_label, mark))))

    def cell(self, answer: Sequence[int], item: Item, labels: LabelSet) -> Any:
        return NameList(labels.values[label] for label in answer)

    def described(self, mark: Any, text: str) -> str:
        return as_text(NameList(mark))

    def figures(self, predicted: Sequence[Any], gold: Sequence[Any], items: Sequence[Item]) -> dict[str, Any]:
        from scipy import sparse

        said = [labels or () for labels in predicted]
        hits = [set(ours) & set(true) for ours, true in zip(said, gold, strict=True)]
        classes = metrics.class_figures(
            *(Counter(label for row in rows for label in row) for rows in (hits, said, gold))
        )
        width = max(classes, default=0) + 1
        counts = sparse.hstack([indicators(rows, width) for rows in (hits, said, gold)], "csr")
        exact = sum(ours == true for ours, true in zip(predicted, gold, strict=True))
        (micro, macro), (micro_interval, macro_interval) = (
            _f1s(counts.sum(0)),
            metrics.resampled_intervals(counts, _f1s),
        )
        return {
            "micro_f1": micro,
            "macro_f1": macro,
            "exact_match": exact / len(gold),
            "interval": micro_interval,
            "intervals": {
                "micro_f1": micro_interval,
                "macro_f1": macro_interval,
                "exact_match": metrics.interval(exact, len(gold)),
            },
            "classes": classes,
        }

    def widget(self, item: Item, suggestion: Prediction) -> dict[str, Any]:
        return {"widget": "several", "likely": likeliest(suggestion), "chosen": suggestion.answer or []}

    def arrow_type(self, label: Any) -> Any:
        import pyarrow as pa

        return pa.list_(label)


MULTI = Multi()


def indicators(answers: Sequence[Any], labels: int) -> Any:
    """A sparse matrix, with a 1 for each label that a row has."""
    from scipy import sparse

    columns, ends = [label for answer in answers for label in answer], np.cumsum([0, *map(len, answers)])
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, ends), (len(answers), labels))


def _listed(text: str, where: Callable[[], str]) -> Any:
    """A list as JSON or as pandas writes one, or names parted by semicolons or line ends."""
    if not (text.startswith("[") and text.endswith("]")):
        return [name.strip() for name in re.split("[;\n]", text)]
    for read in (json.loads, lambda _: ast.literal_eval(text.replace("' '", "', '"))):
        try:
            return read(text)
        except (ValueError, SyntaxError, RecursionError):
            continue
    raise InputError(f'Cannot read the list in {where()}. Write ["a", "b"], or a; b.')


def _f1s(counts: np.ndarray) -> tuple[float, float]:
    """Micro and macro, from each label's hits, predictions and true rows."""
    hits, said, true = np.ravel(counts).astype(float).reshape(3, -1)
    seen = said + true > 0
    if not seen.any():
        return 1.0, 1.0
    return float(2 * hits.sum() / (said + true).sum()), float(np.mean(2 * hits[seen] / (said + true)[seen]))
