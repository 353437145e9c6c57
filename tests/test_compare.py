import json
import random
from pathlib import Path

import pytest

import likewise
from likewise.evaluation import trials
from likewise.evaluation.seeds import kept_rows
from likewise.evaluation.summary import summarise
from likewise.job.output import Output
from likewise.papers.registry import METHODS
from tests.conftest import DEMO, ENCODER, NoisyLLM, topic_rows
from tests.test_pairs_and_entities import MARKED

LABELS = ["food", "money", "pets"]
REDUCED = {"dricl": f"dricl:retriever={ENCODER}:queries=2:candidates=2", "bids": "bids:hints=auto"}


def what_the_llm_saw(method, texts, column, answers, folder, **options):
    llm, table = NoisyLLM(), [{"text": text, column: answer} for text, answer in zip(texts, answers, strict=True)]
    likewise.compare(table, [REDUCED.get(method, method)], llm=llm, encoder=ENCODER, output=folder, **options)
    run = json.loads(next((folder / "runs").iterdir()).read_text())
    return llm.asked, run.get("trace")


@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_gold_labels_reach_no_prompt_pool_or_prediction(method, tmp_path, monkeypatch):
    """Invariant 1."""
    predictions, output_of = [], Output.of
    monkeypatch.setattr(Output, "of", lambda *given: predictions.append(given[2].predictions) or output_of(*given))
    texts, gold = zip(*topic_rows(24, LABELS), strict=True)
    options = {"source": topic_rows(24, LABELS, seed=1), "labels": LABELS}
    seen = [
        what_the_llm_saw(method, texts, "label", answers, tmp_path / str(i), **options)
        for i, answers in enumerate([gold, random.Random(0).sample(gold, 24), [gold[0]] + [None] * 23])
    ]
    assert seen[0] == seen[1] == seen[2]
    assert predictions[0] == predictions[1] == predictions[2] and len(predictions[0]) == 24
    assert seen[0][0] or method in ("encoder", "labeller")


def test_gold_entities_reach_no_prompt_or_pool(tmp_path):
    """Invariant 1."""
    texts, gold = [row["text"] for row in MARKED[:8]], [row["entities"] for row in MARKED[:8]]
    seen = [
        what_the_llm_saw("lpl", texts, "entities", answers, tmp_path / str(i), entities=True, source=MARKED[8:])
        for i, answers in enumerate([gold, ["none"] * 8])
    ]
    assert seen[0] == seen[1] and seen[0][0]


def test_the_command_compares_over_seeds_and_resumes(run, monkeypatch):
    command = [
        "compare",
        DEMO,
        "--label",
        "gold",
        "--methods",
        "auto,encoder,encoder:k=1",
        "--keep",
        "15",
        "--seeds",
        "2",
    ]
    command += ["--encoder", ENCODER, "-o", "out"]
    printed, results = run(*command).stdout, json.loads(Path("out/results.json").read_text())
    assert all(word in printed for word in ("accuracy", "interval", "macro-F1", "gap", "tokens", "seconds"))
    assert printed.count("is the best baseline") == 1
    auto, *baselines = results["summary"]
    assert (len(results["runs"]), auto["rows"], auto["seeds"]) == (6, 35, 2)
    assert auto["gap"] == pytest.approx(auto["accuracy"] - max(row["accuracy"] for row in baselines))
    assert auto["interval"][0] < auto["accuracy"] < auto["interval"][1]
    next(Path("out/runs").iterdir()).unlink()
    done, real = [], trials.run
    monkeypatch.setattr(trials, "run", lambda *given, **more: done.append(1) or real(*given, **more))
    run(*command)
    assert len(done) == 1


@pytest.mark.parametrize(
    ("arguments", "message"), [("--keep 50", "leaves none"), ("--keep few", "number"), ("--set x=1", "'x'")]
)
def test_mistakes(run, arguments, message):
    assert (
        message
        in run(
            "compare", DEMO, "--label", "gold", "--methods", "auto", "-o", "out", *arguments.split(), status=2
        ).stderr
    )


def test_seeds_are_proportional_or_skewed_with_one_of_each():
    labels = dict(enumerate("a" * 600 + "b" * 390 + "c" * 10))
    assert [[labels[row] for row in kept_rows(labels, 23, "balanced", 0)].count(name) for name in "abc"] == [13, 9, 1]
    even = dict(enumerate("abcd" * 100))
    assert sorted([even[row] for row in kept_rows(even, 24, "skewed", 0)].count(name) for name in "abcd")[-1] == 13


def test_tests_within_and_across_tables():
    def made_up(table, method, right):
        setting = dict.fromkeys(("encoder", "llm", "keep", "sampling"))
        figures = {"metric": "accuracy", "score": right / 20, "interval": [0, 1], "rows": 20, "tokens": 0, "seconds": 0}
        return (
            setting
            | figures
            | {"table": table, "method": method, "tested": range(20), "right": [i < right for i in range(20)]}
        )

    results = summarise(
        [made_up(t, method, right) for t in range(6) for method, right in [("auto", 14 + t), ("knn", 10)]]
    )
    assert results["summary"][0]["p_value"] == pytest.approx(2 / 2**4)
    assert results["across_tables"][0]["wilcoxon_p_value"] == pytest.approx(1 / 2**6)


@pytest.mark.parametrize("llm", ["none", "local,none"])
def test_a_method_that_lacks_its_llm_is_refused_before_any_run(llm, tmp_path):
    table = [{"text": text, "label": label} for text, label in topic_rows(24, LABELS)]
    with pytest.raises(likewise.InputError, match="method knn needs an LLM"):
        likewise.compare(table, "auto,knn", llm=llm, keep=6, encoder=ENCODER, output=tmp_path / "out")
    assert not (tmp_path / "out").exists()
