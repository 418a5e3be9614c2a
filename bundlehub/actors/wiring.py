"""The broker that our actors live on, and how an actor is declared there."""

from collections.abc import Callable
from typing import Any

import dramatiq
from dramatiq.middleware import CurrentMessage, Pipelines, Retries, TimeLimit, TimeLimitExceeded

from ..brokers import build_broker
from ..errors import Lasting
from ..settings import get_settings
from .base import LONGEST_BACKOFF_MS, HubActor, Wait
from .middleware.boot import Boot
from .middleware.chores import Chores
from .middleware.crashes import Crashes
from .middleware.failures import Failures
from .middleware.handover import Handover


def _join_broker() -> dramatiq.Broker:
    # get_broker() would invent a RabbitMQ broker where the host has set none.
    joined = dramatiq.broker.global_broker
    if joined is None:
        joined = build_broker(get_settings())
        dramatiq.set_broker(joined)
    wanted: list[type[dramatiq.Middleware]] = [TimeLimit, Pipelines, Retries, CurrentMessage]
    wanted += [Boot, Crashes, Handover, Failures, Chores]
    if get_settings().prometheus:
        from dramatiq.middleware.prometheus import Prometheus

        wanted.append(Prometheus)
    for kind in wanted:
        if not any(isinstance(middleware, kind) for middleware in joined.middleware):
            joined.add_middleware(kind())
    return joined


broker = _join_broker()


def queue_name(name: str) -> str:
    return f"{get_settings().namespace}.{name}"


def declare(fn: Callable[..., Any], name: str, actor_class: type[HubActor] = HubActor, **options: Any) -> Any:
    """Make `fn` the actor `bundlehub.NAME`, with our defaults under Dramatiq's actor options."""
    throws = options.pop("throws", ())
    retry_when = options.pop("retry_when", None)
    defaults = {
        "actor_name": f"bundlehub.{name}",
        "max_retries": 3,
        "min_backoff": 400,
        "max_backoff": max(LONGEST_BACKOFF_MS, options.get("min_backoff", 0)),
        "time_limit": get_settings().limits.stage_seconds * 1000,
        "throws": (Lasting, TimeLimitExceeded, *(throws if isinstance(throws, tuple) else (throws,))),
        "retry_when": retry_when
        and (lambda tries, error: isinstance(error, Wait) or retry_when(tries, error)),
    }
    return dramatiq.actor(actor_class=actor_class, broker=broker, **(defaults | options))(fn)


def actor(**options: Any) -> Callable[[Callable[..., Any]], HubActor]:
    """`declare` as a decorator."""
    return lambda fn: declare(fn, fn.__name__, **options)
