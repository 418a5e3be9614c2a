"""Finds a user's handler or adapter, and tells it where a message came from."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from typing import Any

from ...clock import now
from ...errors import SettingsError
from ...redaction import explain
from ...runtime.app import import_user_module
from ...settings import Settings
from ..layout import Queue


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

    @classmethod
    def of(cls, queue: Queue, routing_key: str, message_id: str, arrived: datetime) -> "Origin":
        place = {name: getattr(queue, name) for name in ("queue", "type", "city", "location", "channel")}
        return cls(id=message_id, routing_key=routing_key, arrived=arrived, **place)


def load_handler(queue: Queue, settings: Settings) -> Callable[[Any, Origin], Any]:
    """Import the queue's handler, or else its adapter."""
    name = queue.builder.handler or queue.builder.adapter
    here = f"builders.{queue.type}.{'handler' if queue.builder.handler else 'adapter'}"
    module, _, path = name.partition(":")
    try:
        handler: Any = reduce(getattr, path.split("."), import_user_module(module, settings))
    except (Exception, SystemExit) as error:
        fix = "correct the name, or put the module beside the settings file"
        raise SettingsError(f"{here}: cannot import {name} ({explain(error)}); {fix}") from None
    return handler


def check_handler(queue: Queue, settings: Settings) -> None:
    handler = load_handler(queue, settings)
    try:
        inspect.signature(handler).bind(None, None)
        if inspect.iscoroutinefunction(handler) or inspect.isasyncgenfunction(handler):
            raise TypeError
        if queue.builder.handler and inspect.isgeneratorfunction(handler):
            raise TypeError
    except (TypeError, ValueError):
        key, first = ("handler", "body") if queue.builder.handler else ("adapter", "data")
        problem = f"{getattr(queue.builder, key)} must be a plain function that takes ({first}, origin)"
        raise SettingsError(f"builders.{queue.type}.{key}: {problem}") from None
