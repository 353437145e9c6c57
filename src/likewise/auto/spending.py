"""How many rows may go to an LLM, what they cost, and what they bought."""

import math
from collections.abc import Sequence
from typing import Any

from likewise.auto.model import Model, Teacher
from likewise.auto.teachers.prompts import ANSWER_TOKENS
from likewise.backends import Backends
from likewise.options import LLMOptions
from likewise.predictions import LLM, Prediction

UNSURE_SHARE = 0.2  # of the rows go to an LLM, where the head has examples
CPU_LLM_ROWS = 2000
SERVED_ROWS = 5000  # or that share, if it is more


def mean_confidence(predictions: Sequence[Prediction]) -> float:
    return round(sum(one.confidence or 0 for one in predictions) / max(1, len(predictions)), 4)


def bought(model: Model, teacher: Teacher, predictions: Sequence[Prediction], rows: int) -> dict[str, Any]:
    """Estimates of what the teacher's answers added, and of what asking it about all other rows would."""
    sample, asking = model.head.sample[: model.head.search_rows], model.head.backends.asking
    unasked = [item for item in sample if item not in model.known.asked]
    left = round(rows * (1 - sum(one.decided_by == LLM for one in predictions) / max(1, len(predictions))))
    gain = float(teacher.gains(model, unasked, model.priors(unasked)).clip(0).mean()) * left / rows if unasked else 0.0
    figures = {"llm_error_rate": round(teacher.error_rate, 3), "tokens_a_row": round(teacher.price, 1)}
    more = {"rows": left, "gain": round(gain, 4), **spending(left * teacher.price, left, asking)}
    return figures | teacher.figures | {"accuracy_with_llm": mean_confidence(predictions), "asking_more": more}


def spending(tokens: float, rows: int, asking: LLMOptions) -> dict[str, float]:
    """The tokens for so many rows and, where prices are given, their cost."""
    written = min(tokens / 2, rows * ANSWER_TOKENS)
    cost = asking.cost(tokens - written, written)
    return {"tokens": round(tokens)} | ({} if asking.price_in is None else {"cost": cost})


def llm_rows(backends: Backends, rows: int, share: float) -> int:
    """How many of so many rows may go to the LLM, where `auto` would send it this share of them."""
    if (wanted := backends.asking.llm_rows) is not None:
        return rows if wanted == "all" else min(rows, int(wanted))
    if backends.asking.base_url:
        most = max(SERVED_ROWS, math.ceil(round(rows * UNSURE_SHARE, 6)))
    else:
        most = CPU_LLM_ROWS if backends.hardware.on_cpu else rows
    return min(math.ceil(round(rows * share, 6)), most)
