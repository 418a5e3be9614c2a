"""What the middleware that guards messages has in common."""

import threading
from collections.abc import Callable
from typing import Any

import dramatiq
from dramatiq.common import compute_backoff
from dramatiq.errors import BrokerConnectionError
from dramatiq.middleware import MiddlewareError

from ...brokers import HubBroker
from ...errors import DatabaseUnavailable
from ...redaction import explain
from ...settings import get_settings
from ..base import HubActor, log


class Guard(dramatiq.Middleware):
    def __init__(self) -> None:
        self.stopping = threading.Event()

    def before_worker_boot(self, broker: dramatiq.Broker, worker: dramatiq.Worker) -> None:
        self.stopping.clear()

    def before_worker_shutdown(self, broker: dramatiq.Broker, worker: dramatiq.Worker) -> None:
        self.stopping.set()

    def guards(self, broker: dramatiq.Broker, message: Any) -> bool:
        """On a host's broker, the host's own messages are left alone."""
        return (
            isinstance(broker, HubBroker)
            or isinstance(broker.actors.get(message.actor_name), HubActor)
            or message.queue_name.startswith(f"{get_settings().namespace}.")
        )

    def insist(self, message: Any, action: Callable[[], object]) -> None:
        """Repeat the action through an outage. At shutdown, leave the message unacknowledged instead."""
        tries = 0
        while True:
            try:
                action()
                return
            except (BrokerConnectionError, DatabaseUnavailable) as error:
                tries, delay = compute_backoff(tries, factor=100, max_backoff=10_000)
                log.warning("%s: holding a message: %s", message.queue_name, explain(error))
                if self.stopping.wait(delay / 1000):
                    raise MiddlewareError("the message stays in its queue, for the next worker") from None
            except Exception as error:
                # Dramatiq would log any other error and then drop the message.
                raise MiddlewareError(f"the message stays in its queue: {explain(error)}") from None
