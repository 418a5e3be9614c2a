"""Deletes old movements and keeps their sums, for many locations in each statement.

The oldest movements are spread over all locations, so a transaction for each location would hold only a few.
"""

from decimal import Decimal

import peewee

from ...clock import NEVER
from ..database import engine, transaction
from ..sql import lock_place, place_lock, rows, run
from .level_arithmetic import Level

# PostgreSQL has room for 6,400 locks by default, for all transactions together.
PLACES_AT_A_TIME = 500

_SAME_LEVEL = "t.sku = given.sku AND t.place = given.place"


def fold(before: int, limit: int) -> int:
    """Fold about `limit` of the movements that were received before `before`. Return how many."""
    oldest = "SELECT place, received FROM bundlehub_movement WHERE received < ? ORDER BY received LIMIT ?"
    found = run(f"SELECT place, max(received) FROM ({oldest}) oldest GROUP BY place", before, limit)
    until = max((received for _, received in found), default=NEVER)
    folded, busy = 0, []
    for places in peewee.chunked([place for place, _ in found], PLACES_AT_A_TIME):
        # To wait for one location here would hold up all those that are locked already.
        with transaction():
            locked = engine().lock_free([place_lock("inventory", place) for place in places])
            busy += [place for place in places if place_lock("inventory", place) not in locked]
            folded += _fold(
                [place for place in places if place_lock("inventory", place) in locked], until, before
            )
    for place in busy:
        with transaction():
            lock_place("inventory", place)
            folded += _fold([place], until, before)
    return folded


def _fold(places: list[str], until: int, before: int) -> int:
    engine().join_by_index()
    movements = run(
        # Appending nothing to the place makes the database find the rows by their age.
        "DELETE FROM bundlehub_movement WHERE received <= ? AND (place || '' IN"
        f" (SELECT place FROM {rows('place')} given)) IS TRUE RETURNING sku, place, stamp, change",
        until,
        [(place,) for place in places],
    )
    if not movements:
        return 0
    stored = run(
        "SELECT t.sku, t.place, t.baseline, t.counted_at, t.folded_until, t.counts"
        f" FROM {rows('sku', 'place')} given CROSS JOIN bundlehub_stock t WHERE {_SAME_LEVEL}",
        list({movement[:2] for movement in movements}),
    )
    levels = {
        (sku, place): Level(
            baseline=Decimal(baseline), counted_at=counted, folded_until=folded, counts=counts
        )
        for sku, place, baseline, counted, folded, counts in stored
    }
    for sku, place, stamp, change in movements:
        levels[sku, place].fold(stamp, Decimal(change))
    run(
        "UPDATE bundlehub_stock AS t SET baseline = given.baseline, folded_until = given.folded_until,"
        f" counts = given.counts FROM {rows('sku', 'place', 'baseline', 'folded_until#', 'counts')} given"
        f" WHERE {_SAME_LEVEL}",
        [(*key, level.baseline, level.folded_until, level.counts) for key, level in levels.items()],
    )
    run(
        "INSERT INTO bundlehub_place (kind, floor, swept_at, folded_before, place)"
        f" SELECT 'inventory', ?, ?, ?, * FROM {rows('place')} given WHERE true ON CONFLICT (kind, place)"
        " DO UPDATE SET folded_before = excluded.folded_before"
        " WHERE bundlehub_place.folded_before < excluded.folded_before",
        *(NEVER, NEVER, before, [(place,) for place in places]),
    )
    return len(movements)
