"""Copies of the prices and catalog entries that were sent to several places, kept for places added later."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any

import peewee
from msgspec.structs import replace

from ..database import Model, transaction
from ..fields import Text
from ..rows import tuples
from ..sql import Key, delete, lock_place, lookup, run, upsert
from .changes import Watch
from .newest_value import NewValues, Value, Values
from .place import PlaceContext
from .price_rules import forget
from .value_tables import VALUE_TABLES, Family, rivals

ROWS_AT_A_TIME = 2000
_LAST_CHARACTER = "\U0010ffff"


class Shared(Model):
    """One shared value. `place` holds the type and the binding, and `serial` rises with each write there."""

    place = Key()
    sku = Key()
    name = Key()
    stamp = peewee.BigIntegerField()
    text = Text()
    corrected = Text()
    serial = peewee.BigIntegerField()
    has_at = peewee.SmallIntegerField(default=0)  # Whether the stamp is the sender's own.
    ended_at = peewee.BigIntegerField(null=True)

    class Meta:
        primary_key = peewee.CompositeKey("sku", "place", "name")
        indexes = ((("place", "serial"), False),)

    @classmethod
    def record(cls, kind: str, binding: str, updates: Sequence[Any]) -> None:
        """Store the updates.

        Every queue with this binding gets the same ones, so only new values are written.
        """
        source, table = f"{kind} {binding}", VALUE_TABLES[kind]
        lock_place("shared", kind)
        old = cls._read(source, table.families(updates))
        if new := table.offer(old, [replace(update) for update in updates])[0]:
            cls._write(kind, source, new, {update.sku for update in updates if update.at is None})

    @classmethod
    def forget_ended(cls, before: int) -> int:
        """Delete some of the prices that ended before this moment, and return how many."""
        query = cls.select(cls.place, cls.sku, cls.name).where(cls.ended_at <= before)
        if not query.exists():
            return 0
        with transaction():
            lock_place("shared", "pricing")
            found = tuples(query.order_by(cls.ended_at).limit(ROWS_AT_A_TIME))
            for source in {row[0] for row in found}:
                ended = [(sku, name) for place, sku, name in found if place == source]
                old = cls._read(source, {(sku, VALUE_TABLES["pricing"].family(name)) for sku, name in ended})
                cls._write("pricing", source, forget(old, ended), ())
        return len(found)

    @staticmethod
    def _read(source: str, families: Iterable[Family]) -> Values:
        query = lookup(
            "bundlehub_shared",
            "t.sku, t.name, t.stamp, t.text, t.corrected",
            "t.sku = given.sku AND t.name BETWEEN given.low AND given.high",
            *("sku", "low", "high"),
        )
        stored = run(query, [(sku, start, start + _LAST_CHARACTER) for sku, start in families], source)
        return {(sku, name): Value(*value) for sku, name, *value in stored}

    @classmethod
    def _write(cls, kind: str, source: str, new: NewValues, skus_without_at: Container[str]) -> None:
        ends = VALUE_TABLES[kind].ends
        # Whoever removes a row also writes one, so the highest serial never falls.
        kept = enumerate(((key, v) for key, v in new.items() if v), cls.last_serial(source) + 1)
        values = [
            (
                sku,
                name,
                v.stamp,
                v.text,
                v.corrected,
                serial,
                int(sku not in skus_without_at),
                ends(name, v.text),
            )
            for serial, ((sku, name), v) in kept
        ]
        columns = ["stamp#", "text", "corrected", "serial#", "has_at#", "ended_at#"]
        run(upsert("bundlehub_shared", ["sku", "name"], columns), source, values)
        if removed := [key for key, value in new.items() if value is None]:
            run(delete("bundlehub_shared", ["sku", "name"]), source, removed)

    @classmethod
    def last_serial(cls, source: str) -> int:
        return int(cls.select(peewee.fn.max(cls.serial)).where(cls.place == source).scalar() or 0)


Shared.add_index(Shared.ended_at, where=Shared.ended_at.is_null(False))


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

    It yields after each transaction, so that the caller can stop. A value from the place's own queue was sent
    later, so it is replaced only by one whose `at` says that it is newer.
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
    columns = (Shared.sku, Shared.name, Shared.stamp, Shared.text, Shared.corrected, Shared.has_at)
    query = Shared.select(*columns, Shared.serial).where(Shared.place == source, Shared.serial > after)
    found = tuples(query.order_by(Shared.serial).limit(ROWS_AT_A_TIME))
    shared = {row[:2]: Value(row[2], row[3], row[4], inherited=True) for row in found}
    with_at = {row[:2] for row in found if row[5]}
    table = VALUE_TABLES[context.kind]
    old, new = table.read_families(context.place, {(sku, table.family(name)) for sku, name in shared}), {}
    for key, own, shared_key in rivals(old, shared):
        value = shared[shared_key]
        if (
            own is None
            or (own.inherited and own.stamp <= value.stamp)
            or (shared_key in with_at and own.stamp < value.stamp)
        ):
            new[key] = value
    if new:
        table.write(context, old, new)
    return int(found[-1][-1])
