"""Stock levels, and the movements of the last weeks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

import peewee

from ...clock import stamp_now, to_moment
from ...stock.bodies import EXACT, Count, Move
from ...stock.level import ZERO, Level, plain
from ..database import Model, transaction
from ..fields import Text
from ..rows import tuples
from ..sql import Key, lock_place, lookup, place_json, rows, run, upsert

_LEVEL = ("counted", "moved", "baseline", "counted_at#", "moved_at#", "folded_until#")
_LEVEL_COLUMNS = ", ".join(f"t.{name.rstrip('#')}" for name in ("sku", *_LEVEL))
_FOLDED = "is older than movements that were folded into the baseline (movement_days)"


class Stock(Model):
    """A `Level`. Numbers are text, because SQLite would turn a DECIMAL into a float."""

    place = Key()
    sku = Key()
    counted = Text()
    moved = Text()
    baseline = Text()
    counted_at = peewee.BigIntegerField()
    moved_at = peewee.BigIntegerField()
    folded_until = peewee.BigIntegerField()

    class Meta:
        primary_key = peewee.CompositeKey("sku", "place")

    @classmethod
    def apply(cls, place: str, updates: Sequence[Any]) -> dict[int, str]:
        """Apply counts and movements, under the place's lock. Returns the reason for each refused index."""
        levels = _load(place, {update.sku for update in updates})
        moves = {i: update for i, update in enumerate(updates) if type(update) is Move}
        new, refused = Movement.record(place, moves, levels) if moves else ([], {})
        for move in new:
            levels[move.sku].move(move)
        counts: dict[str, Count] = {}
        for i, count in enumerate(updates):
            if type(count) is not Count:
                continue
            level, rival = levels[count.sku], counts.get(count.sku)
            if level.is_compacted_at(count.stamp) and count.stamp != level.folded_until:
                refused[i] = f"the count {_FOLDED}, so it cannot be placed among them; send a new count"
            elif rival is None or (count.stamp, rival.quantity) > (rival.stamp, count.quantity):
                counts[count.sku] = count
        covered = Movement.covered(place, counts.values(), levels)
        for sku, count in counts.items():
            levels[sku].count(count, covered[sku])
        _store(place, {sku: levels[sku] for sku in {*counts, *(move.sku for move in new)}})
        return refused

    @classmethod
    def rows(
        cls,
        sku: str | None = None,
        *,
        city: str | None = None,
        location: str | None = None,
        offset: int = 0,
        limit: int | None = None,
    ) -> Iterator[dict[str, Any]]:
        """By SKU and then place. A quantity is an int, or a Decimal where it has a fraction."""
        query = cls.select(cls.sku, cls.place, cls.counted, cls.moved, cls.counted_at, cls.moved_at)
        if sku is not None:
            query = query.where(cls.sku == sku)
        if city is not None:
            query = query.where(cls.place == f"{city}.{location}")
        query = query.order_by(cls.sku, cls.place).offset(offset or None).limit(limit)
        for name, place, counted, moved, *stamps in query.tuples().iterator():
            quantity = plain(EXACT.add(Decimal(counted), Decimal(moved)))
            at = to_moment(max(stamps)).isoformat()
            yield {"sku": name, **place_json(place), "quantity": quantity, "at": at}

    @classmethod
    def by_location(cls) -> list[dict[str, Any]]:
        """For each location: how many SKUs it has, and the time of its latest count or movement."""
        latest = (peewee.fn.max(cls.counted_at), peewee.fn.max(cls.moved_at))
        query = cls.select(cls.place, peewee.fn.count(cls.sku), *latest).group_by(cls.place)
        return [
            {**place_json(place), "skus": skus, "at": to_moment(max(stamps)).isoformat()}
            for place, skus, *stamps in tuples(query.order_by(cls.place))
        ]


