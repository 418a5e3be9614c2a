"""The one way in which messages change stock, prices and catalog entries."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import nullcontext

from ...errors import BadInput
from ..database import engine, transaction
from ..queues.arrivals import Receipt
from ..sql import lock_place
from .changes import Watch
from .inventory import apply_stock
from .movements import Movement
from .place import PlaceContext
from .shared_copies import Shared
from .snapshots import apply_snapshot
from .undated import stamp_message
from .updates import Message, Move, Update
from .value_tables import VALUE_TABLES, apply_values

#: For each message's index, the reason for each refused update's index. The key None means the whole message.
RefusedUpdates = dict[int, dict[int | None, str]]


def apply(context: PlaceContext, messages: Mapping[int, Message]) -> RefusedUpdates:
    """Apply messages in their order, within a transaction that holds the place's lock."""
    refusals: RefusedUpdates = {}
    due = _stamp(context, messages)
    together: dict[int, Message] = {}
    for i, message in due.items():
        if not message.snapshot:
            together[i] = message
            continue
        refusals |= _apply_together(context, together)
        together = {}
        try:
            apply_snapshot(context, message)
        except BadInput as error:
            refusals[i] = {None: str(error)}
    refusals |= _apply_together(context, together)
    applied = {
        each.receipt: stamp
        for each in due.values()
        if each.receipt and each.reading and (stamp := _undated_stamp(each)) != each.arrival
    }
    if applied:
        Receipt.note_applied(applied)
    if refusals:
        _prepare_for_retry(context, messages, refusals)
    shared: dict[str, list[Update]] = defaultdict(list)
    for i, message in due.items() if context.kind in VALUE_TABLES else ():
        if message.shared and i not in refusals:
            shared[message.shared] += message.updates
    for binding, updates in shared.items():
        Shared.record(context.kind, binding, updates)
    return refusals


def rehearse(kind: str, place: str, messages: Iterable[Message], watch: Watch) -> list[str]:
    """Apply messages and roll back, so that `watch` sees what they would change. Return the refusals."""
    reasons: list[str] = []
    with transaction(), engine().savepoint() as savepoint:
        lock_place(kind, place)
        context = PlaceContext(kind, place, watch, is_rehearsal=True)
        for message in messages:
            if message.snapshot:
                message.snapshot.forced = True
            reasons += apply(context, {0: message}).get(0, {}).values()
        savepoint.rollback()
    return reasons


def _stamp(context: PlaceContext, messages: Mapping[int, Message]) -> Mapping[int, Message]:
    """Stamp the updates that have no `at`. Return the messages, without those that are known repeats."""
    undated = [i for i, message in messages.items() if message.is_undated]
    if not undated:
        return messages
    repeats = _find_repeats({i: messages[i] for i in undated if messages[i].receipt})
    last_undated_arrival = context.marks.last_undated_arrival
    for i in undated:
        if i not in repeats:
            last_undated_arrival = stamp_message(messages[i], last_undated_arrival)
    if last_undated_arrival != context.marks.last_undated_arrival:
        context.marks.last_undated_arrival = last_undated_arrival
        context.save_marks()
    return {i: message for i, message in messages.items() if i not in repeats}


def _undated_stamp(message: Message) -> int:
    """The latest stamp that the message's updates without `at` were given."""
    return max([message.stamp, *(update.stamp for update in message.updates if update.at is None)])


def _find_repeats(messages: Mapping[int, Message]) -> set[int]:
    """Return the indexes of those that came before. One that is now read differently corrects its first."""
    given = {each.receipt or "": (each.arrival, each.reading) for each in reversed(list(messages.values()))}
    firsts, repeats = Receipt.firsts(given) if given else {}, set()
    for i, message in messages.items():
        arrival, reading = firsts[key := message.receipt or ""]
        if arrival == message.arrival:
            continue
        if reading in ("", message.reading):
            repeats.add(i)
            continue
        # It takes the time of the first, so that the movements since then still apply.
        message.arrival = Receipt.get_by_id(key).applied_at or arrival
        message.sent = message.timestamp = None
        message.replayed = message.retried = True
        firsts[key] = arrival, message.reading
        Receipt.update(reading=message.reading).where(Receipt.key == key).execute()
    return repeats


def _apply_together(context: PlaceContext, messages: dict[int, Message]) -> RefusedUpdates:
    """If one update of an atomic message is refused, the batch is undone and applied again without it."""
    refusals: RefusedUpdates = {}
    atomic = {i for i, message in messages.items() if message.atomic and len(message.updates) > 1}
    while True:
        updates = [update for message in messages.values() for update in message.updates]
        stamps = [update.stamp for update in updates] if atomic else []
        with engine().savepoint() if atomic else nullcontext() as savepoint:
            found = _apply_each(context, messages, updates)
            if not (spoiled := atomic & found.keys()):
                context.has_applied |= len(updates) > sum(map(len, found.values()))
                return refusals | found
            assert savepoint
            savepoint.rollback()
        for update, stamp in zip(updates, stamps, strict=True):
            update.stamp = stamp
        for i in spoiled:
            position, reason = min(found[i].items())
            refusals[i] = {None: f"item {(position or 0) + 1}: {reason}"}
            del messages[i]


def _apply_each(context: PlaceContext, messages: dict[int, Message], updates: list[Update]) -> RefusedUpdates:
    if not updates:
        return {}

    def owners() -> list[tuple[int, int]]:
        return [(i, n) for i, message in messages.items() for n in range(len(message.updates))]

    if context.kind != "inventory":
        reasons = apply_values(context, updates)
    else:
        old = {i for i, m in messages.items() if m.replayed and m.arrival < context.marks.folded_before}
        overdue = {n for n, (i, _) in enumerate(owners() if old else ()) if i in old}
        reasons = apply_stock(context, updates, overdue)
    refusals: RefusedUpdates = defaultdict(dict)
    for n, (i, position) in enumerate(owners() if reasons else ()):
        if n in reasons:
            is_whole = messages[i].atomic and len(messages[i].updates) == 1
            refusals[i][None if is_whole else position] = reasons[n]
    return dict(refusals)


def _prepare_for_retry(
    context: PlaceContext, messages: Mapping[int, Message], refusals: RefusedUpdates
) -> None:
    refused = [
        update
        for i, reasons in refusals.items()
        for position, update in enumerate(messages[i].updates)
        if None in reasons or position in reasons
    ]
    if moves := [update for update in refused if type(update) is Move]:
        Movement.pin(context.place, moves)
    if receipts := [messages[i].receipt for i in refusals if messages[i].receipt and None in refusals[i]]:
        Receipt.delete().where(Receipt.key.in_(receipts)).execute()
