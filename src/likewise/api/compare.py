"""`likewise.compare`: hide a table's labels, run several methods, and score each."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module, metadata
from itertools import product
from pathlib import Path
from typing import Any

from likewise import progress as progress_display
from likewise.errors import InputError, WorkError, listing
from likewise.evaluation.seeds import SAMPLINGS, keep_count, kept_rows
from likewise.job.layout import open_table
from likewise.job.prepare import Job, prepare
from likewise.options import Options, assignments
from likewise.remarks import collecting
from likewise.tables.files import paths_among
from likewise.tables.frames import library_of
from likewise.tables.table import Column, Table
from likewise.tables.writing import check_writable, write_json_file

DEFAULT_KEEP = "5%"
LOADED_LATE = ["sklearn.feature_extraction.text", "scipy.optimize"]  # or the first method would be charged for them


@dataclass(frozen=True)
class Trial:
    """One method on one table, in one setting, with one seed."""

    about: dict[str, Any]
    whole: Job  # with every label, which only scoring sees
    kept: list[int]
    options: Options

    def hidden(self) -> Job:
        table, kept = self.whole.table, set(self.kept)
        column = self.whole.layout.label_column(table)
        assert column is not None
        cells = [cell if row in kept else None for row, cell in enumerate(column.values())]
        return prepare(table.without([column.name]).extended([Column(column.name, cells)]), self.options)


def compare(
    tables: Any,
    /,
    methods: str | Sequence[str],
    *,
    keep: Any = None,
    sampling: str | Sequence[str] = "balanced",
    seeds: int = 1,
    rows: int | None = None,
    output: str | os.PathLike[str] | None = None,
    progress: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Run every method on every table, for each `encoder`, `llm`, `keep` and `sampling` given, over seeds.

    A method may carry settings, as in "bids:hints=false". With `output`, a folder, finished runs are kept there
    and not repeated. Other options are those of `label`.
    """
    with progress_display.shown(progress), collecting():
        folder = None if output is None else Path(output).expanduser()
        trials = list(_trials(tables, _each(methods), _each(keep), _each(sampling), seeds, rows, options))
        if folder:
            _make_folder(folder, paths_among(tables, trials[0].options.examples, trials[0].options.source))
        from likewise.evaluation.summary import summarise

        for module in LOADED_LATE:
            import_module(module)

        runs, spent = [], Counter[str]()
        for number, trial in enumerate(trials, 1):
            progress_display.say(f"Run {number} of {len(trials)}: {trial.about['method']} on {trial.about['table']}")
            runs.append(_run_or_recall(trial, folder, spent))
        results = summarise(runs)
        results["runs"] = [{key: run[key] for key in run if key not in ("tested", "right", "trace")} for run in runs]
        if folder:
            from likewise.report.comparison import write_comparison

            write_json_file(results, folder / "results.json")
            write_comparison(results, runs, folder / "report.html")
        return results


def _each(given: Any) -> list[Any]:
    values = given if isinstance(given, list | tuple) else [given]
    return [
        part for value in values for part in (map(str.strip, value.split(",")) if isinstance(value, str) else [value])
    ] or [None]


def _trials(
    tables: Any,
    methods: list[str],
    keeps: list[Any],
    samplings: list[str],
    seeds: int,
    rows: int | None,
    given: dict[str, Any],
) -> Iterator[Trial]:
    encoders, llms = _each(given.pop("encoder", None)), _each(given.pop("llm", None))
    base = Options.of(given | {"llm": llms[0]}, ["save", "method"])
    if set(samplings) - set(SAMPLINGS) or seeds < 1 or (rows is not None and rows < 1):
        raise InputError(f"--sampling takes {listing(SAMPLINGS)}; --seeds and --rows must be at least 1.")
    jobs = {name: _whole_job(table, base) for name, table in _named(tables, base, rows).items()}
    for name, whole in jobs.items():
        known = {row: mark for row, mark in enumerate(whole.given) if mark is not None and whole.items[row]}
        strata = {row: bool(mark) if base.entities else mark for row, mark in known.items()}
        labels = dict(zip(whole.labels.values, whole.labels.descriptions, strict=True))
        chosen = _method_options(methods, base, whole)
        default = 0 if base.source is not None or base.examples is not None else DEFAULT_KEEP
        for encoder, llm, keep, sampling in product(encoders, llms, keeps, samplings):
            keep = default if keep is None else keep
            count = keep_count(keep, len(known))
            if not count and keep not in (0, "0", "0%"):
                raise InputError(f"{keep} of the {len(known):,} labelled rows of {name} is none. Give --keep a number.")
            for (method, options), seed in product(chosen.items(), range(int(base.seed), int(base.seed) + seeds)):
                about = {"table": name, "encoder": encoder, "llm": getattr(llm, "name", llm), "keep": str(keep)}
                about |= {"sampling": sampling, "method": method, "seed": seed}
                own = replace(options, encoder=encoder, llm=llm, seed=seed, labels=labels)
                yield Trial(about, whole, kept_rows(strata, count, sampling, seed), own)


