"""SetFit, as its documentation shows it, with a head that is not held back by its default regularisation.

It runs in an environment of its own: pip install setfit 'transformers<5'.
"""

import json
import sys
import tempfile
from pathlib import Path

from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

table, output, encoder = sys.argv[1:]
rows = [json.loads(line) for line in Path(table).read_text().splitlines()]
model = SetFitModel.from_pretrained(encoder, head_params={"C": 100, "max_iter": 1000})
with tempfile.TemporaryDirectory() as folder:
    settings = TrainingArguments(folder, num_iterations=20, save_strategy="no", report_to="none")
    Trainer(model, settings, Dataset.from_list([row for row in rows if row["label"]])).train()
labels = model.predict([row["text"] for row in rows])
lines = (json.dumps(row | {"predicted": str(label)}) + "\n" for row, label in zip(rows, labels, strict=True))
Path(output).write_text("".join(lines))
