"""Our two Dramatiq brokers and their exchanges. None connects, or writes a file, before it is used.

A host may have set a broker of its own, so the functions here take any.
"""

from collections.abc import Iterable

import dramatiq

from ..settings import Settings
from .base import HubBroker, Received
from .exchange import Exchange, QueueState

__all__ = ["QueueState", "build_broker", "build_exchange"]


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


def queue_states(broker: dramatiq.Broker, names: Iterable[str]) -> list[QueueState]:
    """Nothing for a host's broker, since Dramatiq's interface has no way to ask."""
    return broker.queue_states(names) if isinstance(broker, HubBroker) else []


def on_our_server(broker: dramatiq.Broker) -> HubBroker | None:
    """The broker, if it is our own on RabbitMQ."""
    return broker if isinstance(broker, HubBroker) and not broker.embedded else None


def is_embedded(broker: dramatiq.Broker) -> bool:
    """On the embedded broker, a command does its own work when no worker is running."""
    return isinstance(broker, HubBroker) and broker.embedded


def drops_rejected(broker: dramatiq.Broker) -> bool:
    """Ours keep no dead letters, which expire. What they reject must be stored among the failures."""
    return isinstance(broker, HubBroker)


def unreadable_body(message: dramatiq.MessageProxy) -> bytes | None:
    """The bytes of a message that could not be decoded."""
    return message.unreadable if isinstance(message, Received) else None
