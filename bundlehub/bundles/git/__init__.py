"""Reads git repositories, fetching only the objects that are needed. Start at `Repository`."""

from .cache import trim_cache
from .errors import StaleRefs
from .repository import Repository

__all__ = ["Repository", "StaleRefs", "trim_cache"]
