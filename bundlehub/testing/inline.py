"""A broker and an exchange that keep their messages in memory, for the test's own thread to work through."""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from itertools import count
from pathlib import Path
from typing import Any

import dramatiq
from dramatiq.middleware import AsyncIO, Callbacks, CurrentMessage, Pipelines

from ..brokers.base import HubBroker, Received
from ..brokers.embedded.exchange import EmbeddedExchange
from ..brokers.exchange import Delivery, QueueState
from ..brokers.topics import Route
from ..errors import BadInput
from ..runtime.actor import HubActor, current_attempt


class InlineBroker(HubBroker):
    """A delay only puts a message behind the others, and takes no time."""

    def __init__(self, host: dramatiq.Broker) -> None:
        super().__init__(middleware=[Callbacks(), Pipelines(), CurrentMessage()])
        self.host = host
        self.actor_options |= host.actor_options
        self.waiting: list[tuple[int, int, str, bytes]] = []
        self.clock, self.order = 0, count()

    def declare_queue(self, queue_name: str) -> None:
        self.queues[queue_name] = None

    def queue_states(self, names: Iterable[str]) -> list[QueueState]:
        return [QueueState(name, sum(each[2] == name for each in self.waiting), 1) for name in names]

    def enqueue_envelope(self, message: dramatiq.Message[Any], delay: int | None) -> dramatiq.Message[Any]:
        self.emit_before("enqueue", message, delay)
        due = self.clock + (delay or 0)
        heapq.heappush(self.waiting, (due, next(self.order), message.queue_name, message.encode()))
        self.emit_after("enqueue", message, delay)
        return message

    @contextmanager
    def hosting(self) -> Iterator[None]:
        """Take over the application's own actors, so that nothing is sent to its real broker."""
        with ExitStack() as stack:
            for name, actor in self.host.actors.items():
                self.actors.setdefault(name, actor)
                if actor.broker is self.host and not isinstance(actor, HubActor):
                    actor.broker = self
                    stack.callback(setattr, actor, "broker", self.host)
            if any(isinstance(each, AsyncIO) for each in self.host.middleware):
                loop: Any = AsyncIO()
                loop.before_worker_boot(self, None)
                stack.callback(loop.after_worker_shutdown, self, None)
            yield

    def work_on_one(self) -> bool:
        """False if nothing waits. A message that fails gets no retry, and its error is raised."""
        if not self.waiting:
            return False
        self.clock, tag, queue, body = heapq.heappop(self.waiting)
        copy_context().run(self._process, Received(None, tag, queue, body, redelivered=False))
        return True

    def _process(self, message: Received) -> None:
        self.emit_before("process_message", message)
        try:
            result = self.get_actor(message.actor_name)(*message.args, **message.kwargs)
        except Exception as raised:
            attempt = current_attempt.get()
            error = (attempt and attempt.error) or raised  # Our actors put a Retry in the place of some.
            message.fail()
            self.emit_after("process_message", message, exception=error)
            self.emit_before("nack", message)
            raise error from error.__cause__
        self.emit_after("process_message", message, result=result)
        self.emit_before("ack", message)


class InlineExchange(EmbeddedExchange):
    def __init__(self, home: Path, name: str) -> None:
        super().__init__(home, name)
        self.waiting: deque[tuple[str, Delivery]] = deque()  # Each with its queue.

    def publish(self, deliveries: Sequence[Delivery], routes: Sequence[Route]) -> None:
        for delivery in deliveries:
            key = delivery.routing_key
            # A real installation would keep it, and the test would only see that nothing happens.
            if not any(route.is_home_of(key) for route in routes):
                raise BadInput(f"no queue takes {key}; give the sandbox `locations` or `channels` that do")
            self.waiting.extend((route.queue, delivery) for route in routes if route.takes(key))

    def put(self, deliveries: Sequence[Delivery], queue: str) -> None:
        self.waiting.extend((queue, delivery) for delivery in deliveries)
