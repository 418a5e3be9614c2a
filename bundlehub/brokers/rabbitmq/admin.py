"""Finds out which queues and exchanges exist and who owns them.

Plain AMQP has no queries. So we try an operation, and read the answer from whether RabbitMQ refuses it.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from typing import Any

from pika.exceptions import ChannelClosedByBroker

ACCESS_REFUSED, NOT_FOUND, DIFFERS = 403, 404, 406
# RabbitMQ also answers 406 when a limit is reached, which says nothing about the thing that was declared.
LIMIT_REACHED = -406

SINGLE_ACTIVE = {"x-single-active-consumer": True}
# RabbitMQ 4 drops a message from a quorum queue after 20 deliveries. The value -1 turns that off, but 3.x
# does not know it, so we give a huge limit.
UNLIMITED = {"x-delivery-limit": 2**31 - 1}
# The options of an exchange that only marks something. It is deleted along with its last binding.
MARKER = {"durable": True, "auto_delete": True, "internal": True}


class QueueKind(Enum):
    """What a consumer must know of a queue."""

    CLASSIC = "a classic queue with a single active consumer"
    QUORUM = "a quorum queue with a single active consumer"
    ADOPTED = "a queue that somebody else declared, and that may serve all of its consumers at once"


_SHAPES: tuple[tuple[QueueKind, dict[str, Any]], ...] = (
    (QueueKind.CLASSIC, {"x-queue-type": "classic"}),
    (QueueKind.QUORUM, {"x-queue-type": "quorum"} | UNLIMITED),
    (QueueKind.QUORUM, {"x-queue-type": "quorum"}),
)


class Admin:
    """A channel that is opened again whenever RabbitMQ closes it with a refusal."""

    def __init__(self, connection: Any) -> None:
        self.connection, self.channel = connection, connection.channel()
        self.shapes = list(_SHAPES)

    def refusal(self, action: Callable[[Any], object], *expected: int) -> int | None:
        """Act on the channel, and return the code of a refusal that was expected."""
        try:
            action(self.channel)
        except ChannelClosedByBroker as error:
            with suppress(ChannelClosedByBroker):
                self.connection.process_data_events(0)  # pika raises it once more here.
            self.channel = self.connection.channel()
            if (code := refusal_code(error)) not in expected:
                raise
            return code
        return None

    def has_queue(self, queue: str) -> bool:
        return not self.refusal(lambda channel: channel.queue_declare(queue, passive=True), NOT_FOUND)

    def has_exchange(self, exchange: str) -> bool:
        return not self.refusal(lambda channel: channel.exchange_declare(exchange, passive=True), NOT_FOUND)

    def ensure_queue(self, queue: str, *choices: Mapping[str, Any]) -> None:
        """Create the queue if it is missing, with the first set of arguments that RabbitMQ accepts."""
        if self.has_queue(queue):
            return
        for arguments in choices:
            if not self._declare(queue, arguments, DIFFERS):
                return
        # This raises, unless another process has just created it.
        self.channel.queue_declare(queue, passive=True)

    def kind_of(self, queue: str) -> QueueKind:
        self.channel.queue_declare(queue, passive=True)
        for shape in self.shapes:
            kind, arguments = shape
            if not self._declare(queue, SINGLE_ACTIVE | arguments, DIFFERS, ACCESS_REFUSED):
                # The next queue is probably like this one, and RabbitMQ logs each wrong guess.
                self.shapes.sort(key=lambda each: each is not shape)
                return kind
        return QueueKind.ADOPTED

    # A queue's label is the exchange QUEUE.owner, whose alternate exchange names an owner. Only the first
    # declaration can set that argument, and RabbitMQ deletes a bound label when the queue is deleted.
    # Brokers limit exchanges, so only two queues of an installation keep a label. `Owners` has the others.

    def is_labelled_by_another(self, queue: str, owner: str) -> bool:
        return self.has_label(queue) and self.declare_label(queue, owner) == DIFFERS

    def has_label(self, queue: str) -> bool:
        return self.has_exchange(_label(queue))

    def label(self, queue: str, owner: str, *expected: int) -> bool:
        """Return False if the queue has another's label. An account that may not label it gets True."""
        if code := self.declare_label(queue, owner, *expected):
            return code != DIFFERS
        if self.refusal(lambda channel: channel.queue_bind(queue, _label(queue)), NOT_FOUND, ACCESS_REFUSED):
            self.remove_label(queue)  # A label that was never bound would never be deleted.
        return True

    def remove_label(self, queue: str) -> None:
        self.refusal(lambda channel: channel.exchange_delete(_label(queue)), ACCESS_REFUSED)

    def declare_label(self, queue: str, owner: str, *expected: int) -> int | None:
        label = _label(queue)
        arguments = {"alternate-exchange": f"{label[:120]}={owner}"[-255:]}
        return self.refusal(
            lambda channel: channel.exchange_declare(label, "fanout", arguments=arguments, **MARKER),
            *(DIFFERS, ACCESS_REFUSED, *expected),
        )

    def _declare(self, queue: str, arguments: Mapping[str, Any], *expected: int) -> int | None:
        return self.refusal(
            lambda channel: channel.queue_declare(queue, durable=True, arguments=dict(arguments)), *expected
        )


def refusal_code(error: ChannelClosedByBroker) -> int:
    is_limit = error.reply_code == DIFFERS and re.search(r" limit .* reached", error.reply_text)
    return LIMIT_REACHED if is_limit else int(error.reply_code)


def type_arguments(queue_type: str | None) -> dict[str, Any]:
    if queue_type is None:
        return {}
    return {"x-queue-type": queue_type} | (UNLIMITED if queue_type == "quorum" else {})


def delivery_count(properties: Any) -> int:
    """How often a quorum queue has had this message back."""
    count = (properties.headers or {}).get("x-delivery-count")
    return count if isinstance(count, int) else 0


def _label(queue: str) -> str:
    return f"{queue[-249:]}.owner"
