"""A model whose weights load on first use."""

from functools import cached_property
from typing import Any


class LoadsLazily:
    """Whatever is loaded is a `cached_property`. A pickle leaves those behind, and counts its work anew."""

    def unload(self) -> None:
        for name in self._loaded_names():
            del vars(self)[name]

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in self._loaded_names()}
        return state | {name: type(value)() for name, value in state.items() if name == "usage"}

    def _loaded_names(self) -> list[str]:
        return [name for name in vars(self) if isinstance(getattr(type(self), name, None), cached_property)]
