"""Dramatiq's RabbitMQ broker, with confirmed publishing and a consumer that outlives faults."""

import logging
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import dramatiq
import pika
from dramatiq.brokers.rabbitmq import RabbitmqBroker
from dramatiq.common import dq_name, q_name
from dramatiq.errors import BrokerConnectionError, ConnectionFailed
from pika.adapters.utils.connection_workflow import AMQPConnectorException
from pika.exceptions import AMQPError, ChannelClosedByBroker

from ..errors import SettingsError
from .base import Delivery, HubBroker, QueueState
from .exchange import Exchange

FAULTS = (AMQPError, AMQPConnectorException, OSError, BrokerConnectionError)

# pika below 2 is pinned for the BlockingConnection that Dramatiq needs, so users can do nothing about this.
warnings.filterwarnings("ignore", message=".*BlockingConnection.*", category=DeprecationWarning)


class RabbitBroker(HubBroker, RabbitmqBroker):
    def __init__(self, url: str, middleware: list[dramatiq.Middleware] | None = None) -> None:
        try:
            super().__init__(url=url, confirm_delivery=True, middleware=middleware)
        except (ValueError, TypeError):
            raise SettingsError("broker_url has an option that pika does not know") from None
        self.address = urlsplit(url).netloc.rpartition("@")[2]
        for parameters in self.parameters if isinstance(self.parameters, list) else [self.parameters]:
            # A server that is short of disk or memory blocks publishers, by default for ever.
            parameters.blocked_connection_timeout = parameters.blocked_connection_timeout or 30
        # pika logs each step of a connection, and a traceback for each fault that we report in a line.
        if logging.getLogger("pika").level == logging.NOTSET:
            logging.getLogger("pika").setLevel(logging.CRITICAL)

    @contextmanager
    def faults(self) -> Iterator[None]:
        """Turn whatever pika raises into the one error that Dramatiq recovers from."""
        try:
            yield
        except FAULTS as error:
            cause = error.message if isinstance(error, BrokerConnectionError) else error
            raise ConnectionFailed(f"RabbitMQ at {self.address} is unavailable: {cause!r}") from None

    def exchange(self, name: str, unrouted: str) -> Exchange:
        from .rabbitmq_exchange import RabbitExchange

        return RabbitExchange(self, name, unrouted)

    def enqueue_envelope(self, message: dramatiq.Message[Any], delay: int | None) -> dramatiq.Message[Any]:
        with self.faults():
            return RabbitmqBroker.enqueue(self, message, delay=delay)

    def consume(self, queue_name: str, prefetch: int = 1, timeout: int = 5000) -> dramatiq.Consumer:
        with self.faults():
            # A consumer starts again when its queue is deleted, so declare it every time.
            self.queues_pending.add(q_name(queue_name))
            self.declare_queue(queue_name, ensure=True)
            del self.connection
            return _Consumer(self, queue_name, prefetch, timeout / 1000)

    def queue_states(self, names: Iterable[str]) -> list[QueueState]:
        states = []
        with self.faults(), pika.BlockingConnection(self.parameters) as connection:
            channel = connection.channel()

            def counts(queue: str) -> tuple[int, int]:
                nonlocal channel
                try:
                    found = channel.queue_declare(queue, passive=True).method
                except ChannelClosedByBroker:
                    channel = connection.channel()
                    return 0, 0
                return found.message_count or 0, found.consumer_count or 0

            for name in names:
                depth, consumers = counts(name)
                delayed = counts(dq_name(name))[0] if name in self.queues else 0
                states.append(QueueState(name, depth + delayed, consumers))
        return states


class _Consumer(dramatiq.Consumer):
    def __init__(self, broker: RabbitBroker, queue: str, prefetch: int, timeout: float) -> None:
        self.broker, self.queue = broker, queue
        self.connection = pika.BlockingConnection(broker.parameters)
        self.channel = self.connection.channel()
        self.channel.basic_qos(prefetch_count=prefetch)
        self.deliveries = self.channel.consume(queue, inactivity_timeout=timeout)

    def __next__(self) -> Delivery | None:
        with self.broker.faults():
            delivered: Any = next(self.deliveries, None)
        if delivered is None:
            raise ConnectionFailed(f"the queue {self.queue} was deleted")
        method, _, body = delivered
        return Delivery(self, method.delivery_tag, self.queue, body, method.redelivered) if method else None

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
