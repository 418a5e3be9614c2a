"""Applies a snapshot: all that a location held at one time.

Its parts wait in a table until the last is there. They are then applied in one transaction, so that a reader
sees all of the snapshot or none of it.
"""

import logging
import secrets
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from hashlib import blake2b

import msgspec
import peewee

from ...clock import stamp_now, to_moment
from ...errors import BadInput
from ..database import Model, engine, transaction
from ..fields import Text
from ..queues.failures import Failure
from ..rows import tuples
from ..sql import Key
from .decimals import encode
from .inventory import count_levels
from .level_arithmetic import ZERO
from .levels import Levels, Stock, sku_pages
from .place import PlaceContext
from .updates import Count, Message, Snapshot

log = logging.getLogger("bundlehub")

#: A snapshot may zero this many SKUs without question, however few the location has.
FEW = 3
HELD = "the snapshot would zero"
#: The key of a row of `Part` that holds only the digest of the location's last snapshot. It exists only while
#: that snapshot is one from a file with no time.
LAST_IMPORT = "last import"

Counts = list[tuple[str, Decimal]]


class Part(Model):
    """One part of a snapshot.

    Once the snapshot is applied, `counts` is cleared. The digest stays, to tell a repeat of the part from a
    different part with the same number.
    """

    place = Key()
    snapshot = Key()
    part = peewee.IntegerField()
    parts = peewee.IntegerField()
    name = Text()
    at = peewee.BigIntegerField(null=True)
    stamp = peewee.BigIntegerField()
    digest = Text()
    counts = Text(null=True)
    received = peewee.BigIntegerField()
    reported = peewee.SmallIntegerField()
    #: In the first part to arrive of a snapshot with no time: JSON with the result of `_later_stamps`.
    later_stamps = Text(null=True)

    class Meta:
        primary_key = peewee.CompositeKey("place", "snapshot", "part")

    @classmethod
    def stalled(cls, before: int) -> Iterator[tuple["Part", int]]:
        """Find the incomplete snapshots that have received no part since `before`.

        For each, yield one of its parts and the number of parts that arrived. A snapshot is yielded only
        once, and not at all if a later snapshot has replaced it.
        """
        waiting = cls.select(cls.place, cls.snapshot, peewee.fn.count(cls.part)).where(
            cls.counts.is_null(False)
        )
        quiet = (peewee.fn.max(cls.received) < before) & (peewee.fn.min(cls.reported) == 0)
        for place, snapshot, found in list(tuples(waiting.group_by(cls.place, cls.snapshot).having(quiet))):
            these = (cls.place == place) & (cls.snapshot == snapshot)
            with transaction():
                part = cls.select().where(these).order_by(cls.stamp).get()
                if found < part.parts and PlaceContext("inventory", place).marks.swept_at < part.stamp:
                    yield part, found
                cls.update(reported=1).where(these).execute()

    @classmethod
    def forget(cls, before: int) -> None:
        """Delete old parts. While a snapshot is held for the operator, those that are not applied stay."""
        none_is_held = ~peewee.fn.EXISTS(Failure.select().where(Failure.reason.startswith(HELD)))
        with transaction():
            cls.delete().where(cls.received < before, cls.counts.is_null() | none_is_held).execute()

    def read(self) -> Counts:
        return msgspec.json.decode(self.counts, type=Counts)

    def as_body(self) -> bytes:
        """A message that would store this part again, with our own field names."""
        at = None if self.at is None else to_moment(self.at)
        body = {"snapshot": self.name or True, "at": at, "part": self.part, "parts": self.parts}
        return encode(body | {"items": [{"sku": sku, "quantity": quantity} for sku, quantity in self.read()]})


def apply_snapshot(context: PlaceContext, message: Message) -> None:
    """Raises BadInput, having changed no stock, if the snapshot cannot be applied or must wait."""
    snapshot = message.snapshot
    assert snapshot
    counts = [(count.sku, count.quantity) for count in message.updates]
    stamp = message.stamp if snapshot.at is None else snapshot.at
    if snapshot.parts == 1:
        digests = [_digest(msgspec.json.encode(counts))]
        _apply_unless_repeated(context, message, [counts], digests, stamp, _later_stamps(context, message))
        return
    key = f"{snapshot.at} {snapshot.parts} {snapshot.name}"
    these = (Part.place == context.place) & (Part.snapshot == key)
    if _keep(context, key, message, counts, stamp):
        found, first = (
            Part.select(peewee.fn.count(Part.part), peewee.fn.min(Part.stamp))
            .where(these)
            .scalar(as_tuple=True)
        )
        if found == snapshot.parts:
            parts = (Part.get(these & (Part.part == n)).read() for n in range(1, found + 1))
            digests = [each for (each,) in tuples(Part.select(Part.digest).where(these).order_by(Part.part))]
            later = Part.select(Part.later_stamps).where(these, Part.later_stamps.is_null(False)).scalar()
            _apply_unless_repeated(
                context, message, parts, digests, first, msgspec.json.decode(later or "{}")
            )
            Part.update(counts=None, later_stamps=None).where(these).execute()


def held_snapshot(queue: str) -> Failure | None:
    held = Failure.select().where(Failure.queue == queue, Failure.reason.startswith(HELD))
    return held.order_by(Failure.id.desc()).first()


def would_zero_most(lacking: int, in_stock: int, listed: int) -> bool:
    return lacking * 2 > in_stock and (lacking > FEW or not listed)


def skus_in_stock(place: str, before: int) -> int:
    """How many SKUs have stock, and have had no update since then."""
    in_stock = Stock.counted.cast("numeric") + Stock.moved.cast("numeric") != 0
    older = (Stock.counted_at < before) & (Stock.moved_at < before)
    return int(Stock.select().where(Stock.place == place, older, in_stock).count())


