"""The script that a user would write: sentence-transformers at its defaults, then logistic regression."""

import json
import sys
from pathlib import Path

from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression

table, output = map(Path, sys.argv[1:3])
encoder = sys.argv[3] if sys.argv[3:] else "sentence-transformers/all-mpnet-base-v2"
with table.open() as lines:
    rows = [json.loads(line) for line in lines]
vectors = SentenceTransformer(encoder).encode([row["text"] for row in rows])
known = [i for i, row in enumerate(rows) if row["label"]]
head = LogisticRegression(C=100, max_iter=1000).fit(vectors[known], [rows[i]["label"] for i in known])
labelled = [row | {"predicted": label} for row, label in zip(rows, head.predict(vectors), strict=True)]
output.write_text("".join(json.dumps(row) + "\n" for row in labelled))
