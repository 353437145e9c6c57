import json
import random
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import binomtest

import likewise
from tests.conftest import DEMO, ENCODER, read_csv, write_rows

SHARES = {"common": 0.6, "usual": 0.3, "few": 0.09, "rare": 0.01}
NAMES = list(SHARES)


def labelled(count=1500, *, probabilities=True, given=0):
    """As `label` writes a table, from a model that favours the first label. Each group has its own shares."""
    chance, rows = np.random.default_rng(0), []
    for row, truth in enumerate(chance.choice(4, count, p=list(SHARES.values())).tolist()):
        found = softmax(3.5 * (np.arange(4) == truth) + chance.normal(0, 1, 4) + [1.8, 0, 0, 0]).round(3)
        best, second = np.argsort(-found)[:2]
        country = str(chance.choice(["DE", "FR", "MT"], p=[0.4, 0.5, 0.1] if truth % 2 else [0.75, 0.2, 0.05]))
        rows.append({"text": f"ticket {row}", "gold": NAMES[truth], "country": country})
        said = (
            (NAMES[truth], 1.0, None, "given") if row < given else (NAMES[best], found[best], NAMES[second], "encoder")
        )
        rows[-1] |= dict(
            zip(["predicted", "confidence", "runner_up", "decided_by", "note"], [*said, None], strict=True)
        )
        rows[-1] |= {f"p_{name}": float(one) for name, one in zip(NAMES, found, strict=True) if probabilities}
    return rows


def filled(table, n, **options):
    return [row | {"label": row["gold"]} for row in likewise.audit(table, n, **options).table]


def true_share(table, one):
    return np.mean([row["gold"] == one["label"] for row in table if one["group"] in (None, row["country"])])


def covers(table, one):
    return one["low"] - 1e-9 <= true_share(table, one) <= one["high"] + 1e-9


@pytest.mark.parametrize("probabilities", [True, False])
def test_audited_intervals_cover_and_beat_the_audit_alone(probabilities):
    table, covered, widths = labelled(probabilities=probabilities), [], []
    for seed in range(25):
        sheet = filled(table, 150, seed=seed)
        found = likewise.shares(table, audit=sheet, by="country")
        assert sum(one["share"] for one in found["shares"]) == pytest.approx(3, abs=0.01)
        for one in found["shares"] + found["overall"]:
            assert 0 <= one["low"] <= one["share"] <= one["high"] <= 1
            seen = [row["gold"] == one["label"] for row in sheet if one["group"] in (None, row["country"])]
            alone = binomtest(sum(seen), len(seen)).proportion_ci(method="wilson")
            covered.append(covers(table, one))
            widths.append((one["high"] - one["low"], alone.high - alone.low))
    ours, alone = np.mean(widths, axis=0)
    assert np.mean(covered) >= 0.95 and ours < 0.9 * alone
    assert not any(covers(table, one) for one in likewise.shares(table)["shares"][:2])


def test_without_an_audit_it_says_what_the_interval_lacks():
    table = labelled(300)
    found = likewise.shares(table)
    assert found["shares"][0]["share"] == pytest.approx(np.mean([row["p_common"] for row in table]), abs=1e-3)
    assert list(found["shares"][0]) == ["group", "label", "share", "low", "high"]
    assert len(found["remarks"]) == 1 and "own error is not in the interval" in found["remarks"][0]
    assert "--probabilities" in likewise.shares(labelled(300, probabilities=False))["remarks"][1]


def test_given_and_audited_rows_are_known():
    table = labelled(120, given=40)
    for found in likewise.shares(table, audit=filled(table, 80)), likewise.shares(labelled(120, given=120)):
        for one in found["shares"]:
            assert [one["low"], one["share"], one["high"]] == pytest.approx([true_share(table, one)] * 3)


def test_rows_that_no_audit_can_draw_widen_the_interval():
    table = labelled(300)
    for row in table:
        if row["confidence"] < 0.7:
            row |= {"runner_up": row["predicted"], "predicted": None, "decided_by": None}
    found = likewise.shares([*table, {"text": "", "note": "blank text"}], audit=filled(table, 300))
    assert found["rows"] == 300 and all(covers(table, one) for one in found["shares"])
    assert "1 row with no prediction" in found["remarks"][0] and "--min-confidence" in found["remarks"][1]


def test_an_aimed_audit_counts_misses_and_biases_nothing():
    table = labelled(2000)
    missed = sum(row["gold"] == "few" != row["predicted"] for row in table)
    runs = []
    for seed in range(15):
        sheet = filled(table, 150, for_="FEW", seed=seed)
        assert len(sheet) == 150 and sum(row["gold"] == "few" for row in sheet) > 20
        figures, found = likewise.evaluate(sheet, against=table[::-1]), likewise.shares(table, audit=sheet)["shares"]
        one = figures["for"]["few"]["missed"]
        runs.append([one["estimate"], one["low"] <= missed <= one["high"], figures["accuracy"], found[2]["share"]])
        assert "macro_f1" not in figures
    estimate, coverage, accuracy, share = np.mean(runs, axis=0)
    assert estimate == pytest.approx(missed, rel=0.25) and coverage > 0.9
    assert accuracy == pytest.approx(np.mean([row["gold"] == row["predicted"] for row in table]), abs=0.02)
    assert share == pytest.approx(true_share(table, found[2]), abs=0.008)
    with pytest.raises(likewise.InputError, match="Did you mean 'rare'"):
        likewise.audit(table, 10, for_="rar")
    with pytest.raises(likewise.InputError, match="other probabilities"):
        likewise.shares([row | {"p_few": 0.0} for row in table], audit=sheet)


