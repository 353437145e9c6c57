"""Label a few rows of a table of texts; likewise labels the rest."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from likewise.errors import InputError, WorkError
from likewise.remarks import Remark

if TYPE_CHECKING:
    from likewise.api.check import Suspects, check
    from likewise.api.classifier import Classifier
    from likewise.api.compare import compare
    from likewise.api.discover import LabelList, discover
    from likewise.api.evaluate import evaluate
    from likewise.api.label import estimate, label
    from likewise.api.shares import shares
    from likewise.api.sheets import Sheet, audit, pick
    from likewise.job.result import Result
    from likewise.saved.folder import load
    from likewise.saved.model import SavedModel

__all__ = ["Classifier", "InputError", "LabelList", "Remark", "Result", "SavedModel", "Sheet", "Suspects", "WorkError"]
__all__ += ["audit", "check", "compare", "discover", "estimate", "evaluate", "label", "load", "pick", "shares"]

# Loaded on first use, so that the command starts quickly.
_HOMES = {
    "Result": "job.result",
    "estimate": "api.label",
    "label": "api.label",
    "LabelList": "api.discover",
    "discover": "api.discover",
    "Classifier": "api.classifier",
    "compare": "api.compare",
    "evaluate": "api.evaluate",
    "Suspects": "api.check",
    "check": "api.check",
    "shares": "api.shares",
    "SavedModel": "saved.model",
    "load": "saved.folder",
    "Sheet": "api.sheets",
    "audit": "api.sheets",
    "pick": "api.sheets",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'likewise' has no attribute {name!r}")
    return getattr(import_module(f"likewise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
