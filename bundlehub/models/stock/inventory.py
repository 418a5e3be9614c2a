"""Applies counts and movements."""

from collections.abc import Container, Sequence
from typing import Any

from .levels import Levels
from .movements import FOLDED, Movement
from .place import PlaceContext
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
    refused |= count_levels(levels, counts)
    touched = {move.sku for move in new} | {count.sku for i, count in counts.items() if i not in refused}
    levels.store({sku: level for sku, level in levels.items() if sku in touched})
    return refused


def count_levels(levels: Levels, counts: dict[int, Count]) -> dict[int, str]:
    """Apply counts to levels whose movements are all recorded. The movements are read once for all counts."""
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
        else:
            level.count(count, movements.get(count.sku))
    return refused
