"""`discover`, the examples of a label list, and `pick --for`."""

import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import likewise
from benchmarks.discover import clustering_accuracy
from likewise import InputError
from likewise.auto import labelling
from likewise.discovery import proposing
from likewise.discovery.grouping import Tree
from likewise.discovery.naming import Proposal, told_apart
from likewise.encoders.encoder import unit
from likewise.job.label_list import ListedLabel, read_label_list
from likewise.job.prepare import read_job
from likewise.llms.protocol import Written
from likewise.options import TaskOptions
from tests.conftest import ENCODER, LLM, TOPICS, NoisyLLM, accuracy, partly_labelled, read_rows, topic_rows, write_rows
from tests.scripted_server import ScriptedServer

ROWS = topic_rows(120, ["weather", "food", "money", "sport"])
TEXTS, TRUTH = map(list, zip(*ROWS, strict=True))
TOPIC_OF = dict(topic_rows(10_000))


def discover(data, n=None, **options):
    return likewise.discover(data, n, encoder=ENCODER, **options)


def topics_of(found):
    return [Counter(map(TOPIC_OF.get, one["examples"])).most_common(1)[0][0] for one in found]


@pytest.fixture(scope="module")
def found():
    return discover(TEXTS, 4, no_cache=True)


@pytest.mark.parametrize("ending", ["csv", "xlsx", "jsonl", "parquet"])
def test_a_saved_list_reads_back_the_same(found, tmp_path, ending):
    found.save(path := tmp_path / f"labels.{ending}")
    assert list(read_rows(path)[0]) == ["label", "description", "rows", "keywords", "examples"]
    expected = [ListedLabel(one["label"], one["description"], one["examples"]) for one in found]
    assert read_label_list(path, ()) == read_label_list(found, ()) == expected
    assert read_label_list(pd.DataFrame(found.table), ()) == expected


def test_label_takes_the_list_as_it_is_and_gives_the_rows_that_it_counts(run):
    write_rows("table.csv", [{"text": text} for text in [*TEXTS, TEXTS[0], ""]])
    assert "4 labels" in run("discover", "table.csv", "-n", 4, "-o", "labels.xlsx", "--encoder", ENCODER).output
    run("label", "table.csv", "--labels", "labels.xlsx", "-o", "out.csv", "--encoder", ENCODER)
    listed, rows = read_rows("labels.xlsx"), read_rows("out.csv")[:121]
    assert clustering_accuracy([row["predicted"] for row in rows[:120]], TRUTH) > 85
    assert {row["decided_by"] for row in rows} == {"encoder"}
    assert Counter(row["predicted"] for row in rows) == {one["label"]: one["rows"] for one in listed}
    assert all(1 <= len(one["examples"].splitlines()) <= 10 for one in listed)


def test_the_order_of_the_rows_changes_nothing(found):
    assert discover(TEXTS[::-1], 4).table == found.table


def test_it_chooses_the_number_of_labels():
    random_ = np.random.default_rng(0)
    for count in (3, 12):
        vectors = np.repeat(random_.standard_normal((count, 50)), 30, 0) + 0.5 * random_.standard_normal(
            (30 * count, 50)
        )
        assert Tree.grow(unit(vectors.astype(np.float32))).best_count() == count


@given(st.integers(2, 30), st.integers(1, 30), st.integers(1, 30))
def test_there_are_as_many_groups_as_were_asked_for(rows, distinct, count):
    vectors = unit(np.random.default_rng(rows).standard_normal((distinct, 8), np.float32))[np.arange(rows) % distinct]
    assert set(Tree.grow(vectors).groups(min(rows, count))) == set(range(min(rows, count)))


@pytest.mark.parametrize(("texts", "n"), [(["a", "?"], None), (["雨です", "晴れ", "42"], 3), (TEXTS[:5], 1)])
def test_tiny_tables_get_distinct_names_and_lose_no_row(texts, n):
    found = discover(texts, n)
    assert len(set(found.labels)) == (n or 2) and sum(one["rows"] for one in found) == len(texts)


def test_rows_beyond_the_sample_are_counted(monkeypatch):
    monkeypatch.setattr(proposing, "SAMPLE_ROWS", 60)
    monkeypatch.setattr(labelling, "SAMPLE_ROWS", 60)
    assert sum(one["rows"] for one in discover(TEXTS, 4)) == len(TEXTS)


def test_beside_examples_only_the_missing_label_is_proposed():
    known = topic_rows(120, ["weather", "food", "money"])
    table = partly_labelled(known + topic_rows(30, ["music"]), 45)
    found = discover(table)
    assert set(topics_of(found)) == {"music"} and 20 <= sum(one["rows"] for one in found) <= 35
    assert discover(partly_labelled(known, 45)).labels == []


def test_beside_a_list_only_the_missing_label_is_proposed(found):
    assert sum(one["rows"] for one in discover(TEXTS, labels=found)) < len(TEXTS) / 10
    assert set(topics_of(discover(TEXTS + [text for text, _ in topic_rows(30, ["music"])], labels=found))) == {"music"}
    assert topics_of(discover(TEXTS, 1, labels="weather,food,money")) == ["sport"]


