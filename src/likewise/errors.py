"""The two ways in which a job can fail."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class InputError(ValueError):
    """A mistake in the call or the input. The message names the cause and the way out."""


class WorkError(RuntimeError):
    """Work that could not be finished, although the call was right."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut after the first few."""
    shown = [repr(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def suggestion(name: str, known: Iterable[str]) -> str:
    """' Did you mean ...?' where a known name is close, else nothing."""
    close = get_close_matches(name, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def need_extra(extra: str, module: str) -> None:
    if find_spec(module) is None:
        raise InputError(f"`likewise {extra}` needs {module}. Install the extra; in a clone: pip install '.[{extra}]'")
