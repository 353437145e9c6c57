"""A method's own settings, from --set."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from likewise.errors import InputError, listing, suggestion

Settings = TypeVar("Settings")
TRUTHS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


@dataclass(frozen=True)
class NoSettings:
    pass


def read_settings(kind: type[Settings], given: Iterable[tuple[str, Any]], method: str) -> Settings:
    """Whole numbers must be at least 1, and other numbers at least 0."""
    types, values = get_type_hints(kind), {}
    for key, value in given:
        if key not in types:
            takes = f"It takes {listing(types, 20)}." if types else "It takes none."
            raise InputError(f"The method {method} has no setting {key!r}.{suggestion(key, types)} {takes}")
        values[key] = _convert(key, str(value).strip(), types[key])
    return kind(**values)


def _convert(key: str, text: str, kind: Any) -> Any:
    if kind is str:
        return text
    if get_origin(kind) is Literal:
        word = str(TRUTHS.get(text.lower(), text)).lower()
        if word in get_args(kind):
            return word
        wanted = f"one of {listing(get_args(kind))}"
    elif kind is bool:
        if text.lower() in TRUTHS:
            return TRUTHS[text.lower()]
        wanted = "true or false"
    else:
        wanted = "a whole number from 1 up" if kind is int else "a number from 0 up"
        try:
            if (kind is int) <= kind(text) < float("inf"):
                return kind(text)
        except ValueError:
            pass
    raise InputError(f"--set {key} must be {wanted}, not {text!r}.")
