"""Our two Dramatiq brokers. Neither connects, nor writes a file, before it is used."""

from ..settings import Settings
from .base import HubBroker, QueueState

__all__ = ["HubBroker", "QueueState", "build_broker"]


def build_broker(settings: Settings) -> HubBroker:
    """The broker that the settings name."""
    if settings.broker_url:
        from .rabbitmq import RabbitBroker

        return RabbitBroker(settings.broker_url)
    from .embedded import EmbeddedBroker

    return EmbeddedBroker(settings.home)