@pytest.mark.parametrize(
    ("dates", "period", "groups"),
    [
        (
            ["2024-12-30T23:00:00-05:00", "2024/1/7", datetime(2024, 1, 8, 9)],
            "week",
            ["2024-W01", "2024-W02", "2025-W01"],
        ),
        (["03/04/2024", "25/04/24 10:00", None], "month", ["2024-04", "(blank)"]),
        (["03/04/2024", "04/25/2024", "1.2.2024"], "month", ["2024-01", "2024-03", "2024-04"]),
        (["Wed Oct 10 20:19:24 +0000 2018", "October 10th, 2018", 1539202764000, 20181010], "day", ["2018-10-10"]),
    ],
)
def test_dates_fall_into_periods(dates, period, groups):
    table = [row | {"at": at} for row, at in zip(labelled(len(dates)), dates, strict=True)]
    assert [one["group"] for one in likewise.shares(table, by=f"at:{period}")["groups"]] == groups


@pytest.mark.parametrize(
    ("values", "by", "message"),
    [
        (["2024-01-01", "soon"], "at:day", "Cannot read 'soon' as a date, in column 'at' of row 2"),
        (["2024-01-01", "2024-02-30"], "at:month", "Cannot read '2024-02-30'"),
        (["01/02/2024", "03/04/2024"], "at:month", "the day or the month first"),
        (["a", "b"], "at:year", "'day', 'week', 'month'"),
        (["", None], "at", "empty in every labelled row"),
        (["a", "b"], "countri", "Did you mean 'country'"),
    ],
)
def test_groups_that_cannot_be_made_are_explained(values, by, message):
    with pytest.raises(likewise.InputError, match=message):
        likewise.shares([row | {"at": at} for row, at in zip(labelled(2), values, strict=True)], by=by)


def test_empty_and_unaudited_groups_are_named():
    table = [*labelled(200), labelled(1)[0] | {"text": "alone", "country": "LI"}, {"text": "", "country": "VA"}]
    found = likewise.shares(table, audit=[row for row in filled(table, 60) if row["country"] != "LI"], by="country")
    assert {(one["low"], one["high"]) for one in found["shares"] if one["group"] == "LI"} == {(0, 1)}
    assert "no shares: 'VA'" in found["remarks"][-2] and "'LI'" in found["remarks"][-1]


def test_an_audit_of_another_table_is_refused():
    table = labelled(100)
    other = [row | {"text": f"other {row['text']}"} for row in table]
    with pytest.raises(likewise.InputError, match="audit of another table"):
        likewise.shares(table, audit=filled(other, 20))
    with pytest.raises(likewise.InputError, match="drawn from other predictions"):
        likewise.shares([row | {"predicted": "few"} for row in table], audit=filled(table, 20))


def test_several_labels_a_row_under_a_prefix():
    cells = random.Random(0).choices([["a"], ["a", "b"], []], k=90)
    table = pd.DataFrame({"text": map(str, range(90)), "gold": cells, "predicted": "x", "t_predicted": [["a"]] * 90})
    table = table.assign(t_confidence=0.8, t_decided_by="encoder")
    sheet = likewise.audit(table, 90, prefix="t_").table
    found = likewise.shares(table, audit=sheet.assign(label=sheet["gold"]), prefix="t_")
    expected = {name: np.mean([name in cell for cell in cells]) for name in "ab"}
    assert {one["label"]: one["share"] for one in found["shares"]} == pytest.approx(expected)


def test_the_command_from_label_to_page(run):
    rows = [row | {"day": f"2024-0{1 + i % 3}-09", "team": "<b>" * (i % 2)} for i, row in enumerate(read_csv(DEMO))]
    write_rows("table.csv", rows)
    run("label", "table.csv", "-o", "out.csv", "--probabilities", "--encoder", ENCODER)
    run("audit", "out.csv", "-n", 20, "--for", rows[0]["gold"], "-o", "blank.csv")
    write_rows("sheet.csv", [row | {"label": row["gold"]} for row in read_csv("blank.csv")])
    assert "Missed: " in run("evaluate", "sheet.csv", "--against", "out.csv").stdout
    command = ("shares", "out.csv", "--audit", "sheet.csv", "--by", "day:month", "--by", "team")
    assert run(*command).stdout.split()[:3] == ["day:month", "team", "label"]
    printed = json.loads(run(*command, "--json", "-o", "shares.csv").stdout)["shares"]
    assert [float(row["share"]) for row in read_csv("shares.csv")] == [one["share"] for one in printed]
    assert printed[0]["group"] == "2024-01 / <b>"
    run(*command, "-o", "page.html")
    page = Path("page.html").read_text()
    assert "<polygon" in page and "&lt;b&gt;" in page and "/ <b>" not in page
    assert "would overwrite" in run(*command, "-o", "sheet.csv", status=2).stderr


@pytest.mark.parametrize("empty", ["", "none"])
def test_blank_answers_are_counted_where_a_row_may_have_no_label(empty):
    said = {"predicted": "a; b", "confidence": 0.8, "decided_by": "encoder"}
    table = [{"text": f"row {i}", "gold": "a; b" if i % 4 else empty} | said for i in range(12)]
    sheet = [{"text": row["text"], "gold": row["gold"]} for row in table]
    for figures in (
        likewise.evaluate(table, gold="gold", multi=True),
        likewise.evaluate(sheet, against=table, gold="gold", multi=True),
        likewise.shares(table, audit=sheet, label="gold", multi=True),
    ):
        assert sum("3 blank answers" in one and "`none`" in one for one in figures["remarks"]) == (not empty)