def _later_stamps(context: PlaceContext, message: Message) -> dict[str, int]:
    """Order a snapshot with no time after the updates that came before it in the queue.

    Return the stamps of the SKUs for which that is later than the snapshot's own. This is done as its first
    part arrives, because an update that comes between two parts is newer than the snapshot.
    """
    assert message.snapshot
    stamp, until, stamps = message.stamp, message.reorder_until, {}
    if message.snapshot.at is not None or until < stamp:
        return {}
    is_newer = (Stock.counted_at >= stamp) | (Stock.moved_at >= stamp) | (Stock.undated_at >= stamp)
    for skus in sku_pages([context.place], is_newer):
        levels = Levels(context, skus)
        for sku, level in levels.items():
            level.order(count := Count(sku, None, stamp, ZERO, reorder_until=until))
            stamps[sku] = count.stamp
        levels.store()
    return stamps


def _keep(context: PlaceContext, key: str, message: Message, counts: Counts, stamp: int) -> bool:
    """Store a part. Return False if it only repeats a known part, so that there is nothing new to apply."""
    snapshot, place = message.snapshot, context.place
    assert snapshot
    text = msgspec.json.encode(counts)
    digest = _digest(text)
    this = {"place": place, "snapshot": key, "part": snapshot.part}
    known = Part.select(Part.digest, Part.counts.is_null()).filter(**this).tuples().first()
    if known is None:
        about = {"parts": snapshot.parts, "name": snapshot.name, "at": snapshot.at, "stamp": stamp}
        if not Part.select().where(Part.place == place, Part.snapshot == key).exists():
            about["later_stamps"] = msgspec.json.encode(_later_stamps(context, message)).decode()
        Part.insert(
            **this, **about, digest=digest, counts=text.decode(), received=stamp_now(), reported=0
        ).execute()
        return True
    if known[0] != digest:
        fix = 'give a corrected snapshot a name of its own, as "snapshot": "second try"'
        raise BadInput(f"part {snapshot.part} of this snapshot is known with other counts; {fix}")
    if message.replayed:
        Part.update(reported=0).where(
            *(getattr(Part, name) == value for name, value in this.items())
        ).execute()
    return message.replayed and not known[1]


def _digest(data: bytes) -> str:
    return blake2b(data, digest_size=16).hexdigest()


def _apply_unless_repeated(
    context: PlaceContext,
    message: Message,
    parts: Iterable[Counts],
    digests: list[str],
    stamp: int,
    later: Mapping[str, int],
) -> None:
    """A file with no time that is imported again is no new count, so it must not undo the movements since."""
    snapshot, digest = message.snapshot, None
    assert snapshot
    if snapshot.at is None and not message.atomic:
        digest = _digest("".join(digests).encode())
    # Each part has an id of its own, so only that of a whole snapshot can show a repeat.
    sent_as = message.updates[0].sent_as if message.updates and snapshot.parts == 1 else ""
    last = (Part.place == context.place) & (Part.snapshot == LAST_IMPORT)
    if digest and Part.update(received=stamp_now()).where(last, Part.digest == digest).execute():
        log.info("%s: a file repeats the last snapshot and has no time, so it changes nothing", context.place)
        return
    _apply(context, snapshot, parts, stamp, later, sent_as)
    Part.delete().where(last).execute()
    if digest:
        about = {"part": 1, "parts": 1, "name": "", "stamp": stamp, "received": stamp_now(), "reported": 1}
        Part.insert(place=context.place, snapshot=LAST_IMPORT, digest=digest, **about).execute()


def _apply(
    context: PlaceContext,
    snapshot: Snapshot,
    parts: Iterable[Counts],
    stamp: int,
    later: Mapping[str, int],
    sent_as: str,
) -> None:
    mark, at = secrets.randbits(62) + 1, snapshot.at

    def count(counts: Counts) -> tuple[Levels, dict[str, Decimal]]:
        """Apply the counts. Return their levels, and the earlier stock of the SKUs that had any."""
        levels = Levels(context, dict(counts))
        before = {sku: quantity for sku in levels.stored if (quantity := levels[sku].quantity)}
        updates = {}
        for i, (sku, quantity) in enumerate(counts):
            level = levels[sku]
            if level.listed == mark:
                raise BadInput(f"the snapshot counts {sku!r} in two of its parts")
            level.listed = mark
            updates[i] = update = Count(sku, at, later.get(sku, stamp), quantity, sent_as=sent_as)
            level.order(update)
        for i, reason in count_levels(levels, updates).items():
            raise BadInput(f"{counts[i][0]}: {reason}")
        levels.store()
        return levels, before

    with engine().savepoint():
        listed = in_stock = lacking = 0
        for counts in parts:
            listed += len(counts)
            in_stock += len(count(counts)[1])
        for skus in sku_pages(
            [context.place], (Stock.listed != mark) & (Stock.counted_at <= max([stamp, *later.values()]))
        ):
            levels, before = count([(sku, ZERO) for sku in skus])
            in_stock += len(before)
            lacking += sum(levels[sku].quantity != quantity for sku, quantity in before.items())
        if would_zero_most(lacking, in_stock, listed) and not snapshot.forced:
            raise BadInput(
                f"{HELD} {lacking:,} of the {in_stock:,} SKUs in stock, as a cut-off export would;"
                f" if it is right, run: bundlehub location accept-snapshot {context.place}"
            )
    context.has_applied = True
    context.marks.swept_at = max(context.marks.swept_at, stamp)
    context.save_marks()
