"""The two ways to work on a queue's oldest messages: many in one transaction, or one by a handler."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from ...brokers.exchange import Delivery
from ...errors import BadInput
from ...models.database import transaction
from ...models.queues.failures import Failure
from ...redaction import explain
from ..actor import log
from ..retry import Again, Policy, Tries, decide, is_wait
from .actor import OrderedActor
from .host_middleware import OBSERVED_BATCH, Observation, Refusals, is_observed
from .journal import digest

_KEPT_FOR_RETRY = ("routing_key", "message_id", "headers", "timestamp")


class Batch(NamedTuple):
    queue: str
    deliveries: Sequence[Delivery]
    #: Gives their arrival stamps. Call it first in a transaction, with the name of a lock to take.
    take_stamps: Callable[[str], list[int]]
    #: Up to this stamp, an earlier consumer may have started on them.
    seen_until: int
    #: Up to this stamp, the transaction that stamped them was committed.
    committed: int = 0


class Later(NamedTuple):
    seconds: float
    reason: str


class Processor(Protocol):
    batched: bool

    def batch_size(self, most: int) -> int: ...

    def process(self, batch: Batch) -> Later | None:
        """Returns when to try again and why, or None once the batch may be acknowledged."""


#: Stores deliveries and their stamps, both by index, and returns the reason for each that it refuses.
#: Its last argument is the batch's `committed`.
Store = Callable[[Mapping[int, Delivery], Sequence[int], int], Mapping[int, str]]


class Batches:
    """Stamps, stores and sets aside in one transaction, which holds the named lock."""

    batched = True

    def __init__(self, store: Store, lock: str, actor: OrderedActor | None = None) -> None:
        self.store, self.lock, self.actor = store, lock, actor
        # A fault that no check foresaw must cost one message, and not its batch or its queue. So the
        # messages of that batch are tried alone, and one that fails then is refused at its next turn.
        self.alone = 0
        self.culprit: dict[bytes, BaseException] = {}

    def batch_size(self, most: int) -> int:
        return 1 if self.alone else min(most, OBSERVED_BATCH) if self.actor and is_observed() else most

    def process(self, batch: Batch) -> None:
        try:
            if self.actor and is_observed():
                observation = Observation(self.actor, batch.deliveries)
                observation.settle(observation.run(lambda held: self._commit(batch, held)))
            else:
                self._commit(batch, {})
        except Exception as error:
            if self.alone and not is_wait(error):
                self.culprit = {digest(batch.deliveries[0]): error}
            elif not is_wait(error):
                self.alone = len(batch.deliveries)
            raise
        self.alone, self.culprit = max(self.alone - 1, 0), {}

    def _commit(self, batch: Batch, held: Refusals) -> Refusals:
        refusals = dict(held)
        if self.culprit and (error := self.culprit.get(digest(batch.deliveries[0]))):
            refusals[0] = error
        wanted = {i: delivery for i, delivery in enumerate(batch.deliveries) if i not in refusals}
        with transaction():
            stamps = batch.take_stamps(self.lock)
            reasons = self.store(wanted, stamps, batch.committed)
            refusals |= {i: BadInput(reason) for i, reason in reasons.items()}
            for i in sorted(refusals):
                if (error := refusals[i]) is not None:
                    set_aside(batch.queue, batch.deliveries[i], stamps[i], explain(error))
        return refusals


class OneByOne:
    """Calls a handler with a delivery and its stamp, outside any transaction, and retries it in place."""

    batched = False

    def __init__(
        self, handle: Callable[[Delivery, int], object], policy: Policy, actor: OrderedActor
    ) -> None:
        self.handle, self.policy, self.actor = handle, policy, actor
        self.stamp, self.tries = 0, Tries()  # Of the message at the head of the queue.

    def batch_size(self, most: int) -> int:
        return 1

    def process(self, batch: Batch) -> Later | None:
        (delivery,) = batch.deliveries
        with transaction():
            (stamp,) = batch.take_stamps(batch.queue)
        if stamp != self.stamp:
            self.stamp, self.tries = stamp, Tries()
        suspect = f"{batch.queue} {stamp}" if stamp <= batch.seen_until else None
        observation = Observation(self.actor, [delivery])
        error = observation.try_one(partial(self.handle, delivery, stamp), suspect, self.policy.time_limit)
        if error is not None:
            decision = decide(error, self.tries, self.policy)
            if isinstance(decision, Again):
                log.warning("%s: %s; next try in %.1f s", batch.queue, explain(error), decision.seconds)
                self.tries = decision.tries
                return Later(decision.seconds, explain(error))
            set_aside(batch.queue, delivery, stamp, decision.reason)
        observation.settle({0: error})
        return None


def set_aside(queue: str, delivery: Delivery, stamp: int, reason: str) -> None:
    Failure.record(
        key=f"{queue} {digest(delivery).hex()} {'' if delivery.message_id else stamp}",
        kind="location",
        queue=queue,
        reason=reason,
        body=delivery.body,
        details={"stamp": stamp, **{name: getattr(delivery, name) for name in _KEPT_FOR_RETRY}},
    )
    log.error("%s: set aside: %s", queue, reason)
