"""Dramatiq's RabbitMQ broker, with confirmed publishing and a consumer that outlives faults."""

import logging
import threading
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import dramatiq
import pika
from dramatiq.brokers.rabbitmq import DEAD_MESSAGE_TTL, RabbitmqBroker
from dramatiq.common import dq_name, q_name, xq_name
from dramatiq.errors import BrokerConnectionError, ConnectionFailed
from pika.adapters.utils.connection_workflow import AMQPConnectorException
from pika.exceptions import AMQPError, ChannelClosedByBroker

from ...errors import SettingsError
from ..base import HubBroker, Received
from ..exchange import QueueState, Refused
from .admin import ACCESS_REFUSED, DIFFERS, Admin, delivery_count, type_arguments
from .connection import keep_to_this_process

FAULTS = (AMQPError, AMQPConnectorException, OSError, BrokerConnectionError)
# A message that was returned this often is published afresh. The number is well below the 20 returns at which
# a quorum queue drops it, and above the five crashes after which we set it aside.
MOST_RETURNS = 10
CHECK_SECONDS = 10

# Dramatiq needs pika's deprecated BlockingConnection, so we pin pika below 2. Users cannot act on this
# warning.
warnings.filterwarnings("ignore", message=".*BlockingConnection.*", category=DeprecationWarning)


class RabbitServer:
    """A RabbitMQ, by its URL. Several nodes' URLs may be given with semicolons between them."""

    def __init__(self, url: str) -> None:
        try:
            self.parameters = [pika.URLParameters(each) for each in url.split(";")]
        except (ValueError, TypeError):
            raise SettingsError("broker_url has an option that pika does not know") from None
        self.address = " or ".join(f"{node.host}:{node.port}" for node in self.parameters)
        for parameters in self.parameters:
            # A server that is short of disk or memory blocks publishers, by default for ever.
            parameters.blocked_connection_timeout = parameters.blocked_connection_timeout or 30

    def connect(self) -> Any:
        connection = pika.BlockingConnection(self.parameters)
        keep_to_this_process(connection)
        return connection

    @contextmanager
    def faults(self) -> Iterator[None]:
        """Turn whatever pika raises into the one error that Dramatiq recovers from."""
        try:
            yield
        except Refused:
            raise
        except FAULTS as error:
            cause = error.message if isinstance(error, BrokerConnectionError) else error
            if isinstance(cause, ChannelClosedByBroker) and cause.reply_code in (ACCESS_REFUSED, DIFFERS):
                raise Refused(cause.reply_text) from None
            raise ConnectionFailed(f"RabbitMQ at {self.address} is unavailable: {cause!r}") from None

    def queue_states(self, names: Iterable[str]) -> list[QueueState]:
        states = []
        with self.faults(), self.connect() as connection:
            channel = connection.channel()
            for name in names:
                try:
                    found = channel.queue_declare(name, passive=True).method
                    states.append(QueueState(name, found.message_count or 0, found.consumer_count or 0))
                except ChannelClosedByBroker:
                    states.append(QueueState(name, 0, 0))
                    channel = connection.channel()
        return states