def _named(tables: Any, options: Options, rows: int | None) -> dict[str, Table]:
    def is_table(one: Any) -> bool:
        return isinstance(one, str | os.PathLike | list | Table) or bool(library_of(one))

    if not (
        isinstance(tables, Mapping) and all(is_table(one) and not isinstance(one, list) for one in tables.values())
    ):
        several = tables if isinstance(tables, list | tuple) and all(map(is_table, tables)) else [tables]
        tables = {
            str(one) if isinstance(one, str | os.PathLike) else f"table {i}": one for i, one in enumerate(several, 1)
        }
    read = {name: open_table(one, name, options, sheet=options.sheet) for name, one in tables.items()}
    return {name: table.take(range(min(rows, len(table)))) if rows else table for name, table in read.items()}


def _whole_job(table: Table, options: Options) -> Job:
    job = prepare(table, options, answered=True)
    if not job.layout.label_column(table):
        table.need(job.layout.label, "A comparison needs the right answers: name their column with --label.")
    return job


def _method_options(methods: list[str], base: Options, job: Job) -> dict[str, Options]:
    """A --set goes to every method that knows it."""
    from likewise.papers.registry import checked_settings, find_method
    from likewise.papers.settings import setting_names

    shared, chosen, used = assignments(base.set, "--set"), {}, set()
    for spec in methods:
        name, *own = str(spec).split(":")
        known = setting_names(find_method(name).settings)
        settings = {key: value for key, value in shared if key in known}
        used |= set(settings)
        settings |= {"full_last_round": True} if "full_last_round" in known else {}  # for the figures per round
        settings |= dict(assignments(own, "A method's setting"))
        checked_settings(name, settings.items(), job.task)
        chosen[spec] = replace(base, method=name, set=settings, llm_rows=base.llm_rows if name == "auto" else None)
    if unused := [key for key, _ in shared if key not in used]:
        raise InputError(f"None of these methods has the setting {listing(unused)}.")
    return chosen


def _make_folder(folder: Path, inputs: list[Path]) -> None:
    try:
        (folder / "runs").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}. Choose another.") from error
    for name in ("results.json", "report.html"):
        check_writable(folder / name, inputs)


def _run_or_recall(trial: Trial, folder: Path | None, spent: Counter[str]) -> dict[str, Any]:
    """A cap on tokens or money holds for all runs together."""
    from likewise.evaluation.trials import score_run
    from likewise.job.run import run

    with progress_display.shown(False):
        job = trial.hidden()
    caps = {name: getattr(trial.options, name) for name in ("max_tokens", "max_cost")}
    settings = replace(trial.options, examples=None, source=None, llm=trial.about["llm"], concurrency=1)
    settings = replace(settings, max_tokens=None, max_cost=None)
    request = _build(trial.options), trial.about, settings, job.task, job.items, job.given, trial.whole.given
    path = folder and folder / "runs" / f"{hashlib.sha256(ascii(request).encode()).hexdigest()[:20]}.json"
    if path and (stored := _recalled(path)):
        return stored
    left: dict[str, Any] = {name: max(0, cap - spent[name]) for name, cap in caps.items() if cap is not None}
    done = run(job, replace(trial.options, **left), costed=True)
    scored = trial.about | score_run(job, trial.whole.given, done.rows, done.outcome, done.stats)
    scored["models"] = done.backends.revisions
    llm = done.stats.get("llm", {})
    spent.update(max_tokens=llm.get("prompt_tokens", 0) + llm.get("completion_tokens", 0), max_cost=llm.get("cost", 0))
    if llm.get("capped") or llm.get("halted") or (llm.get("gave_up") and llm["failures"]):
        cause = "The cap was reached" if llm["capped"] else f"Requests failed: {'; '.join(llm['failures'][:3])}"
        raise WorkError(f"{cause}. Finished runs and answers are kept; run the same command to go on.")
    if path:
        write_json_file(scored, path, vouched=True)
    return scored


def _build(options: Options) -> tuple[Any, ...]:
    """What a run's result depends on beside its input and its models: this code, and the number types."""
    from likewise.runtime.hardware import find_hardware

    code, hardware = hashlib.sha256(), find_hardware(options.device)
    for file in sorted(Path(__file__).parents[1].rglob("*.py")):
        code.update(file.read_bytes())
    return (
        metadata.version("likewise"),
        code.hexdigest(),
        hardware.device.type,
        str(hardware.dtype),
        hardware.weight_bits,
    )


def _recalled(path: Path) -> dict[str, Any] | None:
    """A finished run, unless one of its models has changed since."""
    from likewise.runtime.hub import find_model

    try:
        run = json.loads(path.read_bytes())
        return run if all(find_model(name).revision == revision for name, revision in run["models"].items()) else None
    except (OSError, ValueError, LookupError):
        return None