class Movement(Model):
    place = Key()
    sku = Key()
    id = Key()
    change = Text()
    stamp = peewee.BigIntegerField()
    dated = peewee.SmallIntegerField()  # Whether the stamp is the body's own `at`.
    received = peewee.BigIntegerField(index=True)

    class Meta:
        primary_key = peewee.CompositeKey("place", "sku", "id")

    @classmethod
    def record(
        cls, place: str, moves: dict[int, Move], levels: dict[str, Level]
    ) -> tuple[list[Move], dict[int, str]]:
        """Returns the movements that are new, and the reason for each refused index."""
        firsts: dict[tuple[str, str], Move] = {}
        for move in moves.values():
            if not levels[move.sku].is_compacted_at(move.stamp):
                firsts.setdefault((move.sku, move.id), move)
        inserted = run(
            "INSERT INTO bundlehub_movement (place, received, sku, id, change, stamp, dated) SELECT ?, ?, *"
            f" FROM {rows('sku', 'id', 'change', 'stamp#', 'dated#')} given"
            " WHERE true ON CONFLICT DO NOTHING RETURNING sku, id",
            place,
            stamp_now(),
            [(m.sku, m.id, m.change, m.stamp, int(m.at is not None)) for m in firsts.values()],
        )
        new = [firsts[key] for key in inserted]
        if len(new) == len(moves):
            return new, {}

        known = {(move.sku, move.id): (move.change, move.at) for move in new}
        others = list({(move.sku, move.id) for move in moves.values()} - known.keys())
        columns, match = "t.sku, t.id, t.change, t.stamp, t.dated", "t.sku = given.sku AND t.id = given.id"
        for sku, name, change, stamp, dated in run(
            lookup("bundlehub_movement", columns, match, "sku", "id"), others, place
        ):
            known[sku, name] = (Decimal(change), stamp if dated else None)
        refused = {}
        for i, move in moves.items():
            first = known.get((move.sku, move.id))
            if first is None:
                refused[i] = f"the movement {_FOLDED}, so it may be a repeat of one; send a new count"
            elif first != (move.change, move.at):
                at = "no time" if first[1] is None else to_moment(first[1]).isoformat()
                refused[i] = f"the id {move.id!r} is known with another body: change {first[0]}, {at}"
        return new, refused

    @classmethod
    def covered(cls, place: str, counts: Iterable[Count], levels: dict[str, Level]) -> dict[str, Decimal]:
        """The sum between each SKU's last count and its new one. No movement is ever read for two counts."""
        sums: dict[str, Decimal] = defaultdict(lambda: ZERO)
        spans = [
            (c.sku, levels[c.sku].counted_at, c.stamp) for c in counts if levels[c.sku].splits_movements(c)
        ]
        if spans:
            between = (
                f"t.sku = given.sku AND t.{_STAMPED} AND t.stamp > given.since AND t.stamp <= given.till"
            )
            between += " ORDER BY t.stamp"  # Which only the index by stamp gives for free.
            query = lookup("bundlehub_movement", "t.sku, t.change", between, "sku", "since#", "till#")
            for sku, change in run(query, spans, place):
                sums[sku] = EXACT.add(sums[sku], Decimal(change))
        return sums

    @classmethod
    def fold(cls, before: int, limit: int) -> int:
        """Fold up to `limit` of the movements received before then into their baselines. Returns how many."""
        oldest = cls.select(cls.place, cls.sku, cls.id).where(cls.received < before).order_by(cls.received)
        places = defaultdict(list)
        for place, *key in tuples(oldest.limit(limit)):
            places[place].append(key)
        for place, keys in places.items():
            with transaction():
                lock_place("inventory", place)
                folded = run(
                    "DELETE FROM bundlehub_movement WHERE (place, sku, id) IN"
                    f" (SELECT * FROM {rows('place', 'sku', 'id')} given) RETURNING sku, stamp, change",
                    [(place, *key) for key in keys],
                )
                levels = _load(place, {sku for sku, _, _ in folded})
                for sku, stamp, change in folded:
                    levels[sku].fold(stamp, Decimal(change))
                _store(place, levels)
        return sum(map(len, places.values()))


# Always true. It keeps look-ups by id off this index, which looks as good while the table is small.
_STAMPED = "stamp >= 0"
Movement.add_index(Movement.place, Movement.sku, Movement.stamp, where=peewee.SQL(_STAMPED))


def _load(place: str, skus: set[str]) -> dict[str, Level]:
    query = lookup("bundlehub_stock", _LEVEL_COLUMNS, "t.sku = given.sku", "sku")
    levels: dict[str, Level] = defaultdict(Level)
    for sku, counted, moved, baseline, *stamps in run(query, [(sku,) for sku in skus], place):
        levels[sku] = Level(Decimal(counted), Decimal(moved), Decimal(baseline), *stamps)
    return levels


def _store(place: str, levels: dict[str, Level]) -> None:
    if levels:
        values = [
            (sku, v.counted, v.moved, v.baseline, v.counted_at, v.moved_at, v.folded_until)
            for sku, v in levels.items()
        ]
        run(upsert("bundlehub_stock", ["sku"], _LEVEL), place, values)
