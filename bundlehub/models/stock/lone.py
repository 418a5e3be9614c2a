"""A movement that arrives alone, applied on PostgreSQL in one round trip where a batch takes six.

The statement is its own transaction. It does what `QueueLog.advance` and `Stock.apply` would do with a new
movement, and nothing at all in any other case.
"""

from contextlib import suppress

import peewee

from ...stock.bodies import Move
from ...stock.stamps import NEVER, stamp_now
from ..database import engine
from .bulk import on_postgres

# The statement's snapshot is older than its lock on the place, so it reads the level FOR UPDATE, which
# gives the latest one. Each step selects from the one before, and that fixes the order of the locks.
_MOVE = f"""
WITH given AS (
    SELECT %s::text AS place, %s::text AS sku, %s::text AS id, %s::text AS change, %s::bigint AS at
), log AS (
    SELECT queue, greatest(stamp, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint) + 1 AS arrived
    FROM bundlehub_queue_log WHERE queue = %s AND epoch = %s FOR NO KEY UPDATE
), locked AS (
    SELECT given.*, coalesce(at, arrived) AS stamp, pg_advisory_xact_lock(%s) FROM given, log
), movement AS (
    INSERT INTO bundlehub_movement (place, sku, id, change, stamp, dated, received)
    SELECT place, sku, id, change, stamp, (at IS NOT NULL)::int, %s FROM locked
    WHERE stamp > coalesce((
        SELECT folded_until FROM bundlehub_stock t
        WHERE t.place = locked.place AND t.sku = locked.sku FOR NO KEY UPDATE
    ), {NEVER})
    ON CONFLICT DO NOTHING RETURNING place, sku, change, stamp
), level AS (
    INSERT INTO bundlehub_stock AS t
        (place, sku, counted, moved, baseline, counted_at, moved_at, folded_until)
    SELECT place, sku, '0', change, '0', {NEVER}, stamp, {NEVER} FROM movement
    ON CONFLICT (place, sku) DO UPDATE
    SET moved = t.moved::numeric + excluded.moved::numeric, moved_at = greatest(t.moved_at, excluded.moved_at)
    WHERE excluded.moved_at > t.counted_at
), advanced AS (
    UPDATE bundlehub_queue_log t SET stamp = arrived FROM log, movement WHERE t.queue = log.queue
)
INSERT INTO bundlehub_arrival (queue, stamp, digests, prefetch)
SELECT queue, arrived, %s, %s FROM log, movement RETURNING stamp
"""


def move_alone(
    place: str, move: Move, *, queue: str, epoch: int, digest: bytes, prefetch: int, lock: int
) -> int | None:
    """Returns the arrival stamp once it is committed, or None to leave the movement to a batch."""
    if on_postgres():
        given = (place, move.sku, move.id, str(move.change), move.at)
        with suppress(peewee.DatabaseError):  # A batch will meet the same fault, and knows what to do.
            cursor = engine().execute_sql(_MOVE, (*given, queue, epoch, lock, stamp_now(), digest, prefetch))
            for (stamp,) in cursor.fetchall():
                return int(stamp)
    return None
