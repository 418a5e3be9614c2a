"""Delivers the events that wait for one subscriber, oldest first."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from ...brokers.exchange import Delivery, Exchange
from ...errors import BadInput
from ...models.database import transaction
from ...models.queues.events import DECLARED, EventBatch, Subscription
from ...models.queues.failures import Failure
from ..actor import HubActor, log
from ..ordered.host_middleware import is_observed
from ..ordered.user_code import Calls, Runner
from .event import Event, read_events
from .replay import next_batch
from .tenure import Tenure

HANDOVER_SECONDS = 2


class Outbox:
    def __init__(self, subscriber: str) -> None:
        self.subscriber, self.tenure = subscriber, Tenure(subscriber)

    def deliver_some(self) -> float | None:
        """Deliver some events. Return the seconds until the next call, or None if no event waits."""
        if (batch := next_batch(self.subscriber)) is None:
            self.tenure.suspect = False
            return None
        return self._deliver(batch) if batch.size else 0

    def _deliver(self, batch: EventBatch) -> float:
        raise NotImplementedError


class ExchangeOutbox(Outbox):
    """Publishes the events on an exchange, for programs in other languages."""

    def __init__(self, subscriber: str, exchange: Exchange) -> None:
        super().__init__(subscriber)
        self.exchange = exchange

    def _deliver(self, batch: EventBatch) -> float:
        events = read_events(batch.events)
        pairs = zip(events, _bodies(batch), strict=True)
        with self.tenure.delivering(events):
            self.exchange.broadcast([Delivery(event.name, bytes(body), event.id) for event, body in pairs])
        batch.advance(batch.size)
        return 0


class SubscriberOutbox(Outbox):
    """Calls a user's function."""

    def __init__(self, actor: HubActor) -> None:
        super().__init__(actor.actor_name)
        self.actor = actor
        self.runner = Runner(self.subscriber, actor, actor.policy)

    def _deliver(self, batch: EventBatch) -> float:
        events = read_events(batch.events)
        others = {event.name for event in events[batch.done :]} - DECLARED[self.subscriber]
        if others and others & Subscription.current()[self.subscriber]:
            log.warning("%s: its events wait for a worker whose code takes %s", self.subscriber, min(others))
            return HANDOVER_SECONDS
        calls = _EventCalls(
            self.actor,
            self.tenure,
            batch,
            events,
            count=batch.size,
            done=batch.done,
            suspect=self.tenure.suspect,
            observed=is_observed(),
        )
        try:
            self.runner.run(calls)
        finally:
            # The runner returns every fraction of a second, so a crash repeats only the latest events.
            if calls.done > batch.done:
                batch.advance(calls.done)
            self.tenure.suspect = self.tenure.suspect and calls.done < batch.size
        return 0


@dataclass
class _EventCalls(Calls):
    """A call of the subscriber for each event of a batch."""

    actor: HubActor
    tenure: Tenure
    batch: EventBatch
    events: list[Event]

    def call(self, index: int) -> None:
        event = self.events[index]
        # An event with any other name was recorded for an earlier version of the subscriber.
        if event.name in DECLARED[self.actor.actor_name]:
            self.tenure.call(self.actor.fn, event)

    def key(self, index: int) -> str:
        return f"{self.actor.actor_name} {self.events[index].id}"

    def as_delivery(self, index: int) -> Delivery:
        return Delivery(self.events[index].name, bytes(self._bodies[index]), self.events[index].id)

    def set_aside(self, index: int, reason: str, error: BaseException) -> None:
        subscriber = self.actor.actor_name
        with transaction():
            Failure.record(
                key=f"event {self.key(index)}",
                kind="event",
                queue=self.actor.queue_name,
                reason=f"{subscriber}: {self.events[index].name}: {reason}",
                body=bytes(self._bodies[index]),
                details={"subscriber": subscriber},
                error=error,
            )
            self.batch.advance(index + 1)
        self.batch.done = index + 1
        log.error("%s: set aside: %s", subscriber, reason, exc_info=error)

    @cached_property
    def _bodies(self) -> list[Any]:
        return _bodies(self.batch)


def retry_failure(failure: Failure) -> None:
    """Queue a failed event for its subscriber again, behind those that wait. It keeps its id.

    Later events may have outdated it, so a correction follows.
    """
    subscriber = failure.details["subscriber"]
    if subscriber not in Subscription.current():
        raise BadInput(f"there is no subscriber {subscriber} any more, so its event can only be dropped")
    event = msgspec.Raw(bytes(failure.body))
    EventBatch.add(subscriber, [event])
    EventBatch.add_correction(subscriber, event)


def _bodies(batch: EventBatch) -> list[Any]:
    return msgspec.json.decode(batch.events, type=list[msgspec.Raw])
