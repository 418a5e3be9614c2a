"""The contents of a message, once it has been read and checked.

Millions of these are made, so they are structs that the garbage collector does not track.
"""

from collections.abc import Sequence
from decimal import Decimal
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec import Struct

from ...clock import NEVER
from .skus import composed

#: A price's `valid_from` if it has no dates at all, and if it has only an end. Both are before any start.
UNDATED, NO_START = -2, -1


class _Reorderable(Struct, kw_only=True, gc=False):
    reorder_until: int = NEVER
    #: The id under which it was sent, if any. Of two updates with the same time, this tells a repeat.
    sent_as: str = ""


class Update(_Reorderable):
    """`stamp` is the body's `at`. If the body has none, `undated.py` sets `stamp` and `reorder_until`.

    To keep the queue's order, such an update may be moved after stored updates with stamps up to
    `reorder_until`.
    """

    sku: str
    at: int | None
    stamp: int

    def __post_init__(self) -> None:
        if not self.sku.isascii():
            self.sku = composed(self.sku)


class Count(Update):
    quantity: Decimal


class Move(Update):
    change: Decimal
    id: str


class PriceUpdate(Update):
    """Each field is stored in the column of the same name. Those that are not `Terms` are its details."""

    price: Decimal | None  # None ends the price that has the same terms.
    currency: str
    price_list: str = ""
    min_quantity: str = "1"
    valid_from: int = UNDATED
    valid_to: int | None = None  # The first moment at which it is no longer in force.


class Terms(NamedTuple):
    """What tells a SKU's prices at one place apart. A newer price replaces one with the same terms."""

    currency: str
    price_list: str
    min_quantity: str
    valid_from: int


get_terms = attrgetter(*Terms._fields)


class ProductUpdate(Update):
    fields: dict[str, Any]
    deleted: bool = False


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
    #: Whether one refused update refuses the whole message. The rows of a file are independent of each other.
    atomic: bool = True
    #: The binding by which it came, if a place that is added later would have that binding too.
    shared: str | None = None

    #: When a worker first took it from a queue.
    arrival: int = 0
    #: Whether it arrived once before: it was kept as unrouted, or it was set aside and then `retried`.
    replayed: bool = False
    retried: bool = False
    #: When our own `publish` sent it, and AMQP's timestamp. Both are stamps.
    sent: int | None = None
    timestamp: int | None = None
    #: The key by which we recognise it if it is published again.
    receipt: str | None = None
    #: A digest of what it was read as. The same bytes mean something else once a mapping is corrected.
    reading: str = ""
    #: The stamp for those of its updates that have no `at`.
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
        return update.sku, update.at, get_terms(update)
    assert isinstance(update, ProductUpdate)
    return update.sku, update.at, frozenset(update.fields)
