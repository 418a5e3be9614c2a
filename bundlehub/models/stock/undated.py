"""Gives a time to updates that have no `at`, so that the result does not depend on how long they waited."""

from ...clock import DAY, NEVER, SECOND
from .updates import Message, Update

# AMQP's timestamp has whole seconds, and the clocks of two senders always differ a little.
TIMESTAMP_SLACK = 2 * SECOND
# A count that is stamped ahead hides all that happens until then, so a clock may be only this fast.
CLOCK_TOLERANCE = 5 * 60 * SECOND
# A closing count is stamped at the end of its day, so a stored stamp can lie about a day in the future.
FURTHEST_AHEAD = 2 * DAY


def stamp_message(message: Message, last_undated_arrival: int) -> int:
    """Stamp a message with the time at which it was sent, or else with its arrival.

    `last_undated_arrival` is the stamp of the latest message whose sending time was unknown. Whatever follows
    that message in the queue was sent after it, even if its own time is earlier. The new value of
    `last_undated_arrival` is returned.
    """
    known = message.sent or message.timestamp
    stamp = min(known or message.arrival, message.arrival)
    if last_undated_arrival < message.arrival:
        stamp = max(stamp, last_undated_arrival + 1)
    only_timestamp = message.timestamp and not message.sent
    reorder_until = stamp + TIMESTAMP_SLACK if only_timestamp else message.arrival + FURTHEST_AHEAD
    if message.replayed:
        reorder_until = NEVER if message.retried else min(reorder_until, message.arrival - 1)
    message.stamp, message.reorder_until = stamp, reorder_until
    if not message.snapshot:
        stamps: dict[str, int] = {}
        for update in message.updates:
            if update.at is None:
                update.stamp = stamps[update.sku] = stamps.get(update.sku, stamp - 1) + 1
                update.reorder_until = reorder_until
    return last_undated_arrival if known else max(last_undated_arrival, stamp)


def follow(update: Update, latest: int) -> None:
    """Keep the queue's order by stamping an update just after the latest one of its SKU.

    An update is never moved past its `reorder_until`, since a later stamp is known to be newer than it is.
    """
    if update.stamp <= latest <= update.reorder_until:
        update.stamp = latest + 1


def is_within_second(stamp: int, at: int) -> bool:
    """Whether `at` was given in whole seconds and `stamp` lies within that second."""
    return 0 <= stamp - at < SECOND and not at % SECOND
