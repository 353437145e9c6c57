"""The benchmarks still fit the code that they measure."""

import runpy
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "benchmarks"


@pytest.mark.parametrize("name", sorted(one.stem for one in FOLDER.glob("*.py") if "def main(" in one.read_text()))
def test_a_benchmark_loads_and_explains_itself(name, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, "--help"])
    with pytest.raises(SystemExit):
        runpy.run_path(str(FOLDER / f"{name}.py"), run_name="__main__")
    assert "usage:" in capsys.readouterr().out
