"""Simple heads to measure `auto` against. They get likewise's own vectors, so only the head differs."""

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression

from benchmarks.protocol import Split
from likewise.backends import Backends
from likewise.options import Options


def vectors(texts: list[str]) -> np.ndarray:
    return Backends(Options()).encoder.encode([text.strip() for text in texts]).vectors


def plain(split: Split) -> dict[str, float]:
    """The plain script's logistic regression."""
    examples = split.train[: split.kept]
    head = LogisticRegression(C=100, max_iter=1000)
    head.fit(vectors([row["text"] for row in examples]), [row["label"] for row in examples])
    return split.score([{"predicted": label} for label in head.predict(vectors([row["text"] for row in split.test]))])


def ridge(split: Split) -> dict[str, float]:
    """Unsmoothed kernel ridge, with the labels' names as more examples."""
    labels, examples = split.labels, split.train[: split.kept]
    texts = [row["text"] for row in examples] + [label.replace("_", " ") for label in labels]
    targets = np.eye(len(labels))[[labels.index(row["label"]) for row in examples] + list(range(len(labels)))]
    head = KernelRidge(alpha=0.1, kernel="rbf", gamma=1).fit(vectors(texts), targets)
    best = head.predict(vectors([row["text"] for row in split.test])).argmax(1)
    return split.score([{"predicted": labels[i]} for i in best])
