"""BERTopic at its defaults. Usage: TABLE.jsonl ENCODER OUTPUT.json [TOPICS]. It runs in an environment of its own."""

import json
import sys
from pathlib import Path

from bertopic import BERTopic

table, encoder, output, *count = sys.argv[1:]
texts = [json.loads(line)["text"] for line in Path(table).read_text().splitlines()]
model = BERTopic(embedding_model=encoder, nr_topics=int(count[0]) + 1 if count else None)  # it counts the outliers
topics = model.fit_transform(texts)[0]
placed = model.reduce_outliers(texts, topics, strategy="embeddings") if -1 in topics else topics
Path(output).write_text(json.dumps({"plain": list(map(int, topics)), "placed": list(map(int, placed))}))
