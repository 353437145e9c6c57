"""Each public function's arguments: its groups of options, and its own. Its command is built from the same."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from likewise import options, progress
from likewise.errors import InputError, suggestion
from likewise.options import (
    LabelledOptions,
    ModelOptions,
    Options,
    PathName,
    SeedOptions,
    TaskOptions,
    option,
    required,
)
from likewise.remarks import collecting

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


@dataclass(frozen=True)
class Call:
    data: Any
    _: KW_ONLY
    progress: bool = False


@dataclass(frozen=True, kw_only=True)
class LabelCall(Call, Options):
    output: PathName | None = option("FILE", "The table to write: csv, tsv, jsonl, json, parquet or xlsx.")
    save: PathName | None = option("DIR", "Also keep a small model, for `likewise predict`.")
    ray: bool | str = option(
        "[ADDRESS]", "Stream a Parquet table through Ray.", False, is_flag=False, flag_value="local", hidden=True
    )


@dataclass(frozen=True)
class DiscoverCall(Call, options.LLMOptions, ModelOptions, TaskOptions):
    n: int | None = option("N", "How many labels to propose [chosen from the table].", type=int)
    _: KW_ONLY
    about: str | None = option("TEXT", 'What to group the rows by, such as "the complaint".')
    output: PathName | None = option("FILE", "The label list to write: xlsx, csv, tsv, jsonl, json or parquet.")


@dataclass(frozen=True)
class PickCall(Call, ModelOptions, TaskOptions):
    n: int = required("N", "How many rows to choose.", type=int)
    _: KW_ONLY
    for_: Any = option("LABEL", "Choose the rows likeliest to have this label.")


@dataclass(frozen=True)
class AuditCall(Call, SeedOptions, LabelledOptions):
    n: int = required("N", "How many rows to draw.", type=int)
    _: KW_ONLY
    label: str | None = option("COL", "The label column [label].")
    for_: Any = option("LABEL", "Aim at one rare label, to measure how many of its rows were missed.")


@dataclass(frozen=True, kw_only=True)
class SharesCall(Call, LabelledOptions):
    audit: Any = option("FILE", "A filled-in sheet from `likewise audit`, which corrects the model's bias.")
    by: Any = option("COL", "Group by this column. A date takes COL:day, COL:week or COL:month.", multiple=True)
    label: str | None = option("COL", "The audit sheet's label column [label].")


@dataclass(frozen=True)
class CheckCall(Call, ModelOptions, TaskOptions):
    n: int | None = option("N", "How many rows [as many as are estimated to be wrong].", type=int)


@dataclass(frozen=True, kw_only=True)
class EvaluateCall(Call, LabelledOptions):
    gold: str | None = option("COL", "The column of right answers [label].")
    against: Any = option("FILE", "The labelled table that an audit sheet came from.")
    precision: float = option("P", "Find the confidence above which this accuracy holds.", 0.95, type=float)


@dataclass(frozen=True)
class CompareCall(Call, Options):
    methods: str | Sequence[str] = required("A,B", "The methods to run, such as auto,lpl,bids:hints=false,knn.")
    _: KW_ONLY
    keep: Any = option("N|P%", "How many labels stay visible [5%; with --source or --examples, 0].", multiple=True)
    sampling: Any = option("KIND", "Which labels stay: balanced, skewed or random.", "balanced", multiple=True)
    seeds: int = option("N", "Repeat each run with this many seeds.", 1, type=int)
    rows: int | None = option("N", "Use only each table's first rows.", type=int)
    output: PathName | None = option("DIR", "For results.json and report.html. Its finished runs are not repeated.")
    encoder: Any = option("NAME", f"{options.ENCODER_HELP} May be repeated.", multiple=True)
    llm: Any = option("NAME", f"{options.LLM_HELP} May be repeated.", multiple=True)
    method: str = field(default="auto", init=False)


@dataclass(frozen=True, kw_only=True)
class ReportOptions(ModelOptions, LabelledOptions):
    audit: Any = option("FILE", "A filled-in sheet from `likewise audit`, to measure the accuracy and the shares.")
    gold: str | None = option("COL", "The column of right answers, in that sheet or else in the table [label].")


@dataclass(frozen=True, kw_only=True)
class PredictOptions(options.OutputOptions, options.RowOptions):
    """Those of a saved model's `label`."""


def public(call: Callable[Arguments, Any]) -> Callable[[Callable[[Any], Returned]], Callable[Arguments, Returned]]:
    """Give a function of one `Call` that call's arguments as its own, for callers, editors and `help`."""
    signature, defaults = inspect.signature(call), vars(Options()) | {"llm": "none"}
    helps = [f"{one.name}: {one.metadata['help']}" for one in fields(call) if one.metadata]  # type: ignore[arg-type]

    def decorate(function: Callable[[Any], Returned]) -> Callable[Arguments, Returned]:
        @wraps(function)
        def called(*arguments: Any, **given: Any) -> Returned:
            for name in given.keys() - signature.parameters.keys():
                value = given.pop(name)
                asks_nothing = value is None or (isinstance(value, str | int | float) and value == defaults.get(name))
                if name not in defaults or not asks_nothing:
                    advice = suggestion(name, signature.parameters) or " Leave it out."
                    raise InputError(f"{function.__name__} has no option {name!r}.{advice}")
            given = {name: list(one) if isinstance(one, zip) else one for name, one in given.items()}  # read only once
            made = call(*arguments, **given)
            with progress.shown(made.progress), collecting():
                return function(made)

        returned = inspect.signature(function).return_annotation
        called.__signature__ = signature.replace(return_annotation=returned)  # type: ignore[attr-defined]
        called.__doc__ = "\n".join([inspect.getdoc(function) or "", "", *helps])
        return called

    return decorate
