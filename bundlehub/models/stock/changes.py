"""What a write has changed, for whoever wants to know."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Change:
    """`before` is None for a new row, and `after` for one that has gone.

    Stock is a number, a price is text, and a product is a dict of the fields that changed.
    """

    kind: str
    key: dict[str, str]
    before: Any
    after: Any


#: Gets the net changes of each step, inside its transaction. With None, they are never worked out.
Watch = Callable[[list[Change]], None] | None
