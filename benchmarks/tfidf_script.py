"""TF-IDF and logistic regression, on the labelled rows of a table."""

import json
import sys
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

table, output = map(Path, sys.argv[1:])
with table.open() as lines:
    rows = [json.loads(line) for line in lines]
known = [row for row in rows if row["label"]]
words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
head = LogisticRegression(C=100, max_iter=1000)
head.fit(words.fit_transform([row["text"] for row in known]), [row["label"] for row in known])
said = head.predict(words.transform([row["text"] for row in rows]))
output.write_text("".join(json.dumps(row | {"predicted": one}) + "\n" for row, one in zip(rows, said, strict=True)))
