"""What the commands say."""

import pytest

import likewise
from likewise.cli import main
from tests.conftest import ENCODER, NoisyLLM, partly_labelled, topic_rows, write_rows

TABLE = partly_labelled(topic_rows(28), 14)
QUICK = ("--encoder", ENCODER)


@pytest.mark.parametrize("name", main.commands)
def test_every_command_shows_all_its_options(run, monkeypatch, name):
    options = [option for option in main.commands[name].params if hasattr(option, "hidden")]
    for option in options:  # so that they are hidden again afterwards
        monkeypatch.setattr(option, "hidden", option.hidden)
    shown = run(name, "--help-all").stdout
    assert all(option.opts[-1] in shown for option in options)


@pytest.mark.parametrize(("labels", "hidden"), [(9, None), (10, None), (11, "and 3 more labels")])
def test_the_summary_hides_no_fewer_than_three_labels(run, labels, hidden):
    write_rows("t.csv", [{"text": text, "label": f"k{i % labels}"} for i, (text, _) in enumerate(topic_rows(22))])
    said = run("label", "t.csv", "-o", "out.csv", *QUICK).stderr
    assert hidden in said if hidden else said.count("\n  k") == labels


@pytest.mark.parametrize(("labels", "shown"), [(11, 11), (13, 10)])
def test_evaluate_hides_no_fewer_than_three_labels(run, labels, shown):
    write_rows("t.csv", [{"text": f"row {i}", "gold": f"k{i}", "predicted": f"k{i}"} for i in range(labels)])
    said = run("evaluate", "t.csv", "--gold", "gold").stdout
    assert said.count("\nk") == shown and ("The 10 weakest of 13" in said) == (shown < labels)


def test_one_row_is_not_called_rows_and_a_sheet_is_not_misnamed(run):
    write_rows("t.csv", TABLE)
    assert "Wrote 1 row to" in run("pick", "t.csv", "-n", 1, "-o", "picked.csv", *QUICK).stderr
    assert "pick, audit or check" in run("label", "t.csv", "-o", "picked.csv", status=2).stderr


def test_the_offer_of_a_local_llm_says_what_to_expect(run):
    write_rows("t.csv", partly_labelled(topic_rows(28), 0))
    assert "0.5 to 1.5 points" in run("label", "t.csv", "--labels", "k1,k2", "-o", "out.csv", *QUICK).stderr


@pytest.mark.parametrize("option", [{"instruction": "Be strict."}, {"llm_rows": 5}])
def test_an_option_for_an_llm_gets_a_remark_unless_one_is_asked(option):
    def remarks(**more):
        said = likewise.label(TABLE, encoder=ENCODER, **option, **more).remarks
        return sum("no LLM is asked" in one for one in said)

    assert (remarks(), remarks(llm=NoisyLLM())) == (1, 0)


def test_pick_and_a_classifier_remark_on_an_instruction_too():
    with pytest.warns(likewise.Remark, match="--instruction changes nothing"):
        likewise.pick(TABLE, 3, encoder=ENCODER, instruction="Be strict.")
    with pytest.warns(likewise.Remark, match="--instruction changes nothing"):
        likewise.Classifier(encoder=ENCODER, instruction="Be strict.").fit(*zip(*topic_rows(14), strict=True))
