"""Whether labels follow topic, judged with no true labels."""

import numpy as np

MOST_ROWS = 400


def topicality(vectors: np.ndarray, labels: np.ndarray, classes: int) -> float:
    """How much of the sentence vectors' spread the labels explain: 0 as by chance, 1 as much as any labels could.

    Sentence vectors spread mainly by topic. So topics score 0.7 to 1, and tone or stance 0.1 to 0.5.
    """
    step = -(-len(vectors) // MOST_ROWS)
    centred, members = vectors[::step] - vectors[::step].mean(0), np.eye(classes)[labels[::step]]
    spreads = np.linalg.eigvalsh(centred @ centred.T)[::-1]
    explained = (((members.T @ centred) ** 2).sum(1) / np.maximum(members.sum(0), 1)).sum()
    by_chance = spreads.sum() * (members.any(0).sum() - 1) / max(1, len(centred) - 1)
    room = spreads[: classes - 1].sum() - by_chance
    return float(np.clip((explained - by_chance) / room, 0, 1)) if room > 1e-3 else 1.0
