"""The papers' methods and their baselines, by name."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

from likewise.backends import Backends
from likewise.errors import InputError, suggestion
from likewise.papers.bids import baselines as reasoning
from likewise.papers.bids import method as bids
from likewise.papers.lpl import baselines as selectors
from likewise.papers.lpl import labeller
from likewise.papers.lpl import method as lpl
from likewise.papers.lpl.baselines import demonstrating
from likewise.papers.settings import NoSettings, read_settings
from likewise.predictions import CAPPED, Item, Outcome
from likewise.task import Task


@dataclass(frozen=True)
class Method:
    run: Callable[[Task, Sequence[Item], Backends, Any], Outcome]
    settings: type
    any_target: bool = True
    needs_llm: bool = True


METHODS = {
    "lpl": Method(lpl.lpl, lpl.LplSettings),
    "bids": Method(bids.bids, bids.BidsSettings, any_target=False),
    "encoder": Method(bids.encoder, bids.EncoderSettings, any_target=False, needs_llm=False),
    "labeller": Method(labeller.labeller, labeller.LabellerSettings, needs_llm=False),
    "zero-shot": Method(selectors.zero_shot, NoSettings),
    "random": Method(demonstrating(selectors.pick_random), selectors.Settings),
    "bm25": Method(demonstrating(selectors.pick_bm25), selectors.Settings),
    "knn": Method(demonstrating(selectors.pick_knn), selectors.Settings),
    "mdl": Method(demonstrating(selectors.pick_mdl), selectors.MdlSettings),
    "cone": Method(demonstrating(selectors.pick_cone), selectors.ConeSettings),
    "dicl": Method(demonstrating(selectors.pick_dicl), selectors.DiclSettings),
    "dricl": Method(demonstrating(selectors.pick_dricl), selectors.DriclSettings),
    "few-shot": Method(reasoning.few_shot, reasoning.FewShotSettings, any_target=False),
    "cot": Method(reasoning.cot, reasoning.CotSettings, any_target=False),
    "self-consistency": Method(reasoning.self_consistency, reasoning.ConsistencySettings, any_target=False),
    "self-refine": Method(reasoning.self_refine, reasoning.RefineSettings, any_target=False),
}


def find_method(name: str) -> Method:
    if name not in METHODS:
        names = ["auto", *METHODS]
        raise InputError(f"There is no method {name!r}.{suggestion(name, names)} Choose from {', '.join(names)}.")
    return METHODS[name]


def setting_names(name: str) -> list[str]:
    return [] if name == "auto" else [field.name for field in fields(find_method(name).settings)]


def configured(name: str, given: Iterable[tuple[str, Any]], task: Task) -> Callable[..., Outcome]:
    method = find_method(name)
    if task.target.several_labels:
        raise InputError(f"The method {name} gives each row one label, so it cannot take --multi. Use auto.")
    if not (method.any_target or task.target.one_label):
        raise InputError(f"The method {name} chooses among classes and cannot mark {task.target}. Use auto or lpl.")
    return partial(_run, method, read_settings(method.settings, given, name))


def _run(method: Method, settings: Any, task: Task, items: Sequence[Item], backends: Backends) -> Outcome:
    """Rows that a cap on spending left without a label get the encoder's."""
    if method.needs_llm:
        _ = backends.llm  # a missing one shows before any other work
    outcome = method.run(task, items, backends, settings)
    capped = [i for i, one in enumerate(outcome.predictions) if one.answer is None and one.failure == CAPPED]
    if capped:
        rough = labeller.rough_labels(task, items, backends, labeller.LabellerSettings())
        for i in capped:
            outcome.predictions[i] = replace(rough[i], failure=CAPPED)
    return outcome
