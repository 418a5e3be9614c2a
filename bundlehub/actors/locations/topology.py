"""The layout that is in force in this process, and its counterpart on the broker."""

import threading
from collections.abc import Collection
from contextlib import suppress
from functools import cache

from msgspec import structs

from ...brokers import HubBroker
from ...brokers.base import QueueState
from ...brokers.exchange import Exchange
from ...errors import BadInput, SettingsError
from ...models.arrivals import Binding
from ...settings import Settings, config_path, get_settings, load_settings
from ...stock.bodies import Reader
from ...stock.layout import Queue, build_layout, unrouted_queue
from ..wiring import broker

#: The settings that a running worker takes up when the file changes.
RELOADED = ("locations", "channels", "builders")


class Layout:
    def __init__(self) -> None:
        self._queues: dict[str, Queue] | None = None
        self._lock = threading.Lock()

    @property
    def queues(self) -> dict[str, Queue]:
        with self._lock:
            if self._queues is None:
                self._queues = _build(get_settings())
            return self._queues

    def read_again(self) -> dict[str, Queue]:
        """What the file says now. It is not in force until it is adopted."""
        if not config_path().exists():
            raise SettingsError(f"{config_path()} is missing")
        old, new = get_settings(), load_settings()
        if new.exchange != old.exchange:
            raise SettingsError(f"{config_path()}: exchange: changing it needs a restart")
        return _build(structs.replace(old, **{name: getattr(new, name) for name in RELOADED}))

    def adopt(self, queues: dict[str, Queue]) -> None:
        self._queues = queues


layout = Layout()


@cache
def reader() -> Reader:
    return Reader(get_settings())


@cache
def exchange() -> Exchange:
    if not isinstance(broker, HubBroker):
        raise SettingsError(
            f"location queues cannot run on your {type(broker).__name__}; set no broker before importing"
            " bundlehub.actors, or one made by bundlehub.brokers.build_broker"
        )
    return broker.exchange(get_settings().exchange, unrouted_queue(get_settings()))


def queue_names() -> list[str]:
    """The location queues and the queue of unrouted messages; nothing if there are no locations."""
    return [*layout.queues, unrouted_queue(get_settings())] if layout.queues else []


def install(queues: Collection[Queue]) -> dict[str, str]:
    """Declare these queues with exactly their bindings. Returns the reason for each that cannot serve."""
    wanted = {(queue.queue, binding) for queue in queues for binding in queue.bindings}
    names = {queue.queue for queue in queues}
    bound = Binding.remember(wanted)
    refused = exchange().declare(queues)
    for name, binding in bound - wanted:
        if name in names:
            exchange().unbind(name, binding)
            Binding.forget(name, binding)
    return refused


def retired_queues() -> list[QueueState]:
    """The queues that have left the settings. They stay bound, and go on collecting messages."""
    return queue_states(sorted(Binding.queues() - layout.queues.keys()))


def queue_states(names: list[str]) -> list[QueueState]:
    return broker.queue_states(names) if names and isinstance(broker, HubBroker) else []


def drop_queue(name: str) -> None:
    """Delete a retired queue, with its messages."""
    if name in layout.queues:
        raise BadInput(f"{name} is in use; remove it from {config_path()} first")
    if name not in Binding.queues():
        raise BadInput(f"the settings never made a queue {name}; `bundlehub queues` lists them")
    exchange().delete(name)
    Binding.forget_queue(name)


def awaiting_restart() -> list[str]:
    """The settings that have changed in the file, and that this process will not take up."""
    old, new = structs.asdict(get_settings()), structs.asdict(load_settings())
    return [name for name in old if name not in RELOADED and old[name] != new[name]]


def file_state() -> tuple[int, int, int] | None:
    """Changes whenever the settings file does."""
    with suppress(OSError):
        status = config_path().stat()
        return status.st_mtime_ns, status.st_size, status.st_ino
    return None


def _build(settings: Settings) -> dict[str, Queue]:
    try:
        return build_layout(settings)
    except SettingsError as error:
        raise SettingsError(f"{config_path()}: {error}") from None
