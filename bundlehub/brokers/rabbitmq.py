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
from .base import HubBroker, Received
from .exchange import QueueState

FAULTS = (AMQPError, AMQPConnectorException, OSError, BrokerConnectionError)

# pika below 2 is pinned for the BlockingConnection that Dramatiq needs, so users can do nothing about this.
warnings.filterwarnings("ignore", message=".*BlockingConnection.*", category=DeprecationWarning)


class Server:
    """A RabbitMQ, by its URL. Several nodes' URLs may be given with semicolons between them."""

    def __init__(self, url: str) -> None:
        self.address = urlsplit(url).netloc.rpartition("@")[2]
        try:
            self.parameters = [pika.URLParameters(each) for each in url.split(";")]
        except (ValueError, TypeError):
            raise SettingsError("broker_url has an option that pika does not know") from None
        for parameters in self.parameters:
            # A server that is short of disk or memory blocks publishers, by default for ever.
            parameters.blocked_connection_timeout = parameters.blocked_connection_timeout or 30

    def connect(self) -> Any:
        return pika.BlockingConnection(self.parameters)

    @contextmanager
    def faults(self) -> Iterator[None]:
        """Turn whatever pika raises into the one error that Dramatiq recovers from."""
        try:
            yield
        except FAULTS as error:
            cause = error.message if isinstance(error, BrokerConnectionError) else error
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
    def __init__(self, url: str, middleware: list[dramatiq.Middleware] | None = None) -> None:
        self.server = Server(url)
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
        with self.server.faults():
            try:
                # A consumer starts again when its queue is deleted, and counting declares it afresh.
                self.get_queue_message_counts(q_name(queue_name))
            finally:
                del self.connection
            return _Consumer(self.server, queue_name, prefetch, timeout / 1000)

    def queue_states(self, names: Iterable[str]) -> list[QueueState]:
        """A message that is delayed counts as waiting."""
        states = self.server.queue_states(each for name in names for each in (name, dq_name(name)))
        pairs = zip(states[::2], states[1::2], strict=True)
        return [QueueState(ready.queue, ready.depth + late.depth, ready.consumers) for ready, late in pairs]


class _Consumer(dramatiq.Consumer):
    def __init__(self, server: Server, queue: str, prefetch: int, timeout: float) -> None:
        self.server, self.queue = server, queue
        self.connection = server.connect()
        self.channel = self.connection.channel()
        self.channel.basic_qos(prefetch_count=prefetch)
        self.deliveries = self.channel.consume(queue, inactivity_timeout=timeout)

    def __next__(self) -> Received | None:
        with self.server.faults():
            delivered: Any = next(self.deliveries, None)
        if delivered is None:
            raise ConnectionFailed(f"the queue {self.queue} was deleted")
        method, _, body = delivered
        return Received(self, method.delivery_tag, self.queue, body, method.redelivered) if method else None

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
