"""Renames, merges and drops a location's rows. Each is one transaction that holds both places' locks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import reduce

import peewee
from msgspec.structs import replace

from ...clock import NEVER, stamp_now
from ...errors import BadInput
from ..database import transaction
from ..queues.failures import Failure
from ..rows import tuples
from ..sql import lock_place
from .changes import Watch
from .decimals import EXACT
from .inventory import apply_stock
from .leftovers import Leftover, disputed_movements, take_waiting_parts
from .level_arithmetic import CUT, Level
from .levels import Levels, Stock, sku_pages
from .movements import FOLDED, Movement
from .place import Place, PlaceContext
from .prices import Price
from .products import Product
from .shared_copies import SharedCopyCursor
from .snapshots import Part
from .updates import Move, Snapshot
from .value_tables import VALUE_TABLES, newer_values

KINDS = ("inventory", *VALUE_TABLES)
_END_OF_TIME = 2**62

Watcher = Callable[[str], Watch]


def has_rows(place: str) -> bool:
    return any(table.select().where(table.place == place).exists() for table in (Stock, Price, Product))


def rename(old: str, new: str, watcher: Watcher) -> list[Leftover]:
    """Rename a location. The result is as if every message for either name had been sent to `new`.

    Some messages must be compared with those of the other name. They are returned, and the caller applies
    them to `new` in the same transaction.
    """
    with _emptying(old, new, watcher):
        under_both = Part.snapshot.in_(list(_snapshots_of(old) & _snapshots_of(new)))
        leftovers = take_waiting_parts(Part.place.in_([old, new]), under_both) + disputed_movements(old, new)
        source, target = PlaceContext("inventory", old), PlaceContext("inventory", new, watcher("inventory"))
        twin = Movement.alias()
        has_twin = twin.select().where(twin.place == new, twin.sku == Movement.sku, twin.id == Movement.id)
        Movement.update(place=new).where(Movement.place == old, ~peewee.fn.EXISTS(has_twin)).execute()
        for skus in sku_pages([old, new]):
            theirs, ours = Levels(source, skus), Levels(target, skus)
            spans = {sku: (max(theirs[sku].counted_at, ours[sku].counted_at), _END_OF_TIME) for sku in skus}
            movements = Movement.between(new, spans)
            for sku in skus:
                ours[sku] = level = _combined(sku, theirs[sku], ours[sku])
                later = movements.get(sku, ())
                level.moved = reduce(EXACT.add, (change for _, change in later), level.baseline)
            ours.store()
        target.marks.swept_at = max(source.marks.swept_at, target.marks.swept_at)
        target.marks.folded_before = max(source.marks.folded_before, target.marks.folded_before)
        target.save_marks()
        only_under_old = Part.snapshot.in_(list(_snapshots_of(old) - _snapshots_of(new)))
        Part.update(place=new).where(Part.place == old, only_under_old).execute()
        _copy_values(old, new, watcher, newest_stands=True)
    return leftovers


def merge(source: str, target: str, watcher: Watcher) -> list[Leftover]:
    """Add the source's stock to the target, as movements. Its prices only fill the target's gaps.

    Return the parts of the source's incomplete snapshots, for the caller to keep in the same transaction.
    """
    with _emptying(source, target, watcher):
        leftovers = take_waiting_parts(Part.place == source)
        context, stamp = PlaceContext("inventory", target, watcher("inventory")), stamp_now()
        for skus in sku_pages([source]):
            moves = [
                Move(
                    sku,
                    None,
                    stamp,
                    level.quantity,
                    f"merged from {source} ({stamp})",
                    reorder_until=_END_OF_TIME,
                )
                for sku, level in Levels(PlaceContext("inventory", source), skus).items()
                if level.quantity
            ]
            for i, reason in apply_stock(context, moves).items():
                raise BadInput(f"{moves[i].sku}: {reason}")
        _copy_values(source, target, watcher, newest_stands=False)
    return leftovers


def drop(place: str, watcher: Watcher) -> None:
    with _emptying(place, place, watcher):
        pass


@contextmanager
def _emptying(place: str, other: str, watcher: Watcher) -> Iterator[None]:
    """Lock both places for the block, and afterwards delete all rows of `place` and report them as gone."""
    with transaction():
        for kind in KINDS:
            for name in sorted({place, other}):
                lock_place(kind, name)
        yield
        if watch := watcher("inventory"):
            for skus in sku_pages([place]):
                Levels(PlaceContext("inventory", place, watch), skus).report(dict.fromkeys(skus))
        for kind, value_table in VALUE_TABLES.items():
            for skus in sku_pages([place], table=value_table) if (watch := watcher(kind)) else ():
                values = value_table.read(place, skus)
                value_table.report(PlaceContext(kind, place, watch), values, dict.fromkeys(values))
        for table in (Stock, Movement, Price, Product, Part, Place, SharedCopyCursor):
            table.delete().where(table.place == place).execute()


def _combined(sku: str, old: Level, new: Level) -> Level:
    """The level with the later count. Its `moved` is left for the caller to add up."""
    earlier, later = (old, new) if old.counted_at <= new.counted_at else (new, old)
    baseline, folded_until = later.baseline, later.folded_until
    if earlier.folded_until > later.counted_at:
        if earlier.counted_at < later.counted_at:
            raise BadInput(
                f"{sku}: its count under one name {FOLDED} under the other; send a new count first"
            )
        baseline = EXACT.add(baseline, earlier.baseline)
        folded_until = max(folded_until, earlier.folded_until)
    counts = sorted([*old.past_counts(), *new.past_counts()], key=lambda count: count[0])
    cuts = [
        level.past_counts()[:1] or [(level.counted_at, Decimal(0))]
        for level in (old, new)
        if level.counts.startswith(CUT)
    ]
    start = max((first[0][0] for first in cuts), default=NEVER)
    return replace(
        later,
        baseline=baseline,
        folded_until=folded_until,
        moved_at=max(old.moved_at, new.moved_at),
        undated_at=max(old.undated_at, new.undated_at),
        counts=(CUT if cuts else "") + "".join(f" {at}:{n}" for at, n in counts if at >= start),
    )


def _copy_values(source: str, target: str, watcher: Watcher, *, newest_stands: bool) -> None:
    for kind, table in VALUE_TABLES.items():
        taken_over = newer_values if newest_stands else table.gaps
        for skus in sku_pages([source], table=table):
            ours = table.read(target, skus)
            new = taken_over(ours, table.read(source, skus))
            table.write(PlaceContext(kind, target, watcher(kind)), ours, new)


def _snapshots_of(place: str) -> set[str]:
    return {key for (key,) in tuples(Part.select(Part.snapshot).where(Part.place == place).distinct())}


def missing_parts(place: str, snapshot: Snapshot) -> int:
    """How many of the snapshot's other parts are not stored."""
    same = Part.select().filter(place=place, name=snapshot.name, at=snapshot.at, parts=snapshot.parts)
    return snapshot.parts - 1 - int(same.where(Part.part != snapshot.part).count())


def move_failures(queue: str, new_queue: str, place: str, new_place: str) -> None:
    reason = peewee.fn.replace(Failure.reason, f"accept-snapshot {place}", f"accept-snapshot {new_place}")
    Failure.update(queue=new_queue, reason=reason).where(Failure.queue == queue).execute()


def count_failures(queues: list[str]) -> int:
    return int(Failure.select().where(Failure.queue.in_(queues)).count())
