"""Places updates that have no `at` in time, so that the result does not depend on how long they waited."""

from ...clock import DAY, NEVER, SECOND
from .updates import Message, Update

# AMQP's timestamp has whole seconds, and two senders' clocks never quite agree.
TIMESTAMP_SLACK = 2 * SECOND
# A closing count is stamped at the end of its day, so a known stamp can be about a day ahead.
FURTHEST_AHEAD = 2 * DAY


def stamp_message(message: Message, floor: int) -> int:
    """Give a message the time at which it was sent, or else its arrival. Returns the new `floor`.

    `floor` is the last arrival that stood in for an unknown time. What follows that message in the queue
    was sent after it, whatever its own time says.
    """
    known = message.sent or message.timestamp
    stamp = min(known or message.arrival, message.arrival)
    if floor < message.arrival:
        stamp = max(stamp, floor + 1)
    only_timestamp = message.timestamp and not message.sent
    reach = stamp + TIMESTAMP_SLACK if only_timestamp else message.arrival + FURTHEST_AHEAD
    if message.replayed:
        reach = NEVER if message.retried else min(reach, message.arrival - 1)
    message.stamp, message.reach = stamp, reach
    if not message.snapshot:
        stamps: dict[str, int] = {}
        for update in message.updates:
            if update.at is None:
                update.stamp = stamps[update.sku] = stamps.get(update.sku, stamp - 1) + 1
                update.reach = reach
    return floor if known else max(floor, stamp)


def follow(update: Update, latest: int) -> None:
    """Keep the queue's order: an update comes after the latest of its SKU, if that is within its reach."""
    if update.stamp <= latest <= update.reach:
        update.stamp = latest + 1


def is_within_second(stamp: int, at: int) -> bool:
    """Whether `at` was given in whole seconds, and so could mean this stamp."""
    return 0 <= stamp - at < SECOND and not at % SECOND
