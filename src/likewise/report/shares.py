"""The page of a table's shares."""

import math
from pathlib import Path
from typing import Any

from likewise.evaluation.groups import BLANK
from likewise.report.charts import HEIGHT, MARGIN, NICE_STEPS, WIDTH, colour, write_page

MOST_CHARTS, MOST_BARS, MOST_LINES, MOST_ROWS = 24, 40, 6, 5000
DATES_SHOWN, PADDING = 5, 30


def write_shares(figures: dict[str, Any], title: str, output: Path) -> None:
    """`figures` are those of `likewise.shares`."""
    overall, groups = figures["overall"], {group["group"]: group for group in figures["groups"]}
    by, panels = list(figures["groups"][0]["by"]), []
    for place, whole in enumerate(overall[: MOST_CHARTS if by else 0]):
        entries = figures["shares"][place :: len(overall)]
        trend = _trend(entries, groups, figures["periods"][0], place) if figures["periods"] else None
        largest = {one["group"] for one in sorted(entries, key=lambda one: -groups[one["group"]]["rows"])[:MOST_BARS]}
        bars = [one for one in entries if one["group"] in largest]
        panels.append({"label": whole["label"], "colour": colour(place), "trend": trend, "bars": bars})
    write_page(
        "shares.html",
        output,
        title=title,
        figures=figures,
        by=by,
        groups=groups,
        panels=panels,
        listed=figures["shares"][:MOST_ROWS],
    )


def _trend(entries: list[dict[str, Any]], groups: dict[str, Any], period: str, place: int) -> dict[str, Any] | None:
    """One label over time: a line with its band for each value of the other columns, unless those are too many."""
    lines: dict[str, dict[str, dict[str, Any]]] = {}
    for one in entries:
        values = dict(groups[one["group"]]["by"])
        if (time := values.pop(period)) != BLANK:
            lines.setdefault(" / ".join(values.values()), {})[time] = one
    times = sorted({time for line in lines.values() for time in line})
    if len(times) < 2 or len(lines) > MOST_LINES:
        return None
    highest = max(0.001, *(one["high"] for line in lines.values() for one in line.values()))
    step = next(step for step in NICE_STEPS if step >= highest / 5)
    steps, gap = math.ceil(highest / step), (WIDTH - MARGIN - 2 * PADDING) / (len(times) - 1)
    x = {time: round(MARGIN + PADDING + gap * turn, 1) for turn, time in enumerate(times)}

    def y(share: float) -> float:
        return round(HEIGHT - MARGIN - (HEIGHT - MARGIN - 10) * share / (steps * step), 1)

    return {
        "times": [(x[time], time) for time in times[:: math.ceil(len(times) / DATES_SHOWN)]],
        "levels": [(y(step * turn), f"{100 * step * turn:g}%") for turn in range(steps + 1)],
        "lines": [
            {
                "name": name,
                "colour": colour(turn if name else place),
                "points": [
                    (x[time], y(one["share"]), y(one["low"]), y(one["high"]), one) for time, one in line.items()
                ],
            }
            for turn, (name, line) in enumerate(lines.items())
        ],
    }
