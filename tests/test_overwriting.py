"""No command or function loses a person's work."""

import os
import shutil
from pathlib import Path

import openpyxl
import pytest

import likewise
from tests.conftest import DEMO, ENCODER, partly_labelled, read_rows, topic_rows, visible, write_rows

QUICK = ("--encoder", ENCODER)
MODEL = Path(__file__).parent / "stored/model-1"


def survives(content):
    return any(Path(name).read_bytes() == content for name in visible() if Path(name).is_file())


@pytest.mark.parametrize("renamed", [False, True])
@pytest.mark.parametrize(
    "command",
    [
        ["label", DEMO, *QUICK, "-o"],
        ["predict", MODEL, DEMO, "-o"],
        ["label", DEMO, *QUICK, "--dry-run", "--stats"],
        ["label", DEMO, *QUICK, "-o", "out.csv", "--stats"],
    ],
    ids=["label", "predict", "dry run", "stats"],
)
def test_a_filled_in_sheet_survives_being_named_as_an_output(run, command, renamed):
    run("pick", DEMO, "-n", 3, "-o", "picked.json", *QUICK)
    write_rows("picked.json", [row | {"label": "mine"} for row in read_rows("picked.json")])
    sheet = Path("picked.json").rename("moved.json" if renamed else "picked.json")
    content = sheet.read_bytes()
    said = run(*command, sheet, status=0 if renamed else 2).stderr
    assert survives(content) and ("moved-kept-1.json" if renamed else "someone's labels") in said


def test_review_and_result_save_refuse_a_sheet(run):
    run("pick", DEMO, "-n", 3, "-o", "picked.csv", *QUICK)
    assert "someone's labels" in run("review", DEMO, "-o", "picked.csv", "--no-browser", status=2).stderr
    with pytest.raises(likewise.InputError, match="someone's labels"):
        likewise.label(DEMO, encoder=ENCODER).save("picked.csv")


def test_a_large_workbook_with_a_second_tab_survives(run):
    book = openpyxl.Workbook()
    book.active.append(["text", "row_key", "label"])
    for _ in range(100):
        book.active.append([os.urandom(12_000).hex(), "k", "mine"])
    book.create_sheet("More").append(["text", "row_key"])
    book.save("sheet.xlsx")
    content = Path("sheet.xlsx").read_bytes()
    run("label", DEMO, "-o", "sheet.xlsx", *QUICK)
    assert len(content) > 1_000_000 and Path("sheet-kept-1.xlsx").read_bytes() == content


def test_corrections_typed_into_the_output_survive_and_can_be_used(run):
    for number, label in enumerate(["bug", "billing"], 1):
        run("label", DEMO, "-o", "out.csv", *QUICK)
        *rows, last = read_rows("out.csv")
        write_rows("out.csv", [*rows, last | {"label": label}])
        assert f"--examples out-kept-{number}.csv" in run("label", DEMO, "-o", "out.csv", *QUICK).stderr
    run("label", DEMO, "-o", "out.csv", "--examples", "out-kept-1.csv", *QUICK)
    assert [read_rows("out.csv")[-1][name] for name in ("predicted", "decided_by")] == ["bug", "given"]


def test_running_again_needs_no_flag_and_leaves_no_file_even_in_a_moved_folder(run, tmp_path_factory, monkeypatch):
    def everything(*more):
        run("label", DEMO, "-o", "out.xlsx", "--stats", "stats.json", "--save", "model", *QUICK, *more)
        run("audit", "out.xlsx", "-n", 3, "-o", "check.csv", "--force")

    everything()
    names = visible()
    monkeypatch.chdir(shutil.copytree(".", tmp_path_factory.mktemp("moved") / "work"))
    run("cache", "clear")
    everything("--min-confidence", "0.6")
    assert visible() == names == {"out.xlsx", "stats.json", "model", "check.csv"}


def test_force_keeps_a_copy_of_a_filled_in_sheet(run):
    run("pick", DEMO, "-n", 3, "-o", "picked.csv", *QUICK)
    write_rows("picked.csv", [row | {"label": "mine"} for row in read_rows("picked.csv")])
    run("pick", DEMO, "-n", 3, "-o", "picked.csv", "--force", *QUICK)
    assert {row["label"] for row in read_rows("picked-kept-1.csv")} == {"mine"}


@pytest.mark.parametrize(
    "arguments",
    ["report l.csv -o t.csv", "label l.csv -o o.csv --stats t.csv", "label t.csv -o x.csv --save x.csv"],
)
def test_a_slip_in_an_outputs_name_is_refused(run, arguments):
    for name in ("t.csv", "l.csv"):
        shutil.copy(DEMO, name)
    assert "Choose a" in run(*arguments.split(), status=2).stderr
    assert visible() == {"t.csv", "l.csv"} and Path("t.csv").read_bytes() == DEMO.read_bytes()


@pytest.mark.parametrize("renames", [0, 1, 2])
def test_a_kill_while_saving_leaves_the_old_model_or_the_new(tmp_path, monkeypatch, renames):
    folder, done, replace = shutil.copytree(MODEL, tmp_path / "model"), [], Path.replace
    table = partly_labelled(topic_rows(20, ["music", "sport"]), 10)

    def dying(self, target):
        if len(done) == renames:
            raise KeyboardInterrupt
        done.append(replace(self, target))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", dying)
        likewise.label(table, encoder=ENCODER, save=folder)
    assert likewise.load(folder).predict(["tomato soup"])[0] in (["food"] if renames < 2 else ["music", "sport"])
    likewise.label(table, encoder=ENCODER, save=folder)
    assert sorted(path.name for path in folder.iterdir()) == ["model.json", "weights.safetensors"]


def test_another_programs_model_json_is_not_replaced(tmp_path):
    (tmp_path / "model.json").write_text('{"format": "layers-model"}')
    with pytest.raises(likewise.InputError, match="not a saved model"):
        likewise.label(DEMO, save=tmp_path)


def test_a_result_is_not_saved_over_its_own_examples(tmp_path):
    likewise.label(DEMO, encoder=ENCODER).save(examples := tmp_path / "first.csv")
    with pytest.raises(likewise.InputError, match="would overwrite"):
        likewise.label(DEMO, examples=examples, encoder=ENCODER).save(examples)
