"""Each benchmark runs to its end on tiny input. Its figures mean nothing there."""

import os
import runpy
import shutil
import sys
import time
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import pytest
from click.testing import CliRunner

from benchmarks import processes, protocol
from benchmarks.random_models import random_llm
from likewise.cli import main
from likewise.options import DEFAULT_ENCODER, LOCAL_LLM
from likewise.runtime import hub
from tests.conftest import ENCODER, LLM
from tests.tiny_data import classes, feelings, write_data

FOLDER = Path(__file__).parents[1] / "benchmarks"
BENCHMARKS = sorted(one.stem for one in FOLDER.glob("*.py") if "def main(" in one.read_text())
# A command without DATA, the start of the last line that it prints, and smaller values for its module's constants.
RUNS = [
    ("ablation --sets banking77", "banking77", {}),
    ("accuracy --sets banking77 --draws 2 --balanced", "banking77, all draws", {"SMALL_TRAIN": 0}),
    ("accuracy --sets banking77 --test-rows 10 --llm local", "banking77", {}),
    ("check --sets clinc150", "clinc150 nearest check", {"ROWS": 60}),
    ("discover --sets clinc150 --parts accuracy,missing,about,bertopic --tune 70", "clinc150 likewise without", {}),
    ("discover --sets clinc150 --parts search,scale --rows 100", "pick", {}),
    ("entities --sets music --examples 0,3", "music", {}),
    ("gpu --device cpu --random tiny --rows 60 --llm-rows 128", "plain script", {}),
    (
        "hard",
        "target-sst",
        {"LONG_WORDS": 1, "LONG_TEXTS": 28, "TEST_ROWS": 10, "EXAMPLES": 12, "DRAWS": 1, "TINY_DRAWS": 1},
    ),
    ("laptop --sets dynasent --draws 1", "dynasent, source", {"EXAMPLES": 12, "TEST_ROWS": 10}),
    ("lpl_speed --rows 6", "auto", {}),
    ("multi --sets nlupp-banking", "8 labels", {"SCALE_LABELS": 8, "SCALE_ROWS": 40, "SCALE_EXAMPLES": 25}),
    ("ollama --rows 4", "ollama", {}),
    ("ollama --rows 4 --auto", "ollama", {}),
    ("picking --sets banking77", "--other", {"TIMED_ROWS": 3, "DRAWS": 1}),
    ("review", "milliseconds to the next group", {"ROWS": 150, "DECISIONS": 2}),
    ("review_groups --sets banking77", "banking77", {"TARGETS": {"banking77": 0.9}}),
    ("scoring", "ollama", {}),
    ("served --sets banking77", "all of banking77", {}),
    ("setfit_peer --sets banking77", "banking77, likewise", {}),
    ("shares --set clinc150 --audits 2", "audit --for", {"AUDIT_ROWS": 30, "EXAMPLES": 20}),
    ("shares --set clinc150 --rows 300 --csv", "shares", {"EXAMPLES": 20}),
    ("shift sentiment --rows 6", "lpl", {}),
    ("speed --pooled-rows 450 --timed-rows 20", "pooled rows, TF-IDF", {}),
    (
        "scale --parts rows,examples --rows 200",
        "40 examples",
        {"EXAMPLES": [(40, 10)], "MORE_ROWS": 20, "SEEDS": (30, 10)},
    ),
    (
        "timings --short 40 --long 33 --methods auto,knn --method-rows 34",
        "knn",
        {"TOPICS": ("food", "money"), "LONG_TEXTS": 2},
    ),
]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def small_models(tmp_path_factory):
    """The folder that stands in for each larger model."""
    llm = random_llm(tmp_path_factory.mktemp("models"), [" ".join(row.values()) for row in feelings(classes())], True)
    return dict.fromkeys([LOCAL_LLM, protocol.SMALL_LLM, LLM], llm) | {DEFAULT_ENCODER: hub.find_model(ENCODER).folder}


def in_this_process(command, status=0, **variables):
    """In place of `processes.timed`, to save each command its imports."""
    words, start = list(map(str, command)), time.perf_counter()
    assert words[:2] == [sys.executable, "-m"]
    with patch.dict(os.environ, variables), patch.object(sys, "argv", words[2:]):
        if words[2] == "likewise":
            result = CliRunner().invoke(main, words[3:], catch_exceptions=False)
            assert result.exit_code == status, result.output
        else:
            runpy.run_module(words[2], run_name="__main__")
    return dict.fromkeys(["seconds", "cpu_seconds", "peak_gb"], time.perf_counter() - start)


@pytest.mark.parametrize(("command", "last", "constants"), RUNS, ids=[command for command, *_ in RUNS])
def test_a_benchmark_runs(command, last, constants, data, small_models, tmp_path, monkeypatch, capsys):
    name, *flags = command.split()
    module, downloaded, which = import_module(f"benchmarks.{name}"), hub._downloaded, shutil.which
    for constant, value in constants.items():
        monkeypatch.setattr(module, constant, value)
    if getattr(module, "timed", None) is processes.timed:
        monkeypatch.setattr(module, "timed", in_this_process)
    monkeypatch.setattr(protocol, "SMALL_TRAIN", 0)
    monkeypatch.setattr(hub, "_downloaded", lambda name, commit: small_models.get(name) or downloaded(name, commit))
    monkeypatch.setattr(
        shutil, "which", lambda program, **more: None if program == "ollama" else which(program, **more)
    )
    monkeypatch.setattr(sys, "argv", [name, str(data), *flags])
    monkeypatch.chdir(tmp_path)
    module.main()
    printed = capsys.readouterr().out
    assert printed.splitlines()[-1].startswith(last) and "NaN" not in printed, printed


def test_every_benchmark_is_run():
    assert {command.split()[0] for command, *_ in RUNS} == set(BENCHMARKS)


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_benchmark_explains_itself(name, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, "--help"])
    with pytest.raises(SystemExit):
        import_module(f"benchmarks.{name}").main()
    assert "usage:" in capsys.readouterr().out


def test_a_real_process_is_timed_and_its_failure_is_shown():
    figures = processes.timed([sys.executable, "-c", "import time; time.sleep(0.1)"])
    assert figures["seconds"] > 0.1 and figures["peak_gb"] > 0
    assert figures.keys() == in_this_process([*processes.LIKEWISE, "--help"]).keys()
    with pytest.raises(SystemExit, match="ZeroDivisionError"):
        processes.timed([sys.executable, "-c", "1 / 0"])
