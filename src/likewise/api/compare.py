"""`likewise.compare`: hide a table's labels, run several methods, and score each."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from itertools import product
from pathlib import Path
from typing import Any

from likewise import progress as progress_display
from likewise.calls import CompareCall, public
from likewise.errors import InputError, listing
from likewise.evaluation.seeds import SAMPLINGS, Trial, keep_count, kept_rows
from likewise.job.prepare import Job, files_of, open_own_table, read_job
from likewise.options import Options, assignments
from likewise.remarks import remark
from likewise.tables.frames import library_of
from likewise.tables.table import Table
from likewise.tables.writing import check_writable, write_json_file

DEFAULT_KEEP = "5%"


@public(CompareCall)
def compare(call: CompareCall) -> dict[str, Any]:
    """Run every method on every table in `data`, for each `encoder`, `llm`, `keep` and `sampling` given, over seeds.

    A method may carry settings, as in "bids:hints=false".
    """
    folder, trials = None if call.output is None else Path(call.output).expanduser(), list(_trials(call))
    if folder:
        _make_folder(folder, files_of(call.data, call))
    from likewise.evaluation.summary import summarise
    from likewise.evaluation.trials import run_or_recall

    runs, spent = [], Counter[str]()
    for number, trial in enumerate(trials, 1):
        progress_display.say(f"Run {number} of {len(trials)}: {trial.about['method']} on {trial.about['table']}")
        runs.append(run_or_recall(trial, folder, spent))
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


def _trials(call: CompareCall) -> Iterator[Trial]:
    methods, keeps, samplings, encoders, llms = map(
        _each, (call.methods, call.keep, call.sampling, call.encoder, call.llm)
    )
    base = replace(Options(**{one.name: getattr(call, one.name) for one in fields(Options)}), encoder=None, llm=llms[0])
    if set(samplings) - set(SAMPLINGS) or call.seeds < 1 or (call.rows is not None and call.rows < 1):
        raise InputError(f"--sampling takes {listing(SAMPLINGS)}; --seeds and --rows must be at least 1.")
    jobs = {name: _whole_job(table, base) for name, table in _named(call.data, base, call.rows).items()}
    for name, whole in jobs.items():
        known = {row: mark for row, mark in enumerate(whole.given) if mark is not None and whole.items[row]}
        strata = {row: mark if whole.layout.target.one_label else bool(mark) for row, mark in known.items()}
        labels = dict(zip(whole.labels.values, whole.labels.descriptions, strict=True))
        if whole.task.typical:
            remark("compare leaves out the examples in --labels. To have them teach, give them as --examples.")
        chosen = _method_options(methods, base, whole)
        default = 0 if base.source is not None or base.examples is not None else DEFAULT_KEEP
        for encoder, llm, keep, sampling in product(encoders, llms, keeps, samplings):
            keep = default if keep is None else keep
            count = keep_count(keep, len(known))
            if not count and keep not in (0, "0", "0%"):
                raise InputError(f"{keep} of the {len(known):,} labelled rows of {name} is none. Give --keep a number.")
            for (method, options), seed in product(chosen.items(), range(int(base.seed), int(base.seed) + call.seeds)):
                about = {"table": name, "encoder": encoder, "llm": getattr(llm, "name", llm), "keep": str(keep)}
                about |= {"sampling": sampling, "method": method, "seed": seed}
                own = replace(options, encoder=encoder, llm=llm, seed=seed, labels=labels)
                _check_llm(own)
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
    read = {name: open_own_table(one, options, name) for name, one in tables.items()}
    return {name: table.take(range(min(rows, len(table)))) if rows else table for name, table in read.items()}


def _whole_job(table: Table, options: Options) -> Job:
    job = read_job(table, options, answered=True)
    if not job.layout.label_column(table):
        table.need(job.layout.label, "A comparison needs the right answers: name their column with --label.")
    return job


def _method_options(methods: list[str], base: Options, job: Job) -> dict[str, Options]:
    """A --set goes to every method that knows it."""
    from likewise.job.run import find_method
    from likewise.papers.registry import setting_names

    shared, chosen, used = assignments(base.set, "--set"), {}, set()
    for spec in methods:
        name, *own = str(spec).split(":")
        known = setting_names(name)
        settings = {key: value for key, value in shared if key in known}
        used |= set(settings)
        settings |= {"full_last_round": True} if "full_last_round" in known else {}  # for the figures per round
        settings |= dict(assignments(own, "A method's setting"))
        chosen[spec] = replace(base, method=name, set=settings, llm_rows=base.llm_rows if name == "auto" else None)
        find_method(chosen[spec], job.task)
    if unused := [key for key, _ in shared if key not in used]:
        raise InputError(f"None of these methods has the setting {listing(unused)}.")
    return chosen


def _check_llm(options: Options) -> None:
    from likewise.papers.registry import find_method

    if options.method != "auto" and find_method(options.method).needs_llm and not options.allows_llm:
        raise InputError(f"The method {options.method} needs an LLM. Leave it out of --methods, or drop --llm none.")


def _make_folder(folder: Path, inputs: list[Path]) -> None:
    try:
        (folder / "runs").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}. Choose another.") from error
    for name in ("results.json", "report.html"):
        check_writable(folder / name, inputs)
