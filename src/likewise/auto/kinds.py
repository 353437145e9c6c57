"""For each kind of answer: its head, how an LLM becomes its teacher, and its distilled copy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from likewise.auto.distilled import ClassStudent, SpanStudent, Student
from likewise.auto.distilled_multi import MultiStudent
from likewise.auto.head.base import Head
from likewise.auto.head.classes import FEW_LABELS
from likewise.auto.head.inference import fit_class_head
from likewise.auto.head.multi import MultiHead
from likewise.auto.head.spans import SpanHead
from likewise.auto.known import Known
from likewise.auto.model import Model, Teacher
from likewise.auto.teachers.marking import marker
from likewise.auto.teachers.multi import set_teacher
from likewise.auto.teachers.reranking import reranker
from likewise.auto.teachers.trial import served_teacher
from likewise.auto.teachers.zero_shot import zero_shot_teacher
from likewise.backends import Backends
from likewise.llms.protocol import LLM
from likewise.predictions import Item
from likewise.targets.classes import CLASSES
from likewise.targets.multi import MULTI
from likewise.targets.spans import SPANS
from likewise.task import Task


@dataclass(frozen=True)
class Kind:
    head: Callable[[Task, Sequence[Item], Known, Backends], Head]
    teacher: Callable[[Model, LLM], Teacher | None]  # None for an LLM that adds nothing on a trial
    student: type[Student]
    labeller: Callable[[Task, Sequence[Item], Known, Backends], Head]  # the papers' head, on the labelled rows alone


def _class_teacher(model: Model, llm: LLM) -> Teacher | None:
    if not llm.scores_text:
        return served_teacher(model, llm)
    leads = model.head.needs_teacher and (len(model.task.labels) <= FEW_LABELS or model.task.paired)
    return zero_shot_teacher(model, llm) if leads else reranker(model, llm)


KINDS = {
    CLASSES.name: Kind(fit_class_head, _class_teacher, ClassStudent, fit_class_head),
    SPANS.name: Kind(SpanHead.fit, marker, SpanStudent, SpanHead.tagger_alone),
    MULTI.name: Kind(MultiHead.fit, set_teacher, MultiStudent, MultiHead.fit),
}
