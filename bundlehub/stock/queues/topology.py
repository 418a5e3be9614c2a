"""The layout of queues that this process uses, and its counterpart on the broker."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property, lru_cache

from msgspec import structs

from ...brokers import QueueState, build_exchange
from ...brokers.topics import Route
from ...errors import BadInput, SettingsError
from ...models.queues.arrivals import Binding
from ...settings import Settings, load_settings
from ..layout import Queue, build_layout
from ..messages.bodies import Reader
from ..messages.location_names import Places

#: The settings that a running worker takes up when the file changes.
RELOADED = ("locations", "location_aliases", "channels", "builders", "senders")
# A binding to a foreign exchange is recorded as "KEY from EXCHANGE".
_FROM = " from "


class Topology:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.reader, self.exchange = settings, Reader(settings), build_exchange(settings)
        self._places: dict[str, tuple[object, Places]] = {}  # By type, with the layout that they are from.

    @cached_property
    def queues(self) -> dict[str, Queue]:
        """The queues by name. A worker replaces them when the settings file changes."""
        return self._build(self.settings)

    def places_beside(self, queue: Queue) -> Places:
        """The places that this queue's messages may name. Thousands of queues share one answer."""
        queues = self.queues
        layout, places = self._places.get(queue.type, (None, None))
        is_known = queue.queue in queues and queues[queue.queue].place == queue.place
        if places is None or layout is not queues or not is_known:
            own = [each for each in queues.values() if each.type == queue.type] or [queue]
            shared = {each.place: each.shared for each in [queue, *own]}
            places = Places(shared, dict(own[0].aliases), shared)
            if is_known:
                self._places[queue.type] = queues, places
        return places

    def read_again(self) -> tuple[dict[str, Queue], list[str]]:
        """The queues as the file has them now, and the other settings that have changed there."""
        path = self.settings.file
        if path is None:
            return self.queues, []
        if not path.exists():
            raise SettingsError(f"{path} is missing")
        old, new = structs.asdict(self.settings), structs.asdict(load_settings(path))
        if new["exchange"] != old["exchange"]:
            raise SettingsError(f"{path}: exchange: changing it needs a restart")
        queues = self._build(structs.replace(self.settings, **{name: new[name] for name in RELOADED}))
        return queues, [name for name in old if name not in RELOADED and old[name] != new[name]]

    def file_state(self) -> tuple[int, int, int] | None:
        """Changes whenever the settings file does."""
        with suppress(OSError):
            if self.settings.file:
                status = self.settings.file.stat()
                return status.st_mtime_ns, status.st_size, status.st_ino
        return None

    def left_over(self) -> list[tuple[str, str]]:
        """The bindings that the queues in use have on the broker, but not in the settings."""
        extra, in_use = Binding.recorded() - recorded_bindings(self.queues.values()), self._in_use()
        return sorted((queue, binding) for queue, binding in extra if queue in in_use)

    def keep_foreign_keys(self, retired: Queue) -> None:
        """Bind a retired queue's foreign keys to the unrouted queue, so that their messages are kept."""
        shared = {recorded for _, recorded in recorded_bindings(self.queues.values())}
        foreign = []
        for name, recorded in Binding.recorded() | recorded_bindings([retired]):
            key, source = _parse_binding(recorded)
            if name == retired.queue and source and recorded not in shared:
                foreign.append((source, key))
        route = Route(self.exchange.unrouted, (), foreign=tuple(foreign))
        Binding.remember(recorded_bindings([route]))
        self.exchange.declare([route])

    def unbind(self, queue: str, recorded: str) -> None:
        self.exchange.unbind(queue, *_parse_binding(recorded))
        Binding.forget(queue, recorded)

    def cut_off(self, queue: Queue) -> None:
        """Remove all of a queue's bindings from the broker. They stay on record until it is deleted."""
        for name, recorded in Binding.recorded() | recorded_bindings([queue]):
            if name == queue.queue:
                self.exchange.unbind(name, *_parse_binding(recorded))

    def queue_states(self, names: Collection[str] | None = None) -> list[QueueState]:
        """Return the states of these queues, or by default of the location queues and the unrouted queue."""
        if names is None:
            names = [*self.queues, self.exchange.unrouted] if self.queues else []
        return self.exchange.queue_states(names) if names else []

    def retired_queues(self) -> list[QueueState]:
        """The queues that have left the settings. They stay bound, and go on collecting messages."""
        return self.queue_states(sorted(Binding.queues() - self._in_use()))

    def drop_queue(self, name: str) -> None:
        """Delete a retired queue, with its messages."""
        if name in self.queues:
            raise BadInput(f"{name} is in use; remove it from {self.settings.origin('locations')} first")
        if name not in Binding.queues() - self._in_use():
            raise BadInput(f"the settings never made a queue {name}; `bundlehub queues` lists them")
        self.exchange.delete(name)
        Binding.forget_queue(name)

    def _in_use(self) -> set[str]:
        return {*self.queues, self.exchange.unrouted}

    def _build(self, settings: Settings) -> dict[str, Queue]:
        try:
            return build_layout(settings)
        except SettingsError as error:
            key = re.split("[.:]", str(error))[0]  # The error starts with its place, such as locations.lyon.
            raise SettingsError(f"{settings.origin(key)}: {error}") from None


def recorded_bindings(queues: Iterable[Route]) -> set[tuple[str, str]]:
    """Each queue's name with each of its bindings, as the database records them."""
    return {
        (queue.queue, binding)
        for queue in queues
        for binding in (*queue.bindings, *(key + _FROM + source for source, key in queue.foreign))
    }


def _parse_binding(recorded: str) -> tuple[str, str | None]:
    """Return the routing key, and the foreign exchange if the binding is to one."""
    key, _, source = recorded.partition(_FROM)
    return key, source or None


@lru_cache(maxsize=1)
def topology_of(settings: Settings) -> Topology:
    """Cached, so that its connections are reused for as long as the settings stay the same."""
    return Topology(settings)
