"""Seeded sequences of commands, with a person's edits between them, in every format."""

import random
from contextlib import suppress
from pathlib import Path

import pytest

import likewise
from tests.conftest import ENCODER, read_rows, topic_rows, visible, write_rows

FORMATS = [".csv", ".xlsx", ".jsonl", ".parquet"]
ODD = ["{}", "@you {}", "- {}", "{}\u00a0é", "={}", "{}\nthanks", "'{}'", "{}"]


def plain(text):
    return " ".join(text.lstrip("'").split())


class Person:
    """Knows every row's label by its id. Some labels contradict their topic, so a label that moves shows."""

    def __init__(self, chance):
        self.chance, self.typed, self.taught = chance, {}, set()
        rows = topic_rows(60, ["food", "money", "pets"], chance.random())
        self.texts = [chance.choice(ODD).format(text) for text, _ in rows]
        self.texts += self.texts[:3] + self.texts[30:33]
        labels = {
            text: chance.choice([label] * 3 + ["food"]) for text, (_, label) in zip(self.texts, rows, strict=False)
        }
        self.gold = {plain(text): label for text, label in labels.items()}
        self.table, self.labelled = self.name("table"), None
        self.own = {plain(text) for text in self.texts[:9]}
        rows = [{"text": t, "label": self.gold[plain(t)] if i < 9 else None} for i, t in enumerate(self.texts)]
        write_rows(self.table, rows)

    def name(self, stem):
        return stem + self.chance.choice(FORMATS)

    def fill_in(self, name):
        """Some rows, perhaps sorted, perhaps saved under another name and format."""
        rows = [
            row | {"label": self.gold[plain(row["text"])]} if self.chance.random() < 0.7 or not i else row
            for i, row in enumerate(read_rows(name))
        ]
        rows = self.chance.choice([rows, self.chance.sample(rows, len(rows))])
        name = self.chance.choice([name, self.name(f"mine{len(self.typed)}")])
        self.typed = {content: texts for content, texts in self.typed.items() if self.holder(content) != name}
        write_rows(name, rows)
        self.typed[Path(name).read_bytes()] = {plain(row["text"]) for row in rows if row["label"]}
        return name

    def holder(self, content):
        return next((name for name in sorted(visible()) if Path(name).read_bytes() == content), None)

    def output(self):
        """Often a slip: the name of a file that holds work."""
        return self.chance.choice([self.name("out"), self.name("out"), *map(self.holder, list(self.typed)[-1:])])

    def label(self):
        used, output = self.chance.sample(list(self.typed), min(1, len(self.typed))), self.output()
        likewise.label(self.table, examples=list(map(self.holder, used)) or None, encoder=ENCODER, output=output)
        self.labelled, self.taught = output, self.own.union(*(self.typed[content] for content in used))
        self.predictions = {plain(row["text"]): row["predicted"] for row in read_rows(output)}
        given = {plain(row["text"]): row["predicted"] for row in read_rows(output) if row["decided_by"] == "given"}
        assert given == {text: self.gold[text] for text in self.taught}

    def pick(self):
        likewise.pick(self.table, 6, encoder=ENCODER).save(output := self.output(), force=True)
        self.labelled = None if output == self.labelled else self.labelled
        self.fill_in(output)

    def audit(self):
        if self.labelled:
            likewise.audit(self.labelled, 12, seed=len(self.typed)).save(output := self.name("check"), force=True)
            self.score(self.fill_in(output))

    def correct(self):
        if self.labelled:
            rows = read_rows(self.labelled)
            row = self.chance.choice(rows)
            row["label"] = self.gold[plain(row["text"])]
            self.typed = {c: texts for c, texts in self.typed.items() if self.holder(c) != self.labelled}
            write_rows(self.labelled, [row | {"comment": "seen"} for row in rows])
            self.typed[Path(self.labelled).read_bytes()] = {plain(row["text"]) for row in rows if row["label"]}

    def score(self, sheet):
        figures = likewise.evaluate(sheet, against=self.labelled)
        texts = [plain(row["text"]) for row in read_rows(sheet) if row["label"]]
        right = [self.predictions[text] == self.gold[text] for text in texts]
        assert self.taught.isdisjoint(texts)
        assert (figures["rows"], figures["accuracy"]) == (len(right), sum(right) / len(right))

    def score_an_old_sheet(self):
        sheets = [name for name in map(self.holder, self.typed) if "audit_key" in read_rows(name)[0]]
        if self.labelled and sheets:
            with suppress(likewise.InputError):  # the true figure, or a refusal
                self.score(self.chance.choice(sheets))

    def score_the_table(self):
        if self.labelled:
            rows = [row | {"gold": self.gold[plain(row["text"])]} for row in read_rows(self.labelled)]
            untaught = [text for text in self.texts if plain(text) not in self.taught]
            assert likewise.evaluate(rows, gold="gold")["rows"] == len(untaught)


@pytest.mark.parametrize("seed", range(8))
def test_no_typed_label_is_lost_or_moved_and_no_score_counts_an_example(tmp_path, monkeypatch, seed):
    monkeypatch.chdir(tmp_path)
    chance = random.Random(seed)
    person = Person(chance)
    steps = [person.label, person.pick, person.audit, person.correct, person.score_an_old_sheet, person.score_the_table]
    for step in [person.label, person.audit, *chance.choices(steps, [3, 1, 2, 1, 2, 1], k=14)]:
        try:
            step()
        except likewise.InputError as error:
            assert "someone's labels" in str(error) or "would overwrite" in str(error)
        assert all(map(person.holder, person.typed))
    assert person.typed
