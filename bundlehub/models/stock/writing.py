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
from .place import Ledger
from .prices_and_products import LISTINGS, apply_listings
from .shared_copies import Shared
from .snapshots import apply_snapshot
from .undated import stamp_message
from .updates import Message, Move, Update

#: By the index of a message: the reason for each refused index of its updates, or under None for them all.
Refusals = dict[int, dict[int | None, str]]


def apply(ledger: Ledger, messages: Mapping[int, Message]) -> Refusals:
    """Apply messages in their order, within a transaction that holds the place's lock."""
    refusals: Refusals = {}
    due = _stamp(ledger, messages)
    together: dict[int, Message] = {}
    for i, message in due.items():
        if not message.snapshot:
            together[i] = message
            continue
        refusals |= _apply_together(ledger, together)
        together = {}
        try:
            apply_snapshot(ledger, message)
        except BadInput as error:
            refusals[i] = {None: str(error)}
    refusals |= _apply_together(ledger, together)
    if refusals:
        _prepare_for_retry(ledger, messages, refusals)
    shared: dict[str, list[Update]] = defaultdict(list)
    for i, message in due.items() if ledger.kind in LISTINGS else ():
        if message.shared and i not in refusals:
            shared[message.shared] += message.updates
    for binding, updates in shared.items():
        Shared.record(ledger.kind, binding, updates)
    return refusals


def rehearse(kind: str, place: str, messages: Iterable[Message], watch: Watch) -> list[str]:
    """Apply messages and undo that, so that `watch` sees what they would change. Returns the refusals."""
    reasons: list[str] = []
    with transaction(), engine().savepoint() as savepoint:
        lock_place(kind, place)
        ledger = Ledger(kind, place, watch)
        for message in messages:
            if message.snapshot:
                message.snapshot.forced = True
            reasons += apply(ledger, {0: message}).get(0, {}).values()
        savepoint.rollback()
    return reasons


def _stamp(ledger: Ledger, messages: Mapping[int, Message]) -> Mapping[int, Message]:
    """Give what has no `at` a time. Returns the messages that are no known repeats."""
    undated = [i for i, message in messages.items() if message.is_undated]
    if not undated:
        return messages
    receipts = {i: receipt for i in undated if (receipt := messages[i].receipt)}
    arrivals = {key: messages[i].arrival for i, key in reversed(receipts.items())}
    firsts = Receipt.first_stamps(arrivals) if arrivals else {}
    repeats = {i for i, key in receipts.items() if firsts[key] != messages[i].arrival}
    floor = ledger.marks.floor
    for i in undated:
        if i not in repeats:
            floor = stamp_message(messages[i], floor)
    if floor != ledger.marks.floor:
        ledger.marks.floor = floor
        ledger.save_marks()
    return {i: message for i, message in messages.items() if i not in repeats}


def _apply_together(ledger: Ledger, messages: dict[int, Message]) -> Refusals:
    """If one update of an atomic message is refused, the batch is undone and applied again without it."""
    refusals: Refusals = {}
    atomic = {i for i, message in messages.items() if message.atomic and len(message.updates) > 1}
    while True:
        updates = [update for message in messages.values() for update in message.updates]
        stamps = [update.stamp for update in updates] if atomic else []
        with engine().savepoint() if atomic else nullcontext() as savepoint:
            found = _apply_each(ledger, messages, updates)
            if not (spoiled := atomic & found.keys()):
                return refusals | found
            assert savepoint
            savepoint.rollback()
        for update, stamp in zip(updates, stamps, strict=True):
            update.stamp = stamp
        for i in spoiled:
            position, reason = min(found[i].items())
            refusals[i] = {None: f"item {(position or 0) + 1}: {reason}"}
            del messages[i]


def _apply_each(ledger: Ledger, messages: dict[int, Message], updates: list[Update]) -> Refusals:
    if not updates:
        return {}

    def owners() -> list[tuple[int, int]]:
        return [(i, n) for i, message in messages.items() for n in range(len(message.updates))]

    if ledger.kind != "inventory":
        reasons = apply_listings(ledger, updates)
    else:
        old = {i for i, m in messages.items() if m.replayed and m.arrival < ledger.marks.folded_before}
        overdue = {n for n, (i, _) in enumerate(owners() if old else ()) if i in old}
        reasons = apply_stock(ledger, updates, overdue)
    refusals: Refusals = defaultdict(dict)
    for n, (i, position) in enumerate(owners() if reasons else ()):
        if n in reasons:
            is_whole = messages[i].atomic and len(messages[i].updates) == 1
            refusals[i][None if is_whole else position] = reasons[n]
    return dict(refusals)


def _prepare_for_retry(ledger: Ledger, messages: Mapping[int, Message], refusals: Refusals) -> None:
    refused = [
        update
        for i, reasons in refusals.items()
        for position, update in enumerate(messages[i].updates)
        if None in reasons or position in reasons
    ]
    if moves := [update for update in refused if type(update) is Move]:
        Movement.pin(ledger.place, moves)
    if receipts := [messages[i].receipt for i in refusals if messages[i].receipt and None in refusals[i]]:
        Receipt.delete().where(Receipt.key.in_(receipts)).execute()
