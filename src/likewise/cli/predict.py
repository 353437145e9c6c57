"""`likewise predict`."""

import time
from pathlib import Path
from typing import Any

import click

from likewise.cli import flags
from likewise.cli.summary import say_summary


@click.command(short_help="Label new rows with a saved model.")
@click.argument("model", type=flags.FILE)
@click.argument("table", type=flags.FILE)
@flags.output("csv, tsv, jsonl, json, parquet or xlsx.")
@flags.texts
@click.option("--where", multiple=True, metavar="COL=VALUE", help="Work only on these rows.")
@click.option("--min-confidence", type=float, metavar="P", help="Leave less sure rows unlabelled.")
@click.option("--no-cache", is_flag=True, help="Neither read nor write the cache.")
@click.option("--device", metavar="NAME", help="cpu, cuda, cuda:1 ... [a GPU if there is one]")
def predict(model: Path, table: Path, output: Path, no_cache: bool, device: str | None, **given: Any) -> None:
    """Label every row of TABLE with MODEL, a folder that `likewise label --save` wrote."""
    from likewise.tables.files import check_output

    check_output(output, [table, *model.glob("*")])
    from likewise.saved.folder import load

    start = time.perf_counter()
    result = load(model, device=device, no_cache=no_cache).label(table, **flags.given(given))
    result.save(output)
    say_summary(result.stats | {"seconds": time.perf_counter() - start}, output)
