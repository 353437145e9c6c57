"""`auto` with a strong served model, whose recorded answers are replayed. The encoder's cache is used."""

import random
import secrets
from pathlib import Path

import likewise
from benchmarks.protocol import Split, arguments, read_rows, report, score
from benchmarks.replay import replaying, spoilt
from likewise.report.charts import Series, chart, colour, templates

SETS = "banking77,clinc150,dynasent,fewrel,tweet-irony"
PAGE = """{% extends "base.html" %}{% from "chart.html" import draw %}
{% block content %}<div class="grid">{% for one in charts %}{{ draw(one) }}{% endfor %}</div>{% endblock %}"""


def measure(
    rows: list[dict], answers: list[dict] | None, *, examples: bool = True, dry_run: bool = False, **options
) -> dict[str, float]:
    """On the rows that are no examples."""
    rows = [row for row in rows if examples or not row["example"]]
    table = [{"text": row["text"], "label": row["label"] if row["example"] else None} for row in rows]
    options["labels"] = sorted({row["label"] for row in rows})
    if answers is None:
        result = likewise.label(table, llm="none", **options)
    else:
        with replaying(answers) as server:  # under a new name, so that no answer comes from the cache
            options |= {"llm": secrets.token_hex(4), "base_url": server.url, "context": 32000}
            result = (likewise.estimate if dry_run else likewise.label)(table, **options)
        if dry_run:
            used = result["llm"]
            return {"likely": used["prompt_tokens"] + used["completion_tokens"], "at_most": used["at_most"]["tokens"]}
    tested = [place for place, row in enumerate(rows) if not row["example"]]
    figures, used = score([result.table[i] for i in tested], [rows[i] for i in tested]), result.stats.get("llm", {})
    figures["tokens_a_row"] = (used.get("prompt_tokens", 0) + used.get("completion_tokens", 0)) / len(tested)
    figures["share_asked"] = result.stats["decided_by"].get("llm", 0) / len(tested)
    said = result.stats["figures"]
    return figures | {name: said[name] for name in ("accuracy_without_llm", "accuracy_with_llm") if name in said}


def whole_banking77(data: Path, recorded: list[dict]) -> list[dict]:
    """Rows without a recorded answer get the mistake, or lack of one, of a recorded row with the same label."""
    split, chance, by_label = Split.of(data / "banking77"), random.Random(0), {}
    for row in recorded:
        by_label.setdefault(row["label"], []).append(row)
    known = {row["text"] for row in recorded}
    others = [row for row in split.train + split.test if row["text"] not in known]
    return recorded + [
        chance.choice(by_label[row["label"]]) | {"text": row["text"], "example": False} for row in others
    ]


def plot(measured: dict[str, dict[str, dict]], path: Path) -> None:
    charts = []
    for name, runs in measured.items():
        at = {run: (one["tokens_a_row"], one["accuracy"]) for run, one in runs.items() if "accuracy" in one}
        series = [Series("auto, by --llm-rows", [at["no LLM"], *(at[run] for run in at if "asked" in run)], colour(0))]
        for place, run in enumerate(("auto", "bids", "one row a prompt"), 1):
            series.append(Series(run.replace("auto", "auto's default"), [at[run]], colour(place), line=False))
        charts.append(chart(name, series, "Tokens for each unlabelled row", "Accuracy, %"))
    path.parent.mkdir(exist_ok=True)
    path.write_text(templates().from_string(PAGE).render(title="Accuracy against tokens", charts=charts))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", default=SETS)
    parser.add_argument("--parts", default="default,dry,spoilt,names,whole,curve")
    parser.add_argument("--plot", type=Path, default=Path("build/served.html"), help="drawn from `default` and `curve`")
    given = parser.parse_args()
    parts, points = given.parts.split(","), {}
    for name in given.sets.split(","):
        rows = read_rows(given.data / f"answered/{name}.jsonl")
        tested = [row for row in rows if not row["example"]]
        report(f"{name}, the model alone", accuracy=100 * sum(r["answer"] == r["label"] for r in tested) / len(tested))
        for part, label, answers, options in [
            ("default", "no LLM", None, {}),
            ("default", "auto", rows, {}),
            ("dry", "tokens by --dry-run", rows, {"dry_run": True}),
            *(("spoilt", f"{share:.0%} spoilt", spoilt(rows, share), {}) for share in (0.1, 0.3, 0.6, 1.0)),
            ("names", "names alone", rows, {"examples": False}),
            *(
                ("curve", f"{share:.0%} asked", rows, {"llm_rows": int(share * len(tested))})
                for share in (0.1, 0.2, 0.5, 1)
            ),
            ("curve", "bids", rows, {"method": "bids"}),
            ("curve", "one row a prompt", rows, {"method": "zero-shot"}),
        ]:
            if part in parts:
                report(
                    f"{name}, {label}",
                    **points.setdefault(name, {}).setdefault(label, measure(rows, answers, **options)),
                )
        if "whole" in parts and name == "banking77":
            whole = whole_banking77(given.data, rows)
            alone = [row["answer"] == row["label"] for row in whole if not row["example"]]
            report("all of banking77", model_alone=100 * sum(alone) / len(alone), **measure(whole, whole))
    if {"default", "curve"} <= set(parts):
        plot(points, given.plot)


if __name__ == "__main__":
    main()
