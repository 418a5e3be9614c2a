"""Copies of the prices and catalog entries that were sent to several places, kept for places added later."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import peewee
from msgspec.structs import replace

from ..database import Model, transaction
from ..fields import Text
from ..rows import tuples
from ..sql import Key, lock_place, lookup, run, upsert
from .changes import Watch
from .newest_value import Value
from .place import PlaceContext
from .prices_and_products import VALUE_TABLES, offer

ROWS_AT_A_TIME = 2000


class Shared(Model):
    """One shared value. `place` holds the type and the binding, and `serial` rises with each write there."""

    place = Key()
    sku = Key()
    name = Key()
    stamp = peewee.BigIntegerField()
    text = Text()
    corrected = Text()
    serial = peewee.BigIntegerField()

    class Meta:
        primary_key = peewee.CompositeKey("sku", "place", "name")
        indexes = ((("place", "serial"), False),)

    @classmethod
    def record(cls, kind: str, binding: str, updates: Sequence[Any]) -> None:
        """Store the updates.

        Every queue with this binding gets the same ones, so only new values are written.
        """
        source = f"{kind} {binding}"
        lock_place("shared", kind)
        query = lookup(
            "bundlehub_shared", "t.sku, t.name, t.stamp, t.text, t.corrected", "t.sku = given.sku", "sku"
        )
        stored = run(query, list({(update.sku,) for update in updates}), source)
        old = {(sku, name): Value(*value) for sku, name, *value in stored}
        if new := offer(old, [replace(update) for update in updates])[0]:
            serials = enumerate(new.items(), cls.last_serial(source) + 1)
            values = [(*key, v.stamp, v.text, v.corrected, serial) for serial, (key, v) in serials]
            run(
                upsert("bundlehub_shared", ["sku", "name"], ["stamp#", "text", "corrected", "serial#"]),
                source,
                values,
            )

    @classmethod
    def last_serial(cls, source: str) -> int:
        return int(cls.select(peewee.fn.max(cls.serial)).where(cls.place == source).scalar() or 0)


class SharedCopyCursor(Model):
    """The last `Shared.serial` that has been copied to a place, for one of its bindings."""

    place = Key()
    source = Key()
    serial = peewee.BigIntegerField()

    class Meta:
        table_name = "bundlehub_heir"
        primary_key = peewee.CompositeKey("place", "source")


def inherit(
    recipients: Iterable[tuple[PlaceContext, str]], watcher: Callable[[str], Watch]
) -> Iterator[None]:
    """Copy to each place what was sent to its binding before the place existed.

    It yields after each transaction, so that the caller can stop. It never replaces a value from the place's
    own queue, because all of those were sent later.
    """
    done = {
        (place, source): n
        for place, source, n in tuples(
            SharedCopyCursor.select(SharedCopyCursor.place, SharedCopyCursor.source, SharedCopyCursor.serial)
        )
    }
    last: dict[str, int] = {}
    for context, binding in recipients:
        source = f"{context.kind} {binding}"
        if source not in last:
            last[source] = Shared.last_serial(source)
        serial = done.get((context.place, source), 0)
        while serial < last[source]:
            with transaction():
                lock_place(context.kind, context.place)
                context.watch = watcher(context.kind)
                serial = _inherit_some(context, source, serial)
                row = SharedCopyCursor.insert(place=context.place, source=source, serial=serial)
                row.on_conflict(
                    conflict_target=[SharedCopyCursor.place, SharedCopyCursor.source],
                    preserve=[SharedCopyCursor.serial],
                ).execute()
            yield


def _inherit_some(context: PlaceContext, source: str, after: int) -> int:
    columns = (Shared.serial, Shared.sku, Shared.name, Shared.stamp, Shared.text, Shared.corrected)
    query = Shared.select(*columns).where(Shared.place == source, Shared.serial > after)
    found = list(tuples(query.order_by(Shared.serial).limit(ROWS_AT_A_TIME)))
    table = VALUE_TABLES[context.kind]
    old, new = table.read(context.place, {row[1] for row in found}), {}
    for _, sku, name, stamp, text, corrected in found:
        own = old.get((sku, name))
        if own is None or (own.inherited and own.stamp <= stamp):
            new[sku, name] = Value(stamp, text, corrected, inherited=True)
    if new:
        table.write(context, old, new)
    return int(found[-1][0])
