"""Dramatiq actors that keep a Symfony bundle index and stock per location fresh."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .actors import publish, source, stage

__all__ = ["publish", "source", "stage"]


def __getattr__(name: str) -> Any:
    # Importing the actors binds them to a broker, which must wait until the host has had its say.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import actors

    return getattr(actors, name)
