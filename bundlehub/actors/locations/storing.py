"""Applies a batch of messages of a built-in type in one transaction."""

from collections.abc import Callable, Sequence
from hashlib import blake2b
from typing import Any

from ...brokers.exchange import Letter
from ...errors import BadInput, Lasting
from ...models.arrivals import QueueLog, Receipt
from ...models.database import transaction
from ...models.failures import Failure
from ...models.sql import lock_place
from ...models.stock import Price, Product, Stock
from ...models.stock.lone import can_apply_alone
from ...redaction import explain
from ...stock.bodies import Move, Update
from ...stock.layout import Queue
from ..base import log
from .hooks import Hooks
from .journal import Journal, Overtaken, digest
from .topology import reader

#: Takes the arrival stamps of the letters in hand, as the first thing in a transaction.
Stamper = Callable[[], list[int]]

_MODELS: dict[str, Any] = {"inventory": Stock, "pricing": Price, "catalog": Product}


def store(queue: Queue, letters: Sequence[Letter], take_stamps: Stamper) -> None:
    """What cannot be applied is set aside in the same transaction."""
    hooks, read = Hooks(queue, letters), reader().update
    held = hooks.start()
    refused = {i: reason for i, reason in held.items() if reason}
    try:
        updates: dict[int, Update] = {}
        for i, letter in enumerate(letters):
            try:
                if i not in held:
                    updates[i] = read(queue.type, letter.body, letter.message_id)
            except Lasting as error:
                refused[i] = explain(error)
        with transaction():
            stamps = take_stamps()
            _stamp(queue, updates, letters, stamps)
            if updates:
                indexes = list(updates)
                reasons = _MODELS[queue.type].apply(queue.place, list(updates.values()))
                refused |= {indexes[i]: reason for i, reason in reasons.items()}
            for i in sorted(refused):
                set_aside(queue.queue, letters[i], stamps[i], refused[i])
    except Exception as error:
        fault = None if isinstance(error, Overtaken) else error
        hooks.finish(lambda i: fault)
        raise
    hooks.finish(lambda i: BadInput(refused[i]) if i in refused else None)
    hooks.settle(refused)


def store_alone(queue: Queue, letter: Letter, journal: Journal, lock: int) -> bool:
    """A short cut for an update at low load, where no middleware listens. False leaves it to `store`."""
    if not can_apply_alone(queue.type) or Hooks(queue, [letter]).messages:
        return False
    try:
        update = reader().update(queue.type, letter.body, letter.message_id)
    except Exception:  # `store` sets it aside.
        return False
    return journal.apply_alone(letter, queue.place, update, _receipt(queue, letter, update), lock)


def store_now(queue: Queue, body: bytes, message_id: str) -> None:
    """Apply one body without its queue. A refusal is raised."""
    update = reader().update(queue.type, body, message_id)
    with transaction():
        arrival = QueueLog.stamp_one(queue.queue)
        lock_place(queue.type, queue.place)
        if update.at is None:
            update.stamp = arrival
        for reason in _MODELS[queue.type].apply(queue.place, [update]).values():
            raise BadInput(reason)


def set_aside(queue: str, letter: Letter, stamp: int, reason: str) -> None:
    Failure.record(
        key=f"{queue} {digest(letter).hex()} {'' if letter.message_id else stamp}",
        kind="location",
        queue=queue,
        reason=reason,
        body=letter.body,
        details={"routing_key": letter.routing_key, "message_id": letter.message_id, "stamp": stamp},
    )
    log.error("%s: set aside: %s", queue, reason)


def _stamp(queue: Queue, updates: dict[int, Update], letters: Sequence[Letter], stamps: list[int]) -> None:
    """An update without `at` takes its arrival: the first one, if its message_id shows it to be a repeat."""
    keys: dict[int, str] = {}
    arrivals: dict[str, int] = {}
    for i, update in updates.items():
        if update.at is None:
            update.stamp = stamps[i]
            if key := _receipt(queue, letters[i], update):
                keys[i] = key
                arrivals.setdefault(key, stamps[i])
    if keys:
        arrivals = Receipt.first_stamps(arrivals)
        for i, key in keys.items():
            updates[i].stamp = arrivals[key]


def _receipt(queue: Queue, letter: Letter, update: Update) -> str | None:
    """The key of its `Receipt`, if it needs one."""
    if update.at is None and letter.message_id and type(update) is not Move:
        return blake2b(queue.queue.encode() + digest(letter), digest_size=16).hexdigest()
    return None
