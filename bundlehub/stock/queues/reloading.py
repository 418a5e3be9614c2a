"""Takes up changes of the settings file in a running worker."""

import socket
import time

from ...errors import SettingsError
from ...redaction import explain
from ...runtime.actor import log
from ..layout import Queue
from .location_actor import check_layout
from .topology import Topology

# A half-written file can be valid and yet lack locations or builders, so we wait this long before such a
# change takes effect.
SETTLE_SECONDS = 2


class Reloader:
    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.seen = topology.file_state()
        self.read: object = None  # The file may have changed since this process read it.
        self.waiting: tuple[float, dict[str, Queue]] | None = None
        self.problem: str | None = None  # Why the file's settings are not in effect.

    def look(self) -> None:
        """Check the file. An addition takes effect after one tick, other changes after SETTLE_SECONDS."""
        previous, self.seen = self.seen, self.topology.file_state()
        if self.seen != previous:
            self.waiting, self.read = None, object()
        elif self.seen != self.read:
            self.read = self.seen
            self._read()
        if self.waiting and self.waiting[0] <= time.monotonic():
            (_, queues), self.waiting = self.waiting, None
            try:
                check_layout(queues)
            except SettingsError as error:
                return self._refuse(error)
            self.topology.queues = queues
            log.info("the settings changed: now %d location queues", len(queues))
        return None

    def _read(self) -> None:
        try:
            queues, others = self.topology.read_again()
        except SettingsError as error:
            return self._refuse(error)
        self.problem = None
        if others:
            names = ", ".join(others)
            log.warning("the change to %s needs a restart", names)
            self.problem = (
                f"a worker on {socket.gethostname()} has not taken up the change to {names}; restart it"
            )
        if queues != self.topology.queues:
            only_adds = all(queues.get(name) == queue for name, queue in self.topology.queues.items())
            self.waiting = (time.monotonic() + (0 if only_adds else SETTLE_SECONDS), queues)
        return None

    def _refuse(self, error: SettingsError) -> None:
        log.error("%s; the last good settings stay in force", explain(error))
        self.problem = (
            f"a worker on {socket.gethostname()} has refused an edit of the settings, and goes on with"
            f" the last good ones: {explain(error)}. Correct that, and save the file again"
        )
