"""Charts as plain data in page coordinates, which the templates draw as SVG."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from likewise.tables.writing import writing

PALETTE = ["#4573e6", "#e8833a", "#2e9e6b", "#d1495b", "#8659c4", "#1ba3b8", "#b8860b", "#d96bb0", "#6b8e23", "#8c5a3c"]
GREY = "#b9bdc7"
WIDTH, HEIGHT, MARGIN = 480, 300, 44
NICE_STEPS = [size * 10.0**power for power in range(-4, 9) for size in (1, 2, 5)]
BETWEEN_WORDS = re.compile(r"(?<=[_/#:])(?=\w)|(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Sequence[float]] | np.ndarray
    colour: str
    line: bool = True
    dashed: bool = False
    tips: Sequence[str] = ()


def colour(index: int) -> str:
    return PALETTE[index] if index < len(PALETTE) else f"hsl({index * 137.5 % 360:.0f} 45% {45 + index % 3 * 9}%)"


def chart(title: str, series: Sequence[Series], x: str = "", y: str = "", note: str = "") -> dict[str, Any]:
    """Without axis names it is a map, and has no axes."""
    series = [one for one in series if len(one.points)]
    every = np.vstack([one.points for one in series] or [[[0, 0]]]).astype(float)
    span = np.where(np.ptp(every, axis=0) > 0, np.ptp(every, axis=0), 2)
    low, margin = (every.min(0) + every.max(0) - 1.1 * span) / 2, MARGIN if x else 0

    def place(points: Any) -> np.ndarray:
        shares = (np.array(points, float).reshape(-1, 2) - low) / (1.1 * span)
        return np.c_[margin + shares[:, 0] * (WIDTH - margin), (1 - shares[:, 1]) * (HEIGHT - margin)].round(1)

    def ticks(axis: int) -> list[tuple[float, str]]:
        step = next(step for step in NICE_STEPS if step >= span[axis] / 5)
        step = max(step, 1) if (every[:, axis] % 1 == 0).all() else step
        values = np.arange(np.ceil(low[axis] / step), np.floor((low[axis] + 1.1 * span[axis]) / step) + 1) * step
        return [(place([value, value])[0, axis], f"{value + 0:g}") for value in values]

    drawn = [vars(one) | {"points": place(one.points).tolist()} for one in series]
    return {"title": title, "note": note, "x": x, "y": y, "series": drawn, "ticks": [ticks(0), ticks(1)] if x else None}


def _name(name: object) -> Markup:
    """A label's or a file's name, which keeps its own direction and wraps between its words."""
    return Markup("<bdi>{}</bdi>").format(Markup("<wbr>").join(BETWEEN_WORDS.split(str(name))))


def templates() -> Environment:
    """Every value is escaped, so users' text stays text."""
    pages = Environment(loader=PackageLoader("likewise.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"percent": lambda share: f"{100 * share:.1f}", "count": lambda number: f"{number:,}"}
    pages.filters |= {"name": _name, "counted": lambda number, noun: f"{number:,} {noun}{'s' * (number != 1)}"}
    pages.globals |= {"WIDTH": WIDTH, "HEIGHT": HEIGHT, "MARGIN": MARGIN}
    return pages


def write_page(template: str, path: Path, **values: Any) -> None:
    with writing(path) as draft:
        draft.write_text(templates().get_template(template).render(**values), encoding="utf-8", errors="replace")
