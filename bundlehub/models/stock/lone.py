"""An update that arrives alone, applied on PostgreSQL in one round trip where a batch takes five or more.

The statement is its own transaction. With a new movement, or the newest count or price, it does what
`QueueLog.advance` and the model's `apply` would do. In any other case it does nothing at all.
"""

from contextlib import suppress

import peewee

from ...clock import NEVER, stamp_now
from ...stock.bodies import Count, Move, PriceUpdate, Update
from ..database import engine
from ..sql import on_postgres

# Each step selects from the one before, and that fixes the order of the locks. A type's own steps read
# `locked` and define `applied`, which has a row only if the update was stored.
_STATEMENT = """
WITH log AS (
    SELECT queue, greatest(stamp, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint) + 1 AS arrived
    FROM bundlehub_queue_log WHERE queue = %(queue)s AND epoch = %(epoch)s FOR NO KEY UPDATE
), locked AS (
    SELECT %(place)s::text AS place, %(sku)s::text AS sku, coalesce(%(at)s::bigint, arrived) AS stamp,
        pg_advisory_xact_lock(%(lock)s)
    FROM log
), {steps}, advanced AS (
    UPDATE bundlehub_queue_log t SET stamp = arrived FROM log, applied WHERE t.queue = log.queue
)
INSERT INTO bundlehub_arrival (queue, stamp, digests, prefetch)
SELECT queue, arrived, %(digest)s, %(prefetch)s FROM log, applied RETURNING stamp
"""
_STOCK = "bundlehub_stock AS t (place, sku, counted, moved, baseline, counted_at, moved_at, folded_until)"

# The statement's snapshot is older than its lock on the place, so it reads the level FOR UPDATE, which
# gives the latest one. So does ON CONFLICT.
_MOVE = f"""applied AS (
    INSERT INTO bundlehub_movement (place, sku, id, change, stamp, dated, received)
    SELECT place, sku, %(id)s, %(change)s, stamp, %(dated)s, %(received)s FROM locked
    WHERE stamp > coalesce((
        SELECT folded_until FROM bundlehub_stock t
        WHERE t.place = locked.place AND t.sku = locked.sku FOR NO KEY UPDATE
    ), {NEVER})
    ON CONFLICT DO NOTHING RETURNING place, sku, change, stamp
), level AS (
    INSERT INTO {_STOCK} SELECT place, sku, '0', change, '0', {NEVER}, stamp, {NEVER} FROM applied
    ON CONFLICT (place, sku) DO UPDATE
    SET moved = t.moved::numeric + excluded.moved::numeric, moved_at = greatest(t.moved_at, excluded.moved_at)
    WHERE excluded.moved_at > t.counted_at
)"""
_COUNT = f"""applied AS (
    INSERT INTO {_STOCK} SELECT place, sku, %(quantity)s, '0', '0', stamp, {NEVER}, {NEVER} FROM locked
    WHERE {{unseen}} ON CONFLICT (place, sku) DO UPDATE
    SET counted = excluded.counted, counted_at = excluded.counted_at, moved = '0', baseline = '0'
    WHERE excluded.counted_at > t.counted_at AND excluded.counted_at >= t.moved_at RETURNING sku
)"""
_QUOTE = """applied AS (
    INSERT INTO bundlehub_price AS t (place, sku, currency, price, stamp)
    SELECT place, sku, %(currency)s, %(price)s, stamp FROM locked
    WHERE {unseen} ON CONFLICT (place, sku, currency) DO UPDATE
    SET price = excluded.price, stamp = excluded.stamp WHERE excluded.stamp > t.stamp RETURNING sku
)"""
_UNSEEN = "NOT EXISTS (SELECT FROM bundlehub_receipt WHERE key = %(receipt)s)"
_RECEIPT = """, receipt AS (
    INSERT INTO bundlehub_receipt (key, stamp) SELECT %(receipt)s, arrived FROM log, applied
)"""


def can_apply_alone(kind: str) -> bool:
    return kind in ("inventory", "pricing") and on_postgres()


def apply_alone(
    place: str,
    update: Update,
    receipt: str | None,
    *,
    queue: str,
    epoch: int,
    digest: bytes,
    prefetch: int,
    lock: int,
) -> int | None:
    """Returns the arrival stamp once it is committed, or None to leave the update to a batch."""
    values: dict[str, object] = {"place": place, "sku": update.sku, "at": update.at, "receipt": receipt}
    match update:
        case Move(change=change, id=name, at=at):
            steps = _MOVE
            values |= {
                "id": name,
                "change": str(change),
                "dated": int(at is not None),
                "received": stamp_now(),
            }
        case Count(quantity=quantity):
            steps = _COUNT
            values |= {"quantity": str(quantity)}
        case PriceUpdate(price=price, currency=currency):
            steps = _QUOTE
            values |= {"price": f"{price:f}", "currency": currency}
        case _:
            return None
    steps = steps.format(unseen=_UNSEEN) + _RECEIPT if receipt else steps.format(unseen="true")
    values |= {"queue": queue, "epoch": epoch, "digest": digest, "prefetch": prefetch, "lock": lock}
    with suppress(peewee.DatabaseError):  # A batch will meet the same fault, and knows what to do.
        for (stamp,) in engine().execute_sql(_STATEMENT.format(steps=steps), values).fetchall():
            return int(stamp)
    return None
