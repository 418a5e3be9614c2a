"""What a message says, once it has been read and checked.

These are made by the million, so they are structs that the garbage collector need not visit.
"""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from msgspec import Struct

from ...clock import NEVER


class _Reorderable(Struct, kw_only=True, gc=False):
    reorder_until: int = NEVER


class Update(_Reorderable):
    """`stamp` is the body's `at`. Without one, `timing.py` sets it, and `reorder_until` with it."""

    sku: str
    at: int | None
    stamp: int


class Count(Update):
    quantity: Decimal


class Move(Update):
    change: Decimal
    id: str


class PriceUpdate(Update):
    price: Decimal
    currency: str


class ProductUpdate(Update):
    fields: dict[str, Any]


class Snapshot(Struct):
    """Says that a message's counts, with those of its other parts, are all that the location holds."""

    at: int | None
    name: str = ""
    part: int = 1
    parts: int = 1
    forced: bool = False


class Message(Struct, gc=False):
    updates: Sequence[Any]
    snapshot: Snapshot | None = None
    #: Whether one refused update refuses them all. The rows of a file only travel together.
    atomic: bool = True
    #: The binding by which it came, if a place that is added later would have it too.
    shared: str | None = None

    #: When a worker first took it from a queue.
    arrival: int = 0
    #: Whether that was another queue or another try: it was kept, or set aside and `retried`.
    replayed: bool = False
    retried: bool = False
    #: When our own `publish` sent it, or else AMQP's timestamp, both as stamps.
    sent: int | None = None
    timestamp: int | None = None
    #: What it is known by if it is published again.
    receipt: str | None = None
    #: The time of whatever in it has no `at`.
    stamp: int = 0
    reorder_until: int = NEVER

    #: Whether anything in it lacks `at`.
    is_undated: bool = False

    def __post_init__(self) -> None:
        for each in (self.snapshot,) if self.snapshot else self.updates:
            if each.at is None:
                self.is_undated = True


def identity(update: Update) -> tuple[Any, ...]:
    """Two updates of one message or file that have the same identity would overwrite or hide each other."""
    if type(update) is Count:
        return update.sku, update.at
    if isinstance(update, Move):
        return update.sku, update.id
    if isinstance(update, PriceUpdate):
        return update.sku, update.at, update.currency
    assert isinstance(update, ProductUpdate)
    return update.sku, update.at, frozenset(update.fields)
