"""The script that a user would write: sentence-transformers at its defaults, then logistic regression.

After the table and the output may come an encoder, and then the file of an ONNX or OpenVINO export of it.
"""

import json
import sys
from pathlib import Path

from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression

table, output, encoder, export = [*sys.argv[1:], "", ""][:4]
with Path(table).open() as lines:
    rows = [json.loads(line) for line in lines]
backend = {"backend": export.partition("/")[0], "model_kwargs": {"file_name": export}} if export else {}
model = SentenceTransformer(encoder or "sentence-transformers/all-mpnet-base-v2", **backend)
vectors = model.encode([row["text"] for row in rows])
known = [i for i, row in enumerate(rows) if row["label"]]
head = LogisticRegression(C=100, max_iter=1000).fit(vectors[known], [rows[i]["label"] for i in known])
labelled = [row | {"predicted": label} for row, label in zip(rows, head.predict(vectors), strict=True)]
Path(output).write_text("".join(json.dumps(row) + "\n" for row in labelled))
