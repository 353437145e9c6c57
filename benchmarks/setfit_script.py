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
examples = [row for row in rows if row.get("label") is not None]
model = SetFitModel.from_pretrained(encoder, head_params={"C": 100, "max_iter": 1000})
if several := isinstance(examples[0]["label"], list):
    names = sorted({name for row in examples for name in row["label"]})
    examples = [row | {"label": [int(name in row["label"]) for name in names]} for row in examples]
    balanced = {"C": 100, "max_iter": 1000, "class_weight": "balanced"}
    model = SetFitModel.from_pretrained(encoder, head_params=balanced, multi_target_strategy="one-vs-rest")
with tempfile.TemporaryDirectory() as folder:
    settings = TrainingArguments(folder, num_iterations=20, save_strategy="no", report_to="none")
    Trainer(model, settings, Dataset.from_list(examples)).train()
said = model.predict([row["text"] for row in rows])
labels = [[name for name, has in zip(names, one, strict=True) if has] if several else str(one) for one in said]
lines = (json.dumps(row | {"predicted": label}) + "\n" for row, label in zip(rows, labels, strict=True))
Path(output).write_text("".join(lines))
