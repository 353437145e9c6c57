"""`likewise predict`."""

import time
from pathlib import Path
from typing import Any

import click

import likewise
from likewise.calls import PredictOptions
from likewise.cli import flags
from likewise.cli.summary import say_summary
from likewise.options import DeviceOptions


@click.command(short_help="Label new rows with a saved model.")
@click.argument("model", type=flags.FILE)
@click.argument("table", type=flags.FILE)
@flags.output("The table to write: csv, tsv, jsonl, json, parquet or xlsx.")
@flags.of(PredictOptions, DeviceOptions, without=("missing",))
def predict(model: Path, table: Path, output: Path, no_cache: bool, device: str | None, **given: Any) -> None:
    """Label every row of TABLE with MODEL, a folder that `likewise label --save` wrote."""
    from likewise.tables.files import check_output

    check_output(output, [table, *model.glob("*")])
    start = time.perf_counter()
    result = likewise.load(model, device=device, no_cache=no_cache).label(table, **flags.given(given))
    result.save(output)
    say_summary(result.stats | {"seconds": time.perf_counter() - start}, output)
