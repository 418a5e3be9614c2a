"""The SQLite file behind the embedded broker, which several processes share."""

import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from dramatiq.errors import ConnectionFailed
from filelock import FileLock

from ...errors import SettingsError
from ..exchange import QueueState
from .presence import is_present

# VERSIONS[n] leads from `PRAGMA user_version` n to n + 1.
VERSIONS = [
    [
        """CREATE TABLE message (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            queue TEXT NOT NULL,
            body BLOB NOT NULL,
            due REAL NOT NULL,
            consumer TEXT,
            deliveries INTEGER NOT NULL DEFAULT 0,
            routing_key TEXT,
            message_id TEXT,
            stamp INTEGER
        )""",
        "CREATE INDEX message_waiting ON message (queue, consumer, due)",
        "CREATE TABLE consumer (id TEXT NOT NULL, queue TEXT NOT NULL, UNIQUE (queue, id))",
        """CREATE TABLE binding (
            pattern TEXT NOT NULL, queue TEXT NOT NULL, claims INTEGER NOT NULL, PRIMARY KEY (pattern, queue)
        )""",
    ],
    ["ALTER TABLE message ADD COLUMN headers TEXT"],
    ["CREATE INDEX binding_wildcard ON binding (pattern) WHERE pattern GLOB '*[*#]*'"],
]


class BrokerFile:
    """Each thread has its own connection. A file or disk error is raised as a broker's connection error."""

    def __init__(self, home: Path) -> None:
        self.home, self.path = home, home / "broker.sqlite3"
        self._local = threading.local()
        self._writers = threading.Lock()

    def read(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self.faults():
            return self._connection().execute(sql, parameters).fetchall()

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """A transaction. One that is not durable survives a crash, but perhaps not a power cut."""
        with self.faults(), self._writers:
            connection = self._connection()
            connection.execute(f"PRAGMA synchronous = {'full' if durable else 'normal'}")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection

    def queue_states(self, names: Iterable[str]) -> list[QueueState]:
        return [QueueState(name, self.depth(name), self.reap(name)) for name in names]

    def depth(self, queue: str) -> int:
        return int(self.read("SELECT count(*) FROM message WHERE queue = ?", (queue,))[0][0])

    def reap(self, queue: str) -> int:
        """Release the messages that dead consumers held, and return the number of living consumers."""
        consumers = [row[0] for row in self.read("SELECT id FROM consumer WHERE queue = ?", (queue,))]
        with self.faults():
            dead = [consumer for consumer in consumers if not is_present(self.home, consumer)]
        for consumer in dead:
            with self.write(durable=False) as connection:
                release = "UPDATE message SET consumer = NULL WHERE queue = ? AND consumer = ?"
                connection.execute(release, (queue, consumer))
                connection.execute("DELETE FROM consumer WHERE id = ?", (consumer,))
        return len(consumers) - len(dead)

    @contextmanager
    def faults(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            raise ConnectionFailed(f"the embedded broker in {self.home} failed: {error}") from None

    def _connection(self) -> sqlite3.Connection:
        # Connections are kept by process id, so that a forked child neither uses nor closes its parent's.
        connections = self._local.__dict__
        process = str(os.getpid())
        if process not in connections:
            connections[process] = self._open()
        connection: sqlite3.Connection = connections[process]
        return connection

    def _open(self) -> sqlite3.Connection:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        connection = sqlite3.connect(self.path, timeout=60, isolation_level=None)
        connection.execute("PRAGMA cache_size = -500")
        if _version(connection) != len(VERSIONS):
            with FileLock(f"{self.path}.lock"), connection:
                connection.execute("PRAGMA journal_mode = wal")
                connection.execute("BEGIN IMMEDIATE")
                if _version(connection) > len(VERSIONS):
                    raise SettingsError(f"{self.path} was written by a later bundlehub; upgrade this one")
                for statements in VERSIONS[_version(connection) :]:
                    for statement in statements:
                        connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {len(VERSIONS)}")
        return connection


@lru_cache(maxsize=1)
def file_in(home: Path) -> BrokerFile:
    """The broker and the exchange share one object, so their threads wait on its lock and need not poll."""
    return BrokerFile(home)


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchall()[0][0])
