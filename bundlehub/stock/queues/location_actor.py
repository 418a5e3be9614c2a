"""The Dramatiq actor that the settings generate for each queue."""

import importlib
import uuid
from functools import partial
from typing import Any

import dramatiq

from ...brokers.exchange import Delivery
from ...clock import stamp_now
from ...errors import SettingsError
from ...models.sql import place_lock
from ...runtime.app import app
from ...runtime.ordered.actor import OrderedActor
from ...runtime.ordered.processors import BatchProcessor, HandlerProcessor, Processor, UserFunction
from ...runtime.ordered.user_code import Runner
from ...runtime.retry import Policy
from ..layout import Queue
from ..messages.bodies import to_body
from .handlers import Origin, check_functions, load_function
from .intake import Intake
from .publishing import send
from .silence import note_handled
from .storing import store, store_now
from .topology import topology_of


class LocationActor(OrderedActor):
    """`actor.send(body)` publishes to the actor's queue; `actor(body)` does the work here and now."""

    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        super().__init__(self._work_now, queue.actor, queue.queue)

    def message_with_options(
        self, *, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None, **options: Any
    ) -> dramatiq.Message[Any]:
        """The body goes as JSON text, since Dramatiq's encoder can write neither a Decimal nor a time."""
        if len(args) != 1 or kwargs:
            raise TypeError(f"{self.actor_name} takes one argument: the body")
        return super().message_with_options(
            args=(to_body(args[0]).decode(errors="surrogateescape"),), **options
        )

    def publish(self, delivery: Delivery) -> None:
        send(topology_of(app.settings), [delivery])

    def processor(self) -> Processor:
        """What a worker does with the messages in the queue."""
        queue, builder = self.queue, self.queue.builder
        time_limit = builder.time_limit * 1000, f"builders.{queue.type}.time_limit"
        if not builder.handler:
            intake = Intake(topology_of(app.settings), queue)
            # An adapter only converts data, so another try would fail in the same way.
            runner = Runner(queue.queue, self, Policy(*time_limit, max_retries=0, passing_tries=0))
            adapter = UserFunction(intake.prepare, runner) if queue.has_adapter else None
            return BatchProcessor(partial(store, intake), place_lock(queue.type, queue.place), self, adapter)
        policy = Policy(
            *time_limit,
            builder.max_retries,
            min_backoff=150,
            max_backoff=30_000,
            passing_tries=30,  # About ten minutes, as RabbitMQ lets us hold a message for only thirty.
            passing_backoff=30_000,
        )
        return HandlerProcessor(UserFunction(partial(_handle, queue), Runner(queue.queue, self, policy)))

    def _work_now(self, body: Any) -> Any:
        return self.work_on(Delivery(self.queue.queue, to_body(body), str(uuid.uuid4())))

    def work_on(self, delivery: Delivery) -> Any:
        """Store or handle a message without its queue. A refusal is raised."""
        queue = self.queue
        if queue.builder.handler:
            return _handle(queue, delivery, stamp_now())
        return store_now(Intake(topology_of(app.settings), queue), delivery)


def declare_actors(queues: dict[str, Queue]) -> None:
    """Declare an actor for each queue. A removed location's actor stays declared, as its queue stays too."""
    for queue in queues.values():
        if not isinstance(app.broker.actors.get(queue.actor), LocationActor | None):
            raise SettingsError(f"builders.{queue.type}: another actor is called {queue.actor}; rename one")
    for queue in queues.values():
        if isinstance(actor := app.broker.actors.get(queue.actor), LocationActor):
            actor.queue, actor.queue_name = queue, queue.queue
        else:
            LocationActor(queue)


def check_layout(queues: dict[str, Queue]) -> None:
    """Raise SettingsError unless a worker could serve these queues, and declare their actors."""
    importlib.invalidate_caches()
    for queue in {queue.type: queue for queue in queues.values()}.values():
        check_functions(queue, app.settings)
    declare_actors(queues)


def _handle(queue: Queue, delivery: Delivery, stamp: int) -> Any:
    handler = load_function(queue.builder.handler, f"builders.{queue.type}.handler", app.settings)
    result = handler(topology_of(app.settings).reader.json(delivery.body), Origin.of(queue, delivery, stamp))
    note_handled(queue)
    return result
