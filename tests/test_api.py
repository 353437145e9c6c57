import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import likewise
from likewise.job.output import OUTPUT_COLUMNS
from tests.conftest import ENCODER, accuracy, partly_labelled, topic_rows

ROWS = topic_rows(30, ["food", "money", "pets"])
TEXTS, LABELS = map(list, zip(*ROWS, strict=True))


def test_every_kind_of_table_gives_the_same_labels_in_its_own_kind():
    records = partly_labelled(ROWS, 12)
    expected = likewise.label(records, encoder=ENCODER).predicted
    assert accuracy(expected, ROWS) > 0.9
    for frame in (pd.DataFrame(records), pl.DataFrame(records), pa.Table.from_pylist(records)):
        result = likewise.label(frame, encoder=ENCODER)
        assert type(result.table) is type(frame)
        assert result.predicted == expected
        assert len(result.least_sure(3)) == 3
    for examples in (ROWS[:12], dict(ROWS[:12]), pd.DataFrame(records), {"text": TEXTS[:12], "label": LABELS[:12]}):
        assert likewise.label(TEXTS, examples=examples, encoder=ENCODER).predicted == expected


def test_a_pandas_index_and_types_survive_and_the_input_is_untouched():
    codes = pd.array([int(label == "food") if i < 12 else None for i, label in enumerate(LABELS)], "Int64")
    frame = pd.DataFrame({"text": TEXTS, "label": codes, "note": "mine"}, index=[f"t{i // 2}" for i in range(30)])
    before = frame.copy()
    result = likewise.label(frame, encoder=ENCODER)
    pd.testing.assert_frame_equal(frame, before)
    assert list(result.table.columns) == ["text", "label", "note_previous", *OUTPUT_COLUMNS]
    assert result.table.index.equals(frame.index)
    assert result.table["predicted"].dtype == "Int64"
    unsure = result.least_sure(5)
    assert unsure["confidence"].is_monotonic_increasing and "given" not in set(unsure["decided_by"])


def test_an_unknown_option_is_named():
    with pytest.raises(likewise.InputError, match="Did you mean 'examples'"):
        likewise.label(TEXTS, exampels=ROWS)


def test_classifier_in_a_pipeline_and_cross_validation():
    pipeline = make_pipeline(
        FunctionTransformer(lambda X: [x.lower() for x in X]), likewise.Classifier(encoder=ENCODER)
    )
    assert cross_val_score(pipeline, TEXTS, LABELS, cv=3, error_score="raise").mean() > 0.85


def test_probability_columns_follow_classes():
    numbers = {"food": 10, "money": 9, "pets": 100}
    y = [numbers[label] if i < 12 else None for i, label in enumerate(LABELS)]
    model = likewise.Classifier(encoder=ENCODER).fit(pd.DataFrame({"body": TEXTS}), y)
    new = np.array(["a recipe for soup", "my bank loan", "the puppy", ""])
    assert model.classes_.tolist() == [9, 10, 100]
    assert model.predict_proba(new).argmax(1)[:3].tolist() == [1, 0, 2]
    assert model.predict_proba(new).sum(1) == pytest.approx(1)
    assert pickle.loads(pickle.dumps(model)).predict(new)[:3].tolist() == [10, 9, 100]


def test_classifier_mistakes():
    with pytest.raises(NotFittedError):
        likewise.Classifier().predict(TEXTS)
    with pytest.raises(ValueError, match="30 rows, but y has 2"):
        likewise.Classifier().fit(TEXTS, ["a", "b"])


def test_a_frame_with_numbered_columns_and_a_named_index_is_saved_whole(tmp_path):
    frame = pd.DataFrame([row.values() for row in partly_labelled(ROWS, 12)]).rename_axis("ticket")
    likewise.label(frame, text=0, label=1, encoder=ENCODER).save(tmp_path / "out.parquet")
    assert list(pd.read_parquet(tmp_path / "out.parquet").columns) == ["ticket", "0", "1", *OUTPUT_COLUMNS]


def test_texts_that_look_like_paths_do_not_stop_a_save(tmp_path):
    texts, output = ["~so tired today", "包" * 100, "a\0b"], tmp_path / "out.jsonl"
    output.touch()
    examples = zip(["sleepy", "parcel"], ["mood", "post"], strict=True)
    likewise.label(texts, examples=examples, encoder=ENCODER, output=output).save(output)
    assert len(output.read_text().splitlines()) == 3


def test_whole_number_labels_stay_whole_numbers(tmp_path):
    frame = pd.DataFrame({"text": ["rain", "bread", "a guitar solo"], "label": pd.array([0, 1, None], "Int64")})
    frame.to_parquet(tmp_path / "t.parquet")
    (tmp_path / "more.csv").write_text("text,label\na guitar,2.0\n")
    likewise.label(
        tmp_path / "t.parquet", examples=tmp_path / "more.csv", encoder=ENCODER, output=tmp_path / "o.parquet"
    )
    written = pd.read_parquet(tmp_path / "o.parquet")
    assert written["predicted"].tolist() == [0, 1, 2]
    assert written["runner_up"].dtype == "Int64"
