"""Works through the events that wait for one subscriber, and retries in place so that their order holds."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec

from ...brokers.exchange import Delivery, Exchange
from ...errors import BadInput
from ...models.database import transaction
from ...models.queues.events import DECLARED, EventBatch, Subscription
from ...models.queues.failures import Failure
from ...redaction import explain
from ..actor import HubActor, log
from ..guards import time_limit
from ..ordered.host_middleware import Observation, is_observed
from ..retry import Again, Tries, decide
from .event import Event, read_events

SLICE_SECONDS = 0.2  # Progress is stored this often, so a crash repeats little more than one event.
HANDOVER_SECONDS = 2


class Outbox:
    def __init__(self, subscriber: str) -> None:
        self.subscriber = subscriber
        #: Whether a worker died while it held the oldest batch, perhaps of one of its events.
        self.suspect = False

    def deliver_some(self) -> float | None:
        """Returns the seconds until the next call, or None if nothing waits."""
        if (batch := EventBatch.oldest(self.subscriber)) is None:
            self.suspect = False
            return None
        return self._deliver(batch)

    def _deliver(self, batch: EventBatch) -> float:
        raise NotImplementedError


class ExchangeOutbox(Outbox):
    """Publishes them for programs in other languages."""

    def __init__(self, subscriber: str, exchange: Exchange) -> None:
        super().__init__(subscriber)
        self.exchange = exchange

    def _deliver(self, batch: EventBatch) -> float:
        pairs = zip(read_events(batch.events), _bodies(batch), strict=True)
        self.exchange.broadcast([Delivery(event.name, bytes(body), event.id) for event, body in pairs])
        batch.advance(batch.size)
        return 0


class SubscriberOutbox(Outbox):
    """Calls a user's function."""

    def __init__(self, actor: HubActor) -> None:
        super().__init__(actor.actor_name)
        self.actor = actor
        self.done = 0  # Of the batch in hand.
        self.failing, self.tries = "", Tries()  # The id of the event that failed last, and how often it has.

    def _deliver(self, batch: EventBatch) -> float:
        events, self.done = read_events(batch.events), batch.done
        others = {event.name for event in events[self.done :]} - DECLARED[self.subscriber]
        if others and others & Subscription.current()[self.subscriber]:
            log.warning("%s: its events wait for a worker whose code takes %s", self.subscriber, min(others))
            return HANDOVER_SECONDS
        try:
            if self.suspect or is_observed():
                return self._deliver_singly(batch, events)
            self._call_in_a_row(events)
        except BaseException as error:  # A time limit, or sys.exit(), is no Exception.
            return self._failed(batch, events[min(self.done, batch.size - 1)], error) or 0
        finally:
            if self.done > batch.done:
                batch.advance(self.done)
            self.suspect = self.suspect and self.done < batch.size
        return 0

    def _call(self, event: Event) -> None:
        # Any other was recorded for an earlier version of the code.
        if event.name in DECLARED[self.subscriber]:
            self.actor.fn(event)

    def _call_in_a_row(self, events: Sequence[Event]) -> None:
        """One time limit serves the whole slice, as setting one takes longer than a quick subscriber does."""
        until = time.monotonic() + SLICE_SECONDS
        with time_limit(self.actor, self.actor.policy.time_limit + SLICE_SECONDS * 1000):
            while self.done < len(events) and time.monotonic() < until:
                self._call(events[self.done])
                self.done += 1

    def _deliver_singly(self, batch: EventBatch, events: Sequence[Event]) -> float:
        """Through the host's middleware, and with a count of the crashes at a suspect event."""
        bodies, until = _bodies(batch), time.monotonic() + SLICE_SECONDS
        while self.done < len(events) and time.monotonic() < until:
            event, actor = events[self.done], self.actor
            observation = Observation(actor, [Delivery(event.name, bytes(bodies[self.done]), event.id)])
            suspect = f"{self.subscriber} {event.id}" if self.suspect else None
            error = observation.try_one(partial(self._call, event), suspect, actor.policy.time_limit)
            if error is None:
                self.done += 1
            elif (seconds := self._failed(batch, event, error)) is not None:
                return seconds
            observation.settle({0: error})
        return 0

    def _failed(self, batch: EventBatch, event: Event, error: BaseException) -> float | None:
        """Returns the seconds until the event's next try, or None once it is set aside."""
        decision = decide(error, self.tries if event.id == self.failing else Tries(), self.actor.policy)
        if isinstance(decision, Again):
            log.warning("%s: %s; next try in %.1f s", self.subscriber, explain(error), decision.seconds)
            self.failing, self.tries = event.id, decision.tries
            return decision.seconds
        position, self.failing = min(self.done, batch.size - 1), ""
        with transaction():
            Failure.record(
                key=f"event {self.subscriber} {event.id}",
                kind="event",
                queue=self.actor.queue_name,
                reason=f"{self.subscriber}: {event.name}: {decision.reason}",
                body=bytes(_bodies(batch)[position]),
                details={"subscriber": self.subscriber},
            )
            batch.advance(position + 1)
        self.done = batch.done = position + 1
        log.error("%s: set aside: %s", self.subscriber, decision.reason, exc_info=error)
        return None


def replay(failure: Failure) -> None:
    """Give the event to its subscriber again, after those that wait. It keeps its id."""
    subscriber = failure.details["subscriber"]
    if subscriber not in Subscription.current():
        raise BadInput(f"there is no subscriber {subscriber} any more, so its event can only be dropped")
    EventBatch.add(subscriber, [msgspec.Raw(bytes(failure.body))])


def _bodies(batch: EventBatch) -> list[Any]:
    return msgspec.json.decode(batch.events, type=list[msgspec.Raw])