def test_about_follows_the_matter_or_the_company():
    chance, names = random.Random(0), ["Vodafone", "Walmart", "Ryanair"]
    companies = [chance.choice(names) for _ in TEXTS]
    posts = [f"@{name}Help {name}: {text}, dear {name}" for name, text in zip(companies, TEXTS, strict=True)]
    for about, truth in [("the complaint", TRUTH), ("which company", companies)]:
        found = discover(posts, len(set(truth)), about=about)
        predicted = likewise.label(posts, labels=found, encoder=ENCODER).predicted
        assert clustering_accuracy(predicted, truth) > 85
        assert all(name.lower() in str(found.labels) for name in names) == (truth is companies)


def test_an_llms_answers_steer_the_grouping():
    class Reader(NoisyLLM):
        def generate(self, requests):
            return [Written("a question" if "question on" in one.prompt else "something else") for one in requests]

    found = discover(TEXTS, 2, about="whether it says that it is a question", llm=Reader())
    assert [{"question on" in text for text in one["examples"]} for one in found] == [{False}, {True}]


def test_a_server_names_the_labels_and_keywords_stand_in_where_it_fails():
    def reply(body):
        prompt = body["messages"][-1]["content"]
        name = "Cooking; food" if any(dish in prompt for dish in TOPICS["food"]) else ""
        return {"text": json.dumps({"name": name, "description": "About meals."})}

    with ScriptedServer(None, reply) as server:
        found = discover([text for text, _ in topic_rows(40, ["food", "money"])], 2, llm="any", base_url=server.url)
    named = dict(zip(topics_of(found), found, strict=True))
    assert (named["food"]["label"], named["food"]["description"]) == ("Cooking food", "About meals.")
    assert set(named["money"]["label"].split()) <= set(named["money"]["keywords"].split(", "))
    assert any("no name for 1 of 2" in remark for remark in found.remarks)


def test_a_local_llm_is_asked_for_names():
    found = discover(TEXTS[:8], 2, llm=LLM)
    assert len(set(found.labels)) == 2
    assert found.labels != discover(TEXTS[:8], 2).labels or any("no name" in remark for remark in found.remarks)


def test_no_name_is_used_twice():
    same = [Proposal("card", "", ["card", "lost"], [])] * 2
    assert [one.label for one in told_apart(same, ["Card"])] == ["card lost", "card 2"]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (["a", "b", "b"], {"n": 3}, "asks for 3 labels, but the table has 2 different"),
        (TEXTS, {"n": 0}, "from 1 to 1,000"),
        (TEXTS, {"n": 2.5}, "whole number"),
        (["a", "a", ""], {}, "nothing to group"),
        (TEXTS, {"about": " "}, "a few words"),
        (partly_labelled(ROWS, 120), {}, "Every row .* has a label"),
        ([{"premise": "a", "hypothesis": "b"}] * 2, {}, "single texts"),
        (TEXTS, {"output": "labels.docx"}, "Cannot tell the format"),
    ],
)
def test_mistakes_are_named(data, options, message):
    with pytest.raises(InputError, match=message):
        discover(data, **options)


def test_an_edited_list_is_kept_when_it_is_written_again(found, tmp_path):
    found.save(path := tmp_path / "labels.csv")
    path.write_text("label\nmine\n")
    found.save(path)
    assert (tmp_path / "labels-kept-1.csv").read_text() == "label\nmine\n"


def test_a_person_merges_renames_and_drops_by_editing_cells(tmp_path):
    cells = [("a", "first", "@x one\ntwo"), ("b", None, '["three"]'), ("A ", "second", "two\r\nfour"), ("", "", "five")]
    rows = [dict(zip(("label", "description", "examples"), row, strict=True)) for row in cells]
    write_rows(path := tmp_path / "labels.csv", rows)
    assert read_label_list(path, ()) == [("a", "first; second", ["@x one", "two", "four"]), ("b", "", ["three"])]


def test_a_lists_examples_teach_but_a_persons_labels_come_first():
    labels = [{"label": f"k{i}", "examples": TEXTS[i:24:4]} for i in range(4)]
    result = likewise.label(TEXTS, labels=labels, encoder=ENCODER)
    assert accuracy([TRUTH[int(name[1])] for name in result.predicted], ROWS) > 0.8
    assert "given" not in {row["decided_by"] for row in result.table}
    job = read_job(TEXTS, TaskOptions(labels=labels, examples={TEXTS[0]: "k1"}))
    assert list(job.task.examples) == [(TEXTS[0], 1)] and len(job.task.source) == 23  # less the labelled one
    assert read_job(TEXTS, TaskOptions(labels=labels, multi=True)).task.examples.answers[0] == (0,)


@pytest.mark.parametrize("taught", ["only it", "others too", "its name", "multi"])
def test_pick_for_finds_a_rare_label(taught):
    rare = topic_rows(13, ["music"])
    examples = dict(rare[:5] + (ROWS[:8] if taught != "only it" else []))
    options = {"labels": "music"} if taught == "its name" else {"examples": examples, "multi": taught == "multi"}
    sheet = likewise.pick(TEXTS + [text for text, _ in rare[5:]], 8, for_="Music", encoder=ENCODER, **options)
    assert sum(row >= len(TEXTS) for row in sheet.rows) >= 6


def test_pick_for_names_a_label_that_does_not_exist(run):
    write_rows("table.csv", partly_labelled(ROWS, 8))
    assert "'food'" in run("pick", "table.csv", "--for", "fod", "-n", 5, "-o", "s.csv", status=2).output
    run("pick", "table.csv", "--for", "food", "-n", 5, "-o", "s.csv", "--encoder", ENCODER)
    assert {TOPIC_OF[row["text"]] for row in read_rows(Path("s.csv"))} == {"food"}
