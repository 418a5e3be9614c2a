"""Sends messages to the exchange, or back to the queue that set them aside."""

import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from ...brokers.exchange import Letter
from ...brokers.topics import Route, has_wildcard
from ...errors import BadInput, DatabaseUnavailable, SettingsError
from ...models.arrivals import Binding
from ...models.failures import Failure
from ...stock.bodies import to_body
from ...stock.layout import Queue
from .topology import exchange, file_state, layout, reader

LONGEST_NAME = 255  # AMQP's limit, in bytes.


def publish(routing_key: str, body: Mapping[str, Any] | str | bytes, *, message_id: str | None = None) -> str:
    """Send one message, and return its id once the broker has it on disk.

    To repeat a call that raised without applying the message twice, give both calls one `message_id`.
    """
    if message_id is not None:
        _check_name("message_id", message_id)
    message_id = message_id or uuid.uuid4().hex
    _send(routing_key, [Letter(routing_key, to_body(body), message_id)])
    return message_id


def publish_many(routing_key: str, bodies: Sequence[bytes]) -> None:
    sending = uuid.uuid4().hex
    _send(routing_key, [Letter(routing_key, body, f"{sending}-{i}") for i, body in enumerate(bodies, 1)])


def takers(routing_key: str) -> list[Queue]:
    """The queues that get a message with this key."""
    _check_name("routing key", routing_key)
    if has_wildcard(routing_key):
        raise BadInput(f"the routing key {routing_key!r} has a wildcard, which only a binding may have")
    return _takers(routing_key, file_state())


@lru_cache(maxsize=4096)
def _takers(routing_key: str, state: object) -> list[Queue]:
    return [queue for queue in _queues(state).values() if queue.takes(routing_key)]


@lru_cache(maxsize=1)
def _queues(state: object) -> dict[str, Queue]:
    """A publisher follows the file too, or it would put back the bindings that workers have removed."""
    try:
        return layout.read_again()
    except SettingsError:
        return layout.queues


def replay(failure: Failure) -> None:
    """Send it to its own queue alone, with its id and first arrival, so that a repeat changes nothing."""
    exchange().put(Letter(body=bytes(failure.body), **failure.details), Route(failure.queue, ()))


def _send(routing_key: str, letters: Sequence[Letter]) -> None:
    for letter in letters:
        reader().check_size(letter.body)
    queues = takers(routing_key)
    # Publishing binds these queues, and a binding that is not on record would outlive its setting.
    if bindings := frozenset((queue.queue, each) for queue in queues for each in queue.bindings[1:]):
        _remember(bindings)
    exchange().publish(letters, queues)


@cache
def _remember(bindings: frozenset[tuple[str, str]]) -> None:
    with suppress(DatabaseUnavailable):
        Binding.remember(bindings)


def _check_name(what: str, name: str) -> None:
    if not (isinstance(name, str) and name.isprintable() and 0 < len(name.encode()) <= LONGEST_NAME):
        raise BadInput(f"the {what} must be 1 to {LONGEST_NAME} bytes of printable text")