class RabbitBroker(RabbitmqBroker, HubBroker):
    is_shared = True

    def __init__(
        self, url: str, middleware: list[dramatiq.Middleware] | None = None, queue_type: str | None = None
    ) -> None:
        self.server, self.queue_type = RabbitServer(url), queue_type
        # The queues that were declared on each connection. Dramatiq replaces a connection after any error,
        # such as a message that reached no queue, and the queues are then declared again.
        self.ensured: WeakKeyDictionary[Any, set[str]] = WeakKeyDictionary()
        super().__init__(url=url, confirm_delivery=True, middleware=middleware)
        self.parameters = self.server.parameters
        # pika logs each step of a connection, and a traceback for each fault that we report in a line.
        if logging.getLogger("pika").level == logging.NOTSET:
            logging.getLogger("pika").setLevel(logging.CRITICAL)

    enqueue = HubBroker.enqueue

    def enqueue_envelope(self, message: dramatiq.Message[Any], delay: int | None) -> dramatiq.Message[Any]:
        with self.server.faults():
            return super().enqueue(message, delay=delay)

    def consume(self, queue_name: str, prefetch: int = 1, timeout: int = 5000) -> dramatiq.Consumer:
        self.declare_now(queue_name)  # If the queue was deleted, the restarted consumer needs it again.
        if self.held_back and queue_name.startswith(self.held_back):
            return _HeldBack(self, timeout / 1000)
        with self.server.faults():
            return _Consumer(self.server, queue_name, prefetch, timeout / 1000)

    def declare_queue(self, queue_name: str, *, ensure: bool = False) -> None:
        super().declare_queue(queue_name)
        if ensure and queue_name not in self.ensured.setdefault(self.connection, set()):
            self._ensure(self.connection, q_name(queue_name))
            self.ensured[self.connection].add(queue_name)

    def declare_now(self, name: str) -> None:
        with self.server.faults(), self.server.connect() as connection:
            self._ensure(connection, q_name(name))

    def get_queue_message_counts(self, queue_name: str) -> tuple[int, int, int]:
        ready, late, dead = self.server.queue_states([queue_name, dq_name(queue_name), xq_name(queue_name)])
        return ready.depth, late.depth, dead.depth

    def _ensure(self, connection: Any, name: str) -> None:
        """Declare Dramatiq's three queues: ready, delayed and dead.

        Unless `queue_type` is set, they get the same arguments as Dramatiq's own broker gives them, so that
        it can declare them too.
        """
        admin, typed = Admin(connection), type_arguments(self.queue_type)
        dead_letters = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": xq_name(name)}
        admin.ensure_queue(name, typed | dead_letters)
        admin.ensure_queue(dq_name(name), typed | dead_letters)
        admin.ensure_queue(xq_name(name), typed | {"x-message-ttl": DEAD_MESSAGE_TTL})
        admin.channel.close()

    def queue_states(self, names: Iterable[str]) -> list[QueueState]:
        """A message that is delayed counts as waiting."""
        states = self.server.queue_states(each for name in names for each in (name, dq_name(name)))
        pairs = zip(states[::2], states[1::2], strict=True)
        return [QueueState(ready.queue, ready.depth + late.depth, ready.consumers) for ready, late in pairs]


class _HeldBack(dramatiq.Consumer):
    """Delivers nothing while its queue is held back. It then ends, and Dramatiq asks for a new consumer."""

    def __init__(self, broker: RabbitBroker, timeout: float) -> None:
        self.broker, self.timeout = broker, timeout

    def __next__(self) -> None:
        if not self.broker.held_back:
            raise StopIteration
        time.sleep(self.timeout)


class _Consumer(dramatiq.Consumer):
    def __init__(self, server: RabbitServer, queue: str, prefetch: int, timeout: float) -> None:
        self.server, self.queue = server, queue
        self.connection = server.connect()
        self.channel = self.connection.channel()
        self.channel.confirm_delivery()
        self.channel.basic_qos(prefetch_count=prefetch)
        self.deliveries = self.channel.consume(queue, inactivity_timeout=timeout)
        self.check_at = time.monotonic() + CHECK_SECONDS

    def __next__(self) -> Received | None:
        with self.server.faults():
            delivered: Any = next(self.deliveries, None)
        if delivered is None:
            raise ConnectionFailed(f"RabbitMQ cancelled the consumer of {self.queue}")
        method, properties, body = delivered
        if method is None:
            self._check()
            return None
        if method.redelivered and delivery_count(properties) >= MOST_RETURNS:
            with self.server.faults():  # A copy starts with a delivery count of zero.
                self.channel.basic_publish("", self.queue, body, pika.BasicProperties(delivery_mode=2), True)
                self.channel.basic_ack(method.delivery_tag)
            return None
        return Received(self, method.delivery_tag, self.queue, body, method.redelivered)

    def _check(self) -> None:
        """Notice a lost consumer, since a quorum queue deleted during an election may send no cancel."""
        if time.monotonic() >= self.check_at:
            self.check_at = time.monotonic() + CHECK_SECONDS
            with self.server.faults():
                found = self.channel.queue_declare(self.queue, passive=True)
            if not found.method.consumer_count:
                raise ConnectionFailed(f"the queue {self.queue} has forgotten its consumer")

    def ack(self, message: Any) -> None:
        # If the delivering channel is gone, RabbitMQ has already put the message back.
        owner = message.consumer
        with suppress(*FAULTS):
            owner.connection.add_callback_threadsafe(partial(owner.channel.basic_ack, message.tag))

    nack = ack

    def close(self) -> None:
        with suppress(*FAULTS):
            # Callbacks run in order, so this one comes after the acknowledgements that are waiting.
            sent = threading.Event()
            self.connection.add_callback_threadsafe(sent.set)
            while not sent.is_set():
                self.connection.process_data_events(0.01)
        with suppress(*FAULTS):
            self.connection.close()
