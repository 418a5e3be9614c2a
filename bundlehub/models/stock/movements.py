"""The movements of the last weeks, which we need to recognise a repeat and to apply a late count."""

from collections import defaultdict, deque
from collections.abc import Container, Iterable, Iterator, Mapping
from decimal import Decimal

import peewee

from ...clock import stamp_now, to_moment
from ..database import Model, transaction
from ..fields import Text
from ..queues.failures import Failure
from ..sql import Key, lookup, rows, run
from .folding import fold
from .undated import is_within_second
from .updates import Move

FOLDED = "is older than movements that were folded into the baseline (movement_days)"
MOVEMENTS_PER_PAGE = 20_000
_PINNED = 2**62  # A value of `received` so far ahead that the movement is never folded.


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
        cls, place: str, moves: dict[int, Move], doubtful: Container[int]
    ) -> tuple[list[Move], dict[int, str]]:
        """Store the new movements. Return them, and the reason for each refused index.

        A `doubtful` index may repeat a movement that was folded, so it is refused unless its id is still
        known.
        """
        columns, match = "t.sku, t.id, t.change, t.stamp, t.dated", "t.sku = given.sku AND t.id = given.id"
        keys = [(move.sku, move.id) for move in moves.values()]
        stored = run(lookup("bundlehub_movement", columns, match, "sku", "id"), keys, place)
        known = {
            (sku, name): Move(sku, stamp if dated else None, stamp, Decimal(change), name)
            for sku, name, change, stamp, dated in stored
        }
        new, refused = [], {}
        for key, (i, move) in zip(keys, moves.items(), strict=True):
            if (first := known.get(key)) is None and i not in doubtful:
                known[key] = move
                new.append(move)
            elif first is None:
                refused[i] = f"the movement {FOLDED}, so it may be a repeat of one; send a new count"
            elif not _is_repeat(move, first):
                at = "no time" if first.at is None else to_moment(first.at).isoformat()
                refused[i] = f"the id {move.id!r} is known with another body: change {first.change}, {at}"
        if new:  # The place's lock has kept others out since the look-up.
            run(
                "INSERT INTO bundlehub_movement (place, received, sku, id, change, stamp, dated)"
                f" SELECT ?, ?, * FROM {rows('sku', 'id', 'change', 'stamp#', 'dated#')} given",
                place,
                stamp_now(),
                [(m.sku, m.id, m.change, m.stamp, 0 if m.at is None else 1) for m in new],
            )
        return new, refused

    @classmethod
    def between(
        cls, place: str, spans: Mapping[str, tuple[int, int]]
    ) -> dict[str, deque[tuple[int, Decimal]]]:
        """For each SKU, the stamps and changes after its span's start and up to its end, in order."""
        found: dict[str, list[tuple[int, Decimal]]] = defaultdict(list)
        if spans:
            within = f"t.sku = given.sku AND t.{_STAMPED} AND t.stamp > given.since AND t.stamp <= given.till"
            within += " ORDER BY t.stamp"  # This makes the database choose the index by stamp.
            query = lookup("bundlehub_movement", "t.sku, t.stamp, t.change", within, "sku", "since#", "till#")
            for sku, stamp, change in run(query, [(sku, *span) for sku, span in spans.items()], place):
                found[sku].append((stamp, Decimal(change)))
        return {sku: deque(sorted(movements)) for sku, movements in found.items()}

    @classmethod
    def after(cls, place: str, sku: str, stamp: int) -> Iterator[tuple[int, str, str]]:
        """Yield the stamp, id and change of a SKU's later movements in order, reading a page at a time."""
        query = (
            f"SELECT stamp, id, change FROM bundlehub_movement WHERE place = ? AND sku = ? AND {_STAMPED}"
            " AND stamp >= ? AND (stamp > ? OR id > ?) ORDER BY stamp, id LIMIT ?"
        )
        stamp, name = stamp + 1, ""
        while True:
            yield from (page := run(query, place, sku, stamp, stamp, name, MOVEMENTS_PER_PAGE))
            if len(page) < MOVEMENTS_PER_PAGE:
                return
            stamp, name, _ = page[-1]

    @classmethod
    def pin(cls, place: str, moves: Iterable[Move]) -> None:
        """Keep these movements from being folded, so that a retry of a refused message is refused again."""
        run(
            "UPDATE bundlehub_movement SET received = ? WHERE (place, sku, id) IN"
            f" (SELECT * FROM {rows('place', 'sku', 'id')} given)",
            _PINNED,
            [(place, move.sku, move.id) for move in moves],
        )

    @classmethod
    def fold(cls, before: int, limit: int) -> int:
        """Delete about `limit` movements received before `before`, keeping their sums. Return how many."""
        with transaction():
            nothing_to_retry = ~peewee.fn.EXISTS(Failure.select().where(Failure.kind == "location"))
            cls.update(received=stamp_now()).where((cls.received == _PINNED) & nothing_to_retry).execute()
        return fold(before, limit)


# This is always true. Making the index partial keeps look-ups by id from using it, which the database would
# otherwise plan while the table is small.
_STAMPED = "stamp >= 0"
Movement.add_index(Movement.place, Movement.sku, Movement.stamp, where=peewee.SQL(_STAMPED))


def _is_repeat(move: Move, first: Move) -> bool:
    if move.at is None or first.at is None or move.at == first.at:
        return (move.change, move.at) == (first.change, first.at)
    # `Level.order` may have stored the first a little later than its `at`.
    return move.change == first.change and is_within_second(first.at, move.at)
