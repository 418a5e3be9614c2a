"""Dramatiq actors that keep a Symfony bundle index and stock per location fresh."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .actors import source, stage
    from .locations.publishing import publish

__all__ = ["publish", "source", "stage"]

# Each name is imported at its first use. Only those from `actors` join the host's Dramatiq broker.
_MODULES = {"publish": "locations.publishing", "source": "actors", "stage": "actors"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
