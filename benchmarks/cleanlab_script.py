"""cleanlab's usual recipe, for an environment that has it: TABLE OUTPUT ENCODER VECTORS C...

It writes each score's ranking of the rows. The vectors are kept in a file, and read from it if it exists.
"""

import json
import sys
from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

table, output, encoder, kept, *strengths = sys.argv[1:]
rows = [json.loads(line) for line in Path(table).read_text().splitlines()]
if not Path(kept).exists():
    from sentence_transformers import SentenceTransformer

    np.save(kept, SentenceTransformer(encoder).encode([row["text"] for row in rows]))
labels, rankings = np.unique([row["label"] for row in rows], return_inverse=True)[1], {}
for strength in strengths:
    model = LogisticRegression(C=float(strength), max_iter=400)
    probabilities = cross_val_predict(model, np.load(kept), labels, cv=5, method="predict_proba")
    for method in ("self_confidence", "normalized_margin", "confidence_weighted_entropy"):
        scores = get_label_quality_scores(labels, probabilities, method=method)
        rankings[f"{method}, C={strength}"] = np.argsort(scores).tolist()
Path(output).write_text(json.dumps(rankings))
