"""One Dramatiq actor for each generated queue."""

from typing import Any

import dramatiq

from ...brokers import HubBroker
from ...brokers.base import RoutedActor
from ...clock import now
from ...errors import BadInput, SettingsError
from ...stock.bodies import to_body
from ...stock.layout import Queue
from ..wiring import broker
from .handlers import Origin, load_handler
from .publishing import publish
from .storing import store_now
from .topology import layout, reader


class LocationActor(RoutedActor):
    """`actor.send(body)` publishes to the actor's queue; `actor(body)` does the work here and now."""

    def __init__(self, queue: Queue) -> None:
        names: dict[str, Any] = {"actor_name": queue.actor, "queue_name": queue.queue}
        super().__init__(self._work, broker=broker, priority=0, options={}, **names)
        self.follow(queue)

    def follow(self, queue: Queue) -> None:
        self.queue, self.queue_name = queue, queue.queue
        self.options["time_limit"] = queue.builder.time_limit * 1000

    def publish(self, message: dramatiq.Message[Any], delay: int | None) -> None:
        if len(message.args) != 1 or message.kwargs:
            raise TypeError(f"{self.actor_name} takes one argument: the body")
        if delay or message.options:
            raise BadInput(f"{self.actor_name} takes plain bodies in order, so no delay, pipeline or option")
        publish(self.queue_name, message.args[0], message_id=message.message_id)

    def _work(self, body: Any) -> Any:
        queue, message_id = self.queue, self.message().message_id
        data = to_body(body)
        if not queue.builder.handler:
            return store_now(queue, data, message_id)
        return load_handler(queue)(reader().json(data), Origin.of(queue, queue.queue, message_id, now()))


def register_actors(queues: dict[str, Queue]) -> None:
    """An actor whose location has gone stays registered, as its queue stays on the broker."""
    if not isinstance(broker, HubBroker):
        return
    for queue in queues.values():
        if not isinstance(broker.actors.get(queue.actor), LocationActor | None):
            raise SettingsError(f"builders.{queue.type}: another actor is called {queue.actor}; rename one")
    for queue in queues.values():
        if isinstance(actor := broker.actors.get(queue.actor), LocationActor):
            actor.follow(queue)
        else:
            LocationActor(queue)


def find_actor(name: str) -> dramatiq.Actor[..., Any] | None:
    if not name.endswith("Worker"):
        return None
    register_actors(layout.queues)  # Says what is wrong with the settings, if that is why it is missing.
    actor = broker.actors.get(name)
    return actor if isinstance(actor, LocationActor) else None
