"""Turns the changes of stock, prices and catalog entries into events."""

from collections.abc import Iterable, Iterator

from ...models.queues.events import Happening, recorder
from ...models.stock.changes import Change, Watch
from ...models.stock.level_arithmetic import plain

_NAMES = {
    "inventory": ("stock.changed", "stock.out", "stock.back"),
    "pricing": ("price.changed",),
    "catalog": ("product.changed",),
}


def watcher(kind: str) -> Watch:
    """Return the watcher that records this type's events, or None if nobody subscribes to them."""
    store = recorder(_NAMES[kind])
    return store and (lambda changes: store(as_events(changes)))


def as_events(changes: Iterable[Change]) -> Iterator[Happening]:
    for change in changes:
        before, after = change.before, change.after
        if change.kind != "inventory":
            yield _NAMES[change.kind][0], {**change.key, "before": before, "after": after}
            continue
        before, after = None if before is None else plain(before), None if after is None else plain(after)
        data = {**change.key, "before": before, "after": after}
        yield "stock.changed", data
        if (had := (before or 0) > 0) != ((after or 0) > 0):
            yield "stock.out" if had else "stock.back", data
