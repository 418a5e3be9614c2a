"""The SQLite file behind the embedded broker, which several processes share."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dramatiq.errors import ConnectionFailed
from filelock import FileLock

from ..errors import SettingsError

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
]


class Store:
    """One connection for each thread. A fault of the file or disk is a broker's connection error."""

    def __init__(self, home: Path) -> None:
        self.home = home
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

    @contextmanager
    def faults(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            raise ConnectionFailed(f"the embedded broker in {self.home} failed: {error}") from None

    def _connection(self) -> sqlite3.Connection:
        # By process id, so that a forked child neither uses nor closes its parent's connection.
        connections = self._local.__dict__
        process = str(os.getpid())
        if process not in connections:
            connections[process] = self._open()
        connection: sqlite3.Connection = connections[process]
        return connection

    def _open(self) -> sqlite3.Connection:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self.home / "broker.sqlite3"
        connection = sqlite3.connect(path, timeout=60, isolation_level=None)
        connection.execute("PRAGMA cache_size = -500")
        if _version(connection) != len(VERSIONS):
            with FileLock(f"{path}.lock"), connection:
                connection.execute("PRAGMA journal_mode = wal")
                connection.execute("BEGIN IMMEDIATE")
                if _version(connection) > len(VERSIONS):
                    raise SettingsError(f"{path} was written by a later bundlehub; upgrade this one")
                for statements in VERSIONS[_version(connection) :]:
                    for statement in statements:
                        connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {len(VERSIONS)}")
        return connection


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchall()[0][0])
