"""With `events: true`, publishes every event on the exchange for programs in other languages."""

from contextlib import suppress

import dramatiq
from dramatiq.errors import BrokerConnectionError

from ..brokers import build_exchange
from ..models.queues.events import DECLARED
from ..runtime.app import app
from ..runtime.events.dispatcher import Dispatcher
from ..runtime.events.event import NAMES
from ..runtime.events.outboxes import ExchangeOutbox
from ..runtime.events.subscribers import EVENTS, is_served_by
from ..stock.queues.topology import topology_of

SUBSCRIBER = "events-exchange"


def declare_exchange() -> None:
    """Declare the exchange at start-up, so that others can bind to it before the first event.

    If the broker is down now, the first event declares it.
    """
    with suppress(BrokerConnectionError):
        topology_of(app.settings).exchange.broadcast([])


def dispatcher(worker: dramatiq.Worker) -> Dispatcher:
    outbox = ExchangeOutbox(SUBSCRIBER, topology_of(app.settings).exchange)
    return Dispatcher([outbox] if is_served_by(worker, EVENTS.queue(app.settings)) else [])


if app.settings.events and build_exchange(app.settings).is_shared:
    DECLARED[SUBSCRIBER] = frozenset(NAMES)
    app.boot_checks.append(declare_exchange)
    app.companions.append(dispatcher)
