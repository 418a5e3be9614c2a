"""Applies counts and movements."""

from collections.abc import Container, Sequence
from typing import Any

from ...clock import SECOND, stamp_now, to_moment
from .level_arithmetic import Level
from .levels import Levels
from .movements import FOLDED, Movement
from .place import PlaceContext
from .undated import CLOCK_TOLERANCE, TIMESTAMP_SLACK
from .updates import Count, Move


def apply_stock(
    context: PlaceContext, updates: Sequence[Any], overdue: Container[int] = ()
) -> dict[int, str]:
    """Apply the updates, and return the reason for each refused index.

    `overdue` has the indexes of retried updates so old that they may repeat a movement that was since folded.
    """
    levels = Levels(context, {update.sku: None for update in updates})
    moves: dict[int, Move] = {}
    counts: dict[int, Count] = {}
    doubtful = set()
    for i, update in enumerate(updates):
        level = levels[update.sku]
        level.order(update)
        if type(update) is Count:
            counts[i] = update
            continue
        moves[i] = update
        if level.is_compacted_at(update.stamp) or (i in overdue and update.stamp > level.counted_at):
            doubtful.add(i)
    new, refused = Movement.record(context.place, moves, doubtful) if moves else ([], {})
    for move in new:
        levels[move.sku].move(move)
    refused |= count_levels(levels, counts, stamp_now())
    touched = {move.sku for move in new} | {count.sku for i, count in counts.items() if i not in refused}
    levels.store({sku: level for sku, level in levels.items() if sku in touched})
    return refused


def count_levels(levels: Levels, counts: dict[int, Count], now: int | None = None) -> dict[int, str]:
    """Apply counts to levels whose movements are all recorded. The movements are read once for all counts.

    With `now`, a count of this moment is refused if one from a fast clock would hide it.
    """
    spans: dict[str, tuple[int, int]] = {}
    for count in counts.values():
        if (level := levels[count.sku]).splits_movements(count):
            span = (level.counted_at, count.stamp)
            spans[count.sku] = max(spans.get(count.sku, span), span)
    movements = Movement.between(levels.context.place, spans)
    refused = {}
    for i, count in counts.items():
        level = levels[count.sku]
        if level.counted_at < count.stamp < level.folded_until:
            refused[i] = f"the count {FOLDED}, so it cannot be placed among them; send a new count"
        elif now and count.stamp < level.counted_at and _is_hidden_by_a_fast_clock(count, level, now):
            at = to_moment(level.counted_at).isoformat()
            refused[i] = (
                f"the latest count of {count.sku!r} is stamped {at}, ahead of our clock, so it would hide"
                " this one; correct its sender's clock, and count again after that time"
            )
        else:
            level.count(count, movements.get(count.sku))
    return refused


def _is_hidden_by_a_fast_clock(count: Count, level: Level, now: int) -> bool:
    """A stamp beyond the tolerance is no clock's fault, but that of a closing count for today."""
    is_ahead = now + TIMESTAMP_SLACK < level.counted_at <= now + CLOCK_TOLERANCE
    return (
        is_ahead and -60 * SECOND < count.stamp - now <= TIMESTAMP_SLACK and count.quantity != level.counted
    )
