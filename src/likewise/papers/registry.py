"""Every method by name."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from likewise.auto.labelling import auto
from likewise.backends import Backends
from likewise.errors import InputError, suggestion
from likewise.llms.protocol import CAPPED
from likewise.papers.bids import baselines as reasoning
from likewise.papers.bids import method as bids
from likewise.papers.lpl import baselines as selectors
from likewise.papers.lpl import labeller
from likewise.papers.lpl import method as lpl
from likewise.papers.lpl.baselines import demonstrating
from likewise.papers.settings import NoSettings, read_settings
from likewise.task import ENCODER, Item, Outcome, Task, joined_notes


@dataclass(frozen=True)
class Method:
    run: Callable[[Task, Sequence[Item], Backends, Any], Outcome]
    settings: type
    marks_entities: bool = True
    needs_llm: bool = True


METHODS = {
    "auto": Method(auto, NoSettings, needs_llm=False),
    "lpl": Method(lpl.lpl, lpl.LplSettings),
    "bids": Method(bids.bids, bids.BidsSettings, marks_entities=False),
    "encoder": Method(bids.encoder, bids.EncoderSettings, marks_entities=False, needs_llm=False),
    "labeller": Method(labeller.labeller, labeller.LabellerSettings, needs_llm=False),
    "zero-shot": Method(selectors.zero_shot, NoSettings),
    "random": Method(demonstrating(selectors.pick_random), selectors.Settings),
    "bm25": Method(demonstrating(selectors.pick_bm25), selectors.Settings),
    "knn": Method(demonstrating(selectors.pick_knn), selectors.Settings),
    "mdl": Method(demonstrating(selectors.pick_mdl), selectors.MdlSettings),
    "cone": Method(demonstrating(selectors.pick_cone), selectors.ConeSettings),
    "dicl": Method(demonstrating(selectors.pick_dicl), selectors.DiclSettings),
    "dricl": Method(demonstrating(selectors.pick_dricl), selectors.DriclSettings),
    "few-shot": Method(reasoning.few_shot, reasoning.FewShotSettings, marks_entities=False),
    "cot": Method(reasoning.cot, reasoning.CotSettings, marks_entities=False),
    "self-consistency": Method(reasoning.self_consistency, reasoning.ConsistencySettings, marks_entities=False),
    "self-refine": Method(reasoning.self_refine, reasoning.RefineSettings, marks_entities=False),
}


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}.{suggestion(name, METHODS)} Choose from {', '.join(METHODS)}.")
    return METHODS[name]


def checked_settings(name: str, given: Iterable[tuple[str, Any]], task: Task) -> Any:
    method = find_method(name)
    if task.kind == "entities" and not method.marks_entities:
        raise InputError(f"The method {name} chooses among classes and cannot mark entities. Use auto or lpl.")
    return read_settings(method.settings, given, name)


def run_method(name: str, settings: Any, task: Task, items: Sequence[Item], backends: Backends) -> Outcome:
    """Rows that a cap on spending left without a label get the encoder's."""
    if not items:
        return Outcome([])
    if METHODS[name].needs_llm:
        _ = backends.llm  # a missing one shows before any other work
    outcome = METHODS[name].run(task, items, backends, settings)
    capped = [i for i, one in enumerate(outcome.predictions) if one.answer is None and CAPPED in one.note]
    if capped and (task.kind == "classes" or len(task.examples) or len(task.source)):
        guesses = labeller.rough_labels(task, items, backends, labeller.LabellerSettings())
        for i in capped:
            guess = guesses[i].prediction(ENCODER)
            outcome.predictions[i] = replace(guess, note=joined_notes(f"LLM: {CAPPED}", guess.note))
    return outcome
