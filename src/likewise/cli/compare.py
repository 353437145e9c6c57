"""`likewise compare`."""

from pathlib import Path
from typing import Any

import click

import likewise
from likewise import progress
from likewise.calls import CompareCall
from likewise.cli import flags
from likewise.cli.printing import percent, print_table


@click.command(short_help="Try several methods on labels that you already have.")
@click.argument("tables", type=flags.FILE, nargs=-1, required=True)
@flags.output("A folder for results.json and report.html. Finished runs in it are not repeated.", "DIR")
@flags.of(CompareCall, without=("output", "min_confidence", "prefix", "probabilities"))
def compare(tables: tuple[Path, ...], output: Path, **given: Any) -> None:
    """Hide all but some of the labels of TABLES, run several methods, and score each on the rest."""
    results = likewise.compare(list(tables), output=output, progress=True, **flags.given(given))
    print_results(results)
    progress.say(f"Wrote {output / 'results.json'} and {output / 'report.html'}.")


def print_results(results: dict[str, Any]) -> None:
    rows = results["summary"]
    varied = [key for key in ("table", "encoder", "llm", "keep", "sampling") if len({row[key] for row in rows}) > 1]
    metric = rows[0]["metric"].replace("_", "-").replace("f1", "F1")
    columns = {
        metric: lambda row: percent(row["score"]) + (f" ± {percent(row['deviation'])}" if row["deviation"] else ""),
        "95% interval": lambda row: " to ".join(map(percent, row["interval"])),
        "macro-F1": lambda row: percent(row["macro_f1"]),
        "Jaccard": lambda row: percent(row.get("pooled_jaccard")),
        "gap to best baseline": _gap,
        "p": lambda row: f"{row['p_value']:.3f}" if row.get("best_baseline") not in (None, row["method"]) else "",
        "invalid": lambda row: percent(row["invalid_rate"] or None),
        "tokens": lambda row: f"{row['tokens']:,}",
        "seconds": lambda row: f"{row['seconds']:.1f}",
    }
    _section("", [*varied, "method"], rows, columns)
    columns = {
        "mean": lambda row: percent(row["score"]),
        "gap": lambda row: f"{100 * row['gap']:+.1f}" if "gap" in row else "",
        "Wilcoxon p": lambda row: f"{row['wilcoxon_p_value']:.3f}" if "gap" in row else "",
    }
    _section(
        "Across tables:", [*(key for key in varied if key != "table"), "method"], results["across_tables"], columns
    )
    columns = {
        "homogeneity": lambda row: percent(row["homogeneity"]),
        "coherence": lambda row: f"{row['coherence']:.3f}",
        "hint copied": lambda row: percent(row.get("hint_copy_rate")),
        "wrong hint copied": lambda row: percent(row.get("wrong_hint_copy_rate")),
        "worker": lambda row: row.get("worker", {}).get("kind", ""),
    }
    _section("Hints:", [*varied, "method"], [row for row in rows if "hint_copy_rate" in row], columns)
    columns = {
        "hinted minus unhinted": lambda row: percent(row.get("hinted_minus_unhinted")),
        "regime": lambda row: row["regime"],
    }
    _section("Regimes:", varied, [cell for cell in results["study"]["cells"] if "regime" in cell], columns)
    columns = {"table": lambda row: row.get("table", "all"), "Pearson": lambda row: f"{row['pearson']:.2f}"}
    _section("Accuracy against homogeneity:", ["llm", "accuracy"], results["study"]["correlations"], columns)


def _gap(row: dict[str, Any]) -> str:
    if row.get("best_baseline") == row["method"]:
        return "is the best baseline"
    return f"{100 * row['gap']:+.1f} {row['best_baseline']}" if "gap" in row else ""


def _section(title: str, keys: list[str], rows: list[dict[str, Any]], columns: dict[str, Any]) -> None:
    """Columns with nothing in them are left out."""
    if rows:
        click.echo(f"\n{title}" if title else "", nl=bool(title))
        filled = {name: show for name, show in columns.items() if any(map(show, rows))}
        cells = ([*(row[key] or "default" for key in keys), *(show(row) for show in filled.values())] for row in rows)
        print_table([*keys, *filled], cells, left=len(keys))
