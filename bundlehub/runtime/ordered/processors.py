"""What a consumer does with a queue's oldest messages: store them as a batch, or call a handler for each."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, Self

from ...brokers.exchange import Delivery
from ...errors import BadInput
from ...models.database import transaction
from ...models.queues.failures import Failure
from ...redaction import explain
from ..actor import log
from ..retry import is_wait
from .actor import OrderedActor
from .host_middleware import OBSERVED_BATCH, Observation, Rejections, is_observed
from .journal import digest
from .user_code import Calls, Runner

# After a crash, the messages of an adapter's batch are tried one at a time, so such a batch is kept small.
ADAPTED_BATCH = 500

_KEPT_FOR_RETRY = ("routing_key", "message_id", "headers", "timestamp")


class Batch(NamedTuple):
    queue: str
    deliveries: Sequence[Delivery]
    #: Returns their arrival stamps, and must be called first in a transaction. It takes the name of a lock
    #: for that transaction, and whether the transaction also applies the messages.
    take_stamps: Callable[[str, bool], list[int]]
    #: Whether an earlier consumer may have died on the first of them.
    suspect: bool
    #: The messages up to this stamp have been applied already.
    committed: int = 0


class Processor(Protocol):
    #: Whether it applies messages in the transaction that stamps them, and so can tell a redelivery.
    batched: bool

    def batch_size(self, most: int, suspect: bool) -> int: ...

    def process(self, batch: Batch) -> None:
        """Return once the batch may be acknowledged. After any error it is offered again."""


class UserFunction(NamedTuple):
    """A handler or an adapter, which takes a delivery and its stamp, with the runner that guards it."""

    function: Callable[[Delivery, int], Any]
    runner: Runner


#: Takes the deliveries and their stamps by index, the batch's `committed`, and the adapter's results by
#: index. It stores the deliveries, and returns the reason for each one that it refuses.
StoreBatch = Callable[[Mapping[int, Delivery], Sequence[int], int, Mapping[int, Any]], Mapping[int, str]]


class BatchProcessor:
    """Stores a batch and sets its bad messages aside in one transaction, which holds the named lock.

    An adapter runs before that transaction begins, so a slow one blocks no other writer.
    """

    batched = True

    def __init__(
        self,
        store: StoreBatch,
        lock: str,
        actor: OrderedActor | None = None,
        adapter: UserFunction | None = None,
    ) -> None:
        self.store, self.lock, self.actor, self.adapter = store, lock, actor, adapter
        # An unforeseen error must cost one message, and not its whole batch or queue. So the messages of a
        # failed batch are tried alone, and one that fails alone is set aside on its next turn.
        self.left_to_try_alone = 0
        self.culprit: dict[bytes, BaseException] = {}

    def batch_size(self, most: int, suspect: bool) -> int:
        if self.left_to_try_alone or (self.adapter and suspect):
            return 1
        if self.actor and is_observed():
            return min(most, OBSERVED_BATCH)
        return min(most, ADAPTED_BATCH) if self.adapter else most

    def process(self, batch: Batch) -> None:
        try:
            if self.actor and is_observed():
                observation = Observation(self.actor, batch.deliveries)
                observation.settle(observation.run(lambda rejected: self._apply(batch, rejected)))
            else:
                self._apply(batch, {})
        except Exception as error:
            if self.left_to_try_alone and not is_wait(error):
                self.culprit = {digest(batch.deliveries[0]): error}
            elif not is_wait(error):
                self.left_to_try_alone = len(batch.deliveries)
            raise
        self.left_to_try_alone, self.culprit = max(self.left_to_try_alone - 1, 0), {}

    def _apply(self, batch: Batch, rejected_by_middleware: Rejections) -> Rejections:
        rejections = dict(rejected_by_middleware)
        if self.culprit and (error := self.culprit.get(digest(batch.deliveries[0]))):
            rejections[0] = error
        adapted: dict[int, Any] = {}
        if self.adapter:
            calls = _call_for_each(self.adapter, batch, skipped=rejections)
            adapted = calls.results
            rejections |= calls.errors
        wanted = {i: delivery for i, delivery in enumerate(batch.deliveries) if i not in rejections}
        with transaction():
            stamps = batch.take_stamps(self.lock, True)
            reasons = self.store(wanted, stamps, batch.committed, adapted)
            rejections |= {i: BadInput(reason) for i, reason in reasons.items()}
            for i in sorted(rejections):
                if (error := rejections[i]) is not None:
                    set_aside(
                        batch.queue, batch.deliveries[i], stamps[i], explain(error), error.__cause__ or error
                    )
        return rejections


class HandlerProcessor:
    """Calls a handler for one message at a time, outside any transaction."""

    batched = False

    def __init__(self, handler: UserFunction) -> None:
        self.handler = handler

    def batch_size(self, most: int, suspect: bool) -> int:
        return 1

    def process(self, batch: Batch) -> None:
        calls = _HandlerCalls.of(self.handler, batch)
        calls.observed = True  # Even with no hooks, as a handler may use Dramatiq's CurrentMessage.
        self.handler.runner.run(calls)


@dataclass
class _MessageCalls(Calls):
    """A call for each message of a batch. It collects the results, and the errors of those that failed."""

    function: Callable[[Delivery, int], Any]
    batch: Batch
    stamps: list[int]
    skipped: Container[int] = ()
    results: dict[int, Any] = field(default_factory=dict)
    errors: dict[int, BadInput] = field(default_factory=dict)

    @classmethod
    def of(cls, code: UserFunction, batch: Batch) -> Self:
        """The stamps are committed first. If a call kills the worker, they tell the next one to take care."""
        with transaction():
            stamps = batch.take_stamps(batch.queue, False)
        return cls(code.function, batch, stamps, count=len(stamps), suspect=batch.suspect)

    def call(self, index: int) -> None:
        if index not in self.skipped:
            self.results[index] = self.function(self.batch.deliveries[index], self.stamps[index])

    def key(self, index: int) -> str:
        return f"{self.batch.queue} {self.stamps[index]}"

    def as_delivery(self, index: int) -> Delivery:
        return self.batch.deliveries[index]

    def set_aside(self, index: int, reason: str, error: BaseException) -> None:
        self.errors[index] = BadInput(reason)
        self.errors[index].__cause__ = error


class _HandlerCalls(_MessageCalls):
    """No transaction follows a handler, so a failure is stored at once."""

    def set_aside(self, index: int, reason: str, error: BaseException) -> None:
        set_aside(self.batch.queue, self.batch.deliveries[index], self.stamps[index], reason, error)


def _call_for_each(adapter: UserFunction, batch: Batch, skipped: Container[int]) -> _MessageCalls:
    calls = _MessageCalls.of(adapter, batch)
    calls.skipped = skipped
    while calls.done < calls.count:
        adapter.runner.run(calls)
    return calls


def set_aside(
    queue: str,
    delivery: Delivery,
    stamp: int,
    reason: str,
    error: BaseException | None = None,
    *,
    is_shared: bool = False,
) -> None:
    """`is_shared` says that other queues set the same message aside, each with a stamp of its own."""
    Failure.record(
        key=f"{queue} {digest(delivery).hex()} {'' if delivery.message_id or is_shared else stamp}",
        kind="location",
        queue=queue,
        reason=reason,
        body=delivery.body,
        details={"stamp": stamp, **{name: getattr(delivery, name) for name in _KEPT_FOR_RETRY}},
        error=error,
    )
    log.error("%s: set aside: %s", queue, reason)
