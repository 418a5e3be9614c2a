"""Describes what a write has changed, for events and for `--dry-run`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Change:
    """`before` is None for a new row, and `after` for one that has gone.

    Stock is a number, a price is text, and a product is a dict of the fields that changed.
    """

    kind: str
    key: dict[str, Any]
    before: Any
    after: Any


#: A callback that gets the net changes of each step, inside its transaction. With None, they are not
#: computed.
Watch = Callable[[list[Change]], None] | None
