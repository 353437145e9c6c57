import json
import shutil
from pathlib import Path

import pytest

import likewise
from tests.conftest import ENCODER, accuracy, partly_labelled, read_csv, topic_rows
from tests.test_pairs_and_entities import MARKED, mentions

LABELS = ["food", "money", "pets"]
ROWS = topic_rows(180, LABELS)
FORMAT_1 = Path(__file__).parent / "stored/model-1"


def test_a_saved_model_remembers_columns_and_other_and_ignores_its_company(run):
    Path("t.json").write_text(
        json.dumps([{"body": row["text"], "tag": row["label"]} for row in partly_labelled(ROWS[:120], 75)])
    )
    options = ["--text", "body", "--label", "tag", "--other", "else", "--encoder", ENCODER]
    said = run("label", "t.json", "-o", "out.csv", "--save", "model", *options).stderr
    assert "Saved a model" in said and "agrees with" not in said  # four rows are too few to tell
    assert sorted(path.name for path in Path("model").iterdir()) == ["model.json", "weights.safetensors"]
    new = [*ROWS[120:], ("The violin section was out of tune", "else")]
    Path("new.json").write_text(json.dumps([{"id": i, "body": text} for i, (text, _) in enumerate(new)]))
    run("predict", "model", "new.json", "-o", "new.csv")
    together = [row["predicted"] for row in read_csv("new.csv")]
    assert accuracy(together, new) > 0.85 and together[-1] == "else"
    model = likewise.load("model")
    assert [model.predict([text])[0] for text, _ in new] == together
    assert model.predict(["", None]) == [None, None]


def test_pairs_and_entities_can_be_saved(tmp_path):
    likewise.label(MARKED, entities=True, save=tmp_path / "entities")
    found = likewise.load(tmp_path / "entities").predict(["Ravi Kumar flew to Madrid."])[0]
    assert mentions(found) == [("person", "Ravi Kumar"), ("location", "Madrid")]
    pairs = [
        {"a": text, "b": ROWS[i + 1][0] if i % 2 else text, "label": i % 2} for i, (text, _) in enumerate(ROWS[:16])
    ]
    likewise.label(pairs, pair=("a", "b"), encoder=ENCODER, save=tmp_path / "pairs")
    assert likewise.load(tmp_path / "pairs").predict([("my cat", "my cat"), ("my cat", "a bank loan")]) == [0, 1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace('"format": 1', '"format": 99'), "format 99"),
        (lambda text: text.replace("food", "drink"), "damaged"),
        (lambda text: text[:50], "damaged"),
        (
            lambda text: text.replace(ENCODER, "intfloat/e5-small-v2").replace(
                json.loads(text)["encoders"][0]["revision"], "main"
            ),
            "has changed",
        ),
    ],
)
def test_a_model_that_cannot_be_trusted_is_refused(tmp_path, change, message):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    (tmp_path / "model.json").write_text(change((FORMAT_1 / "model.json").read_text()))
    with pytest.raises(likewise.InputError, match=message):
        likewise.load(tmp_path)


def test_format_1_opens():
    assert likewise.load(FORMAT_1).predict(["tomato soup", "my bank loan", "a sick kitten"]) == LABELS


def test_a_folder_of_other_things_is_not_overwritten(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(likewise.InputError, match="not a saved model"):
        likewise.label(partly_labelled(ROWS, 9), save=tmp_path)
    with pytest.raises(likewise.InputError, match="not a whole saved model"):
        likewise.load(tmp_path)
