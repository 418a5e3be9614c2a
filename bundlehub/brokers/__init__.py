"""Our two Dramatiq brokers, embedded and RabbitMQ, each with a topic exchange for the location queues.

Neither connects or writes a file before it is used. Code outside this package never asks which one is in use.
It asks `capabilities(broker)`, which also answers for a broker that the host application has set.
"""

import dramatiq

from ..settings import Settings
from .base import Capabilities, HubBroker, Received
from .exchange import Exchange, QueueState

__all__ = ["QueueState", "build_broker", "build_exchange", "capabilities"]


def build_broker(settings: Settings) -> HubBroker:
    """The broker that the settings name."""
    if settings.broker_url:
        from .rabbitmq.broker import RabbitBroker

        return RabbitBroker(settings.broker_url, queue_type=settings.queue_type)
    from .embedded.broker import EmbeddedBroker

    return EmbeddedBroker(settings.home)


def build_exchange(settings: Settings) -> Exchange:
    """The exchange of the location queues, on the server or in the file that the settings name."""
    if settings.broker_url:
        from .rabbitmq.exchange import RabbitExchange

        return RabbitExchange(settings.broker_url, settings.exchange, settings.queue_type)
    from .embedded.exchange import EmbeddedExchange

    return EmbeddedExchange(settings.home, settings.exchange)


def capabilities(broker: dramatiq.Broker) -> Capabilities:
    """Return what this broker can do. It may be one of ours or the host application's."""
    return broker if isinstance(broker, Capabilities) else Capabilities()


def unreadable_body(message: dramatiq.MessageProxy) -> bytes | None:
    """The bytes of a message that could not be decoded."""
    return message.unreadable if isinstance(message, Received) else None
