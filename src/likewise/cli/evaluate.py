"""`likewise evaluate`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import likewise
from likewise.calls import EvaluateCall
from likewise.cli import flags
from likewise.cli.printing import percent, print_table
from likewise.errors import listing
from likewise.wording import counted, shortened

CLASSES_SHOWN = DOUBTED_SHOWN = 10


@click.command(short_help="Score a labelled table against right answers.")
@click.argument("file", type=flags.FILE)
@flags.of(EvaluateCall)
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
def evaluate(file: Path, as_json: bool, **given: Any) -> None:
    """Score the `predicted` column of FILE against right answers, skipping examples and their copies."""
    figures = likewise.evaluate(file, progress=True, **flags.given(given))
    if as_json:
        click.echo(json.dumps(figures, indent=1))
    elif "for" in figures:
        _print_aimed(figures)
    else:
        _print_figures(figures)


def _print_aimed(figures: dict[str, Any]) -> None:
    def span(one: dict[str, float], shown: Callable[[float], str] = lambda rows: f"{rows:,.0f}") -> str:
        return f"{shown(one['estimate'])} (95% interval {shown(one['low'])} to {shown(one['high'])})"

    def share(value: float) -> str:
        return f"{percent(value)}%"

    for name, one in figures["for"].items():
        click.echo(f"{name!r} was predicted for {counted(one['predicted'], 'row')}. Right: {span(one['found'])}.")
        click.echo(f"Missed: {span(one['missed'])}.")
        for key in ("precision", "recall"):
            if one[key]:
                click.echo(f"{key.capitalize()} {span(one[key], share)}.")
        rows = (
            [kind, part["rows"], part["checked"], part["with_label"], span(part)]
            for kind, part in one["strata"].items()
        )
        print_table(["stratum", "rows", "checked", "with the label", "so, of all these rows"], rows)
    low, high = figures["interval"]
    accuracy = span({"estimate": figures["accuracy"], "low": low, "high": high}, share)
    click.echo(f"\nAccuracy over all labels {accuracy}. For each label's figures, draw an audit without --for.")


def _print_figures(figures: dict[str, Any]) -> None:
    from likewise.targets.metrics import TITLES

    name, score = TITLES[figures["metric"]], figures[figures["metric"]]
    (low, high), macro = map(percent, figures["interval"]), f" Macro-F1 {percent(figures['macro_f1'])}%."
    click.echo(f"{name} {percent(score)}% (95% interval {low} to {high}), coverage {percent(figures['coverage'])}%")
    click.echo(f"{figures['scored']:,} of {figures['rows']:,} rows scored.{macro * ('intervals' not in figures)}")
    for key, (low, high) in list(figures.get("intervals", {}).items())[1:]:
        click.echo(f"{TITLES[key]} {percent(figures[key])}% (95% interval {percent(low)} to {percent(high)}).")
    if unknown := figures["never_predicted"]:
        click.echo(f"No row was labelled {listing(unknown)}. If that is a typo in the right answers, correct it.")
    if "pooled_jaccard" in figures:
        click.echo(f"Pooled Jaccard {percent(figures['pooled_jaccard'])}%.")
    if threshold := figures.get("threshold"):
        wanted = f"{100 * threshold['precision']:g}%"
        click.echo(f"Calibration error {figures['calibration_error']:.3f}.")
        if "confidence" in threshold:
            click.echo(
                f"--min-confidence {threshold['confidence']:g} keeps {percent(threshold['share_kept'])}% of the scored "
                f"rows, at least {wanted} of them right."
            )
        else:
            click.echo(f"These rows show no confidence above which {wanted} are right. Checking more may find one.")
    weakest = sorted(figures["classes"].items(), key=lambda pair: pair[1]["f1"])
    shown = shortened(weakest, CLASSES_SHOWN)
    click.echo(f"\nThe {len(shown)} weakest of {len(weakest):,} labels (--json has all):" if shown != weakest else "")
    rows = ([name, one["rows"], *(percent(one[key]) for key in ("precision", "recall", "f1"))] for name, one in shown)
    print_table(["label", "rows", "precision", "recall", "F1"], rows)
    if figures.get("confused"):
        click.echo("\nMost confused:")
        print_table(["right answer", "predicted", "rows"], (pair.values() for pair in figures["confused"][:5]), left=2)
    if doubted := figures["doubted"]:
        first = shortened(doubted, DOUBTED_SHOWN)
        click.echo(f"\nGiven labels that look wrong ({len(doubted):,}{'; --json has all' * (first != doubted)}):")
        print_table(
            ["given", "likelier", "row"], ([one["given"], one["likelier"], one["row"]] for one in first), left=2
        )
