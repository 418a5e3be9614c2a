"""The `Event` that a subscriber receives, and the names that it can subscribe to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

import msgspec

from ...brokers.topics import matches
from ...errors import BadInput, SettingsError
from ...settings import key_hint

STOCK_EVENTS = ("stock.changed", "stock.out", "stock.back")
NAMES = (
    *STOCK_EVENTS,
    *("price.changed", "product.changed"),
    *("location.silent", "location.resumed"),
    *("bundle.added", "bundle.changed", "bundle.scored", "bundle.status_changed"),
    *("bundle.released", "bundle.advisory"),
    "application.exposed",
)
#: The events that a new row makes, and so those that a replay has.
REPLAYABLE = frozenset(
    ("stock.changed", "stock.back", "price.changed", "product.changed")
    + ("bundle.added", "bundle.scored", "bundle.status_changed", "application.exposed")
)
_OF_NUMBERS = frozenset((*STOCK_EVENTS, "price.changed"))


@dataclass(frozen=True, slots=True)
class Event:
    """One change. `id` is the same for every try and every subscriber, and `at` is when it was stored."""

    id: str
    name: str
    at: datetime
    data: Mapping[str, Any]


_decoder = msgspec.json.Decoder(list[Event], float_hook=Decimal)


def read_events(text: bytes | str) -> list[Event]:
    """Parse a JSON array of events. Quantities and prices become Decimals, as in `get_stock`."""
    try:
        events = _decoder.decode(text)
    except msgspec.DecodeError as error:
        raise BadInput(f"that is no event: {error}") from None
    for event in events:
        if event.name in _OF_NUMBERS:
            data: Any = event.data
            for side in ("before", "after"):
                if data.get(side) is not None:
                    data[side] = Decimal(data[side])
    return events


def check_replayable(subscriber: str, names: Iterable[str]) -> None:
    if REPLAYABLE.isdisjoint(names):
        raise SettingsError(
            f"subscriber {subscriber}: none of its events can be replayed; only these can:"
            f" {', '.join(sorted(REPLAYABLE))}"
        )


def names_matching(patterns: Iterable[object]) -> frozenset[str]:
    """Return the event names that match. In a pattern, `*` stands for one word and `#` for any number."""
    names: set[str] = set()
    for pattern in patterns:
        if not isinstance(pattern, str):
            raise SettingsError('name the events, as in @on("stock.out")')
        if not (found := [name for name in NAMES if matches(pattern, name)]):
            raise SettingsError(f"there is no event {pattern!r}; {key_hint(pattern, NAMES)}")
        names.update(found)
    return frozenset(names)
