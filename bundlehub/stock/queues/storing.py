"""Reads deliveries and applies them to stock, prices and catalog entries."""

import time
from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b

from msgspec.structs import replace

from ...brokers.exchange import Delivery
from ...chunks import chunks_by_size
from ...clock import SECOND, stamp_now
from ...errors import BadInput, Lasting
from ...models.database import transaction
from ...models.queues.arrivals import QueueLog
from ...models.sql import lock_place
from ...models.stock.decimals import encode
from ...models.stock.feeds import Feed
from ...models.stock.place import PlaceContext
from ...models.stock.shared_copies import inherit
from ...models.stock.snapshots import Part
from ...models.stock.updates import Message, Move
from ...models.stock.value_tables import VALUE_TABLES
from ...models.stock.writing import apply
from ...redaction import explain
from ...runtime.ordered.journal import digest
from ...runtime.ordered.processors import set_aside
from ..layout import Queue
from ..messages.bodies import CHECKED, Unplaced
from .events import watcher
from .headers import REFUSED_BY_ALL
from .intake import Intake
from .topology import Topology

# Updates take twenty times the memory of their JSON, so a batch is read and applied in pieces.
BYTES_AT_A_TIME = 512 * 1024
_YEAR_2001 = 10**9


def store(
    intake: Intake,
    deliveries: Mapping[int, Delivery],
    stamps: Sequence[int],
    committed: int = 0,
    adapted: Mapping[int, list[bytes] | None] | None = None,
) -> dict[int, str]:
    """Apply messages, and return the reason for each refused index. The caller holds the place's lock."""
    queue, refused = intake.queue, {}
    context = PlaceContext(queue.type, queue.place, watcher(queue.type))
    for piece in chunks_by_size(deliveries, lambda i: len(deliveries[i].body), BYTES_AT_A_TIME):
        messages = {}
        for i in piece:
            try:
                message = _read(intake, deliveries[i], stamps[i], adapted[i] if adapted else None)
            except Unplaced as error:
                _set_aside_once(queue, deliveries[i], stamps[i], explain(error))
                continue
            except Lasting as error:
                refused[i] = explain(error)
                continue
            # A redelivered message without `at` is skipped, as it would get a new time. One with `at` can
            # safely be applied twice.
            if not (message.is_undated and stamps[i] <= committed and not message.replayed):
                messages[i] = message
        for i, reasons in apply(context, messages).items():
            if None in reasons:
                refused[i] = reasons[None]
            else:
                _set_rows_aside(intake, deliveries[i], stamps[i], reasons)
    if context.has_applied:
        Feed.note_update(queue.queue)
    return refused


def store_now(intake: Intake, delivery: Delivery, *, force: bool = False) -> None:
    """Apply one message without its queue. A refusal is raised. `force` accepts any snapshot."""
    queue = intake.queue
    # An adapter may be slow, so it runs before any lock is taken.
    adapted = intake.prepare(delivery, delivery.stamp or stamp_now()) if queue.has_adapter else None
    with transaction():
        stamp = QueueLog.stamp_one(queue.queue)
        lock_place(queue.type, queue.place)
        message = _read(intake, delivery, delivery.stamp or stamp, adapted)
        if message.snapshot and force:
            message.snapshot.forced = True
        context = PlaceContext(queue.type, queue.place, watcher(queue.type))
        for reasons in apply(context, {0: message}).values():
            raise BadInput(next(iter(reasons.values())))
        if context.has_applied:
            Feed.note_update(queue.queue)


def inherit_shared(queues: Iterable[Queue], seconds: float) -> None:
    """Copy earlier shared prices and catalog entries to these queues' places, for about `seconds` at most."""
    recipients = [
        (PlaceContext(queue.type, queue.place), binding)
        for queue in queues
        if queue.type in VALUE_TABLES and not queue.builder.handler
        for binding in queue.shared
    ]
    deadline = time.monotonic() + seconds
    for _ in inherit(recipients, watcher) if recipients else ():
        if time.monotonic() > deadline:
            break


def report_stalled_snapshots(topology: Topology, before: int) -> None:
    """Record a failure for each snapshot whose parts have stopped arriving. One part serves as its body."""
    names = {queue.place: name for name, queue in topology.queues.items() if queue.type == "inventory"}
    for part, found in Part.stalled(before):
        name = names.get(part.place, f"inventory.{part.place}")
        reason = (
            f"only {found} of a snapshot's {part.parts} parts have come, so none is applied; send it again"
        )
        set_aside(name, Delivery(name, CHECKED + part.as_body()[1:]), part.stamp, reason)


def _read(intake: Intake, delivery: Delivery, stamp: int, adapted: list[bytes] | None = None) -> Message:
    message = intake.read(delivery, stamp, adapted)
    message.arrival, message.replayed = stamp, delivery.stamp is not None
    # The rows of a file get new message ids with each import, so those say nothing about repeats.
    if delivery.message_id and message.atomic:
        for update in message.updates:
            if update.at is not None and not update.sent_as and type(update) is not Move:
                update.sent_as = delivery.message_id
    if not message.is_undated:
        return message
    headers = delivery.headers or {}
    message.retried = "retried" in headers
    if (sent := headers.get("sent", "")).isdecimal() and len(sent) < 19:
        message.sent = int(sent)
    if (timestamp := delivery.timestamp or 0) >= _YEAR_2001:
        while timestamp >= 10 * _YEAR_2001:  # Several client libraries put milliseconds here.
            timestamp //= 1000
        message.timestamp = timestamp * SECOND if timestamp >= _YEAR_2001 else None
    # Movements need no receipt, because their own ids show a repeat.
    if delivery.message_id and (message.snapshot or any(type(each) is not Move for each in message.updates)):
        message.receipt = blake2b(intake.queue.queue.encode() + digest(delivery), digest_size=16).hexdigest()
        message.reading = (
            blake2b(encode(message.updates), digest_size=8).hexdigest() if message.atomic else ""
        )
    return message


def _set_aside_once(queue: Queue, delivery: Delivery, stamp: int, reason: str) -> None:
    """All queues with this routing key refuse the message. They share one failure, listed under the key."""
    marked = replace(delivery, headers={**(delivery.headers or {}), REFUSED_BY_ALL: queue.type})
    set_aside(delivery.routing_key, marked, stamp, reason, is_shared=True)


def _set_rows_aside(
    intake: Intake, delivery: Delivery, stamp: int, reasons: Mapping[int | None, str]
) -> None:
    """Set refused rows of a file aside one by one. The other rows of their message stay applied."""
    body = intake.topology.reader.json(delivery.body)
    items = body.pop("items", [{}])
    for position, reason in reasons.items():
        row = replace(
            delivery, body=encode(body | items[position]), message_id=f"{delivery.message_id}/{position}"
        )
        set_aside(intake.queue.queue, row, stamp, reason)
