"""Retries failures by queueing their work again."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

import dramatiq
from dramatiq.errors import DecodeError

from ..chunks import chunks_by_size
from ..errors import BadInput
from ..models.database import transaction
from ..models.queues.failures import Failure
from ..runtime.app import app
from ..runtime.events import outboxes
from ..runtime.retry import Tries
from ..stock.queues.publishing import as_retry, is_shared, retry_shared
from ..stock.queues.topology import topology_of

BATCH_ROWS, BATCH_BYTES = 1000, 4 * 1024 * 1024


def retry_failures(failures: Iterable[Failure]) -> tuple[list[int], dict[int, str]]:
    """Queue the work again and drop the failures. What fails again is set aside again.

    Returns the ids of those that were queued, and the reason for each that cannot be.
    """
    done: list[int] = []
    refused: dict[int, str] = {}
    for batch in chunks_by_size(failures, lambda failure: len(failure.body), BATCH_BYTES, BATCH_ROWS):
        refused |= _queue_again(batch)
        done += (failure.id for failure in batch if failure.id not in refused)
    return done, refused


def _queue_again(failures: list[Failure]) -> dict[int, str]:
    """Queue the failures' work, and return the reason for each failure that cannot be queued.

    Stock messages and events can fail by the thousand, so they are written in bulk. Each failure is dropped
    as soon as it is queued. Otherwise a later error would leave it to be queued a second time.
    """
    topology = topology_of(app.settings)
    by_queue, shared, events, others = defaultdict(list), [], [], []
    for failure in failures:
        if failure.kind == "location" and is_shared(failure):
            shared.append(failure)
        elif failure.kind == "location":
            by_queue[failure.queue].append(failure)
        elif failure.kind == "event":
            events.append(failure)
        else:
            others.append(failure)
    for queue, its_own in by_queue.items():
        topology.exchange.put(list(map(as_retry, its_own)), queue)
        Failure.drop_as_read(its_own)
    refused = _each(partial(retry_shared, topology), shared)
    with transaction():
        refused |= _each(outboxes.retry_failure, events)
    return refused | _each(_start_again, others)


def _each(send: Callable[[Failure], None], failures: list[Failure]) -> dict[int, str]:
    refused = {}
    for failure in failures:
        try:
            send(failure)
            failure.drop()
        except BadInput as error:
            refused[failure.id] = str(error)
    return refused


def _start_again(failure: Failure) -> None:
    if failure.kind == "message":
        _send_again(failure)
    elif not app.settings.bundles:
        raise BadInput("it is work of the bundle index, which `bundles: false` turns off")
    elif failure.kind == "source":
        # It is sent by name, since only the workers may have loaded it. With no argument, it starts a new
        # request.
        name = f"bundlehub.source.{failure.body.decode()}"
        app.broker.enqueue(dramatiq.Message(failure.queue, name, (), {}, {}))
    else:
        from ..bundles.pipeline import add_update_remove

        add_update_remove.retry_failure(failure)


def _send_again(failure: Failure) -> None:
    try:
        message = dramatiq.Message.decode(failure.body)
        for counter in (*Tries._fields, "eta"):
            message.options.pop(counter, None)
    except (DecodeError, AttributeError, TypeError):
        raise BadInput("it is not a Dramatiq message, so it can only be dropped") from None
    app.broker.enqueue(message.copy(queue_name=failure.queue))
