"""Turns Python values into what the settings file would hold: text, lists and dicts of them."""

import os
from collections.abc import Mapping, Sequence, Set
from decimal import Decimal
from enum import Enum
from typing import Any
from zoneinfo import ZoneInfo

from .errors import SettingsError


def as_plain(value: object, origin: str, place: tuple[str, ...] = ()) -> Any:
    """A copy of the value, so that settings from code go through the same checks as those of the file."""
    if value is None:
        return None
    if isinstance(value, Enum):
        return as_plain(value.value, origin, place)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str | int | float | Decimal | ZoneInfo):
        return str(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        mapping = {}
        for key, item in value.items():
            if not isinstance(name := as_plain(key, origin, place), str):
                raise SettingsError(f"{origin}: {'.'.join(place)}: a key must be text or a number")
            if name in mapping:
                raise SettingsError(f"{origin}: {'.'.join(place)}: {name!r} stands twice; merge the two")
            mapping[name] = as_plain(item, origin, (*place, name))
        return mapping
    if isinstance(value, Sequence | Set) and not isinstance(value, bytes):
        items = [as_plain(item, origin, place) for item in value]
        return sorted(items, key=str) if isinstance(value, Set) else items
    fix = 'name it as "module:function"' if callable(value) else "give text, a number, a list or a dict"
    raise SettingsError(f"{origin}: {'.'.join(place)} cannot be a {type(value).__name__}; {fix}")
