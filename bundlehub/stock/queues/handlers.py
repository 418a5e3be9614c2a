"""Finds a user's handler or adapter, and tells it where a message came from."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from typing import Any

from ...brokers.exchange import Delivery
from ...clock import now, to_moment
from ...errors import SettingsError
from ...redaction import explain
from ...runtime.app import import_user_module
from ...settings import Settings
from ..layout import Queue
from .headers import sender_of


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Where a handler's message came from. Everything has a default, for tests: `Origin(channel="web")`."""

    id: str = "example"
    queue: str = ""
    routing_key: str = ""
    type: str = ""
    city: str | None = None
    location: str | None = None
    channel: str | None = None
    arrived: datetime = field(default_factory=now)
    sender: str | None = None

    @classmethod
    def of(cls, queue: Queue, delivery: Delivery, stamp: int) -> "Origin":
        return cls(
            id=delivery.message_id or f"{queue.queue}:{stamp}",
            routing_key=delivery.routing_key,
            arrived=to_moment(stamp),
            sender=sender_of(delivery, queue),
            **{name: getattr(queue, name) for name in ("queue", "type", "city", "location", "channel")},
        )


def load_function(name: str, here: str, settings: Settings) -> Callable[[Any, Origin], Any]:
    """Import a handler or an adapter. `here` is its place in the settings."""
    module, _, path = name.partition(":")
    try:
        function: Any = reduce(getattr, path.split("."), import_user_module(module, settings))
    except (Exception, SystemExit) as error:
        fix = "correct the name, or put the module beside the settings file"
        raise SettingsError(f"{here}: cannot import {name} ({explain(error)}); {fix}") from None
    return function


def check_functions(queue: Queue, settings: Settings) -> None:
    """Raise SettingsError unless the queue's handler and all its adapters can be called."""
    if queue.builder.handler:
        _check(queue.builder.handler, f"builders.{queue.type}.handler", settings, is_handler=True)
    for here, mapping in map(queue.mapping_of, (None, *queue.senders)):
        if mapping.adapter:
            _check(mapping.adapter, f"{here}.adapter", settings, is_handler=False)


def _check(name: str, here: str, settings: Settings, *, is_handler: bool) -> None:
    function = load_function(name, here, settings)
    try:
        inspect.signature(function).bind(None, None)
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError
        if is_handler and inspect.isgeneratorfunction(function):
            raise TypeError
    except (TypeError, ValueError):
        problem = f"{name} must be a plain function that takes ({'body' if is_handler else 'data'}, origin)"
        raise SettingsError(f"{here}: {problem}") from None
