"""SQLite and PostgreSQL behind one face: the same locks, and one error for an outage."""

import sqlite3
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import peewee

from ..errors import DatabaseUnavailable, SettingsError
from ..forks import keep_from_children
from ..redaction import printable, redact
from ..settings import Settings

VERSION_TABLE = "bundlehub_schema"
_NO_PRIVILEGE = "42501"
_FAULTS = (peewee.OperationalError, peewee.InterfaceError)


class Engine(peewee.Database):
    """Raises DatabaseUnavailable for a fault of the server or disk, and reconnects on the next use."""

    writers: AbstractContextManager[Any] = nullcontext()
    driver_fault: type[Exception]  # What a cursor raises when it is used without peewee.

    def lock(self, name: str) -> None:
        """Wait for other transactions that took this name, and hold it until this one ends."""

    def share_lock(self, name: str) -> None:
        """As `lock`, but the transactions that share a name do not wait for each other."""

    def lock_free(self, names: Sequence[str]) -> set[str]:
        """Like `lock`, for those of the names that need no waiting. Return them."""
        return set(names)

    def join_by_index(self) -> None:
        """For the rest of the transaction, never read a whole table to join it with some given rows."""

    def migrating(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def check(self) -> None:
        """Raise SettingsError if we could not keep our tables here. This writes nothing."""

    def place(self) -> str | None:
        """Differs for a copy of the database, but not after a restart or a failover. None if it is hidden."""
        raise NotImplementedError

    def is_outage(self, error: Any) -> bool:
        raise NotImplementedError

    def execute_sql(self, sql: str, params: Any = None) -> Any:
        with self.outages():
            return super().execute_sql(sql, params)

    def begin(self, *args: Any, **kwargs: Any) -> None:
        with self.outages():
            super().begin(*args, **kwargs)

    def commit(self) -> None:
        with self.outages():
            super().commit()

    def rollback(self) -> None:
        try:
            super().rollback()
        except _FAULTS:
            # The fault that broke the transaction is the one to report. Closing rolls back too.
            self.hang_up()

    @contextmanager
    def outages(self) -> Iterator[None]:
        try:
            yield
        except (peewee.DatabaseError, peewee.InterfaceError, self.driver_fault) as error:
            cause = error
            while hasattr(cause, "orig"):  # A fault while connecting is wrapped twice.
                cause = cause.orig
            if not self.is_outage(cause):
                raise
            self.hang_up()
            text = printable(redact(str(error).partition("\n")[0]))
            raise DatabaseUnavailable(f"the database is unavailable: {text}") from None

    @contextmanager
    def explaining_rights(self) -> Iterator[None]:
        try:
            yield
        except peewee.ProgrammingError as error:
            if getattr(getattr(error, "orig", None), "sqlstate", None) != _NO_PRIVILEGE:
                raise
            text = printable(str(error).partition("\n")[0])
            raise SettingsError(
                f"the database refuses: {text}; the role in database_url must own our tables, and have"
                " CREATE on their schema"
            ) from None

    def hang_up(self) -> None:
        """Have the next use connect afresh. Inside a transaction it does nothing, so call it again after."""
        with suppress(*_FAULTS):
            self.close()


class Sqlite(Engine, peewee.SqliteDatabase):
    """Every transaction takes the write lock at its start, so named locks have nothing to add."""

    driver_fault = sqlite3.OperationalError

    def __init__(self, path: Path) -> None:
        pragmas = {"foreign_keys": 1, "synchronous": "full", "cache_size": -1000}
        super().__init__(str(path), pragmas=pragmas, lock_type="IMMEDIATE", timeout=60, returning_clause=True)
        # SQLite makes a waiting writer sleep and poll. Threads of one process can simply queue.
        self.writers = threading.RLock()

    @contextmanager
    def migrating(self) -> Iterator[None]:
        from filelock import FileLock

        # Two processes that switch to WAL at the same moment would both fail.
        with FileLock(f"{self.database}.lock"):
            self.execute_sql("PRAGMA journal_mode = wal")
            # Otherwise a step that rebuilds a table would delete the rows that refer to it.
            self.execute_sql("PRAGMA foreign_keys = off")
            try:
                yield
            finally:
                self.execute_sql("PRAGMA foreign_keys = on")

    def place(self) -> str:
        # Not the path or the host's name, which differ between the containers that share a volume.
        try:
            return f"inode {Path(self.database).stat().st_ino}"
        except OSError as error:
            raise DatabaseUnavailable(f"cannot find {self.database}: {error.strerror}") from None

    def is_outage(self, error: Any) -> bool:
        # A damaged file counts: no message is to blame for it, so none is set aside.
        kind = type(error) in (sqlite3.OperationalError, sqlite3.DatabaseError)
        return kind and getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) != sqlite3.SQLITE_ERROR


class Postgres(Engine, peewee.PostgresqlDatabase):
    def __init__(self, url: str) -> None:
        try:
            import psycopg
        except ImportError:
            raise SettingsError("PostgreSQL needs the extra: install bundlehub[postgres]") from None
        try:
            psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error:  # Its text may quote the password.
            raise SettingsError("database_url has an unknown option, or a % or space to be encoded") from None
        self.driver_fault = psycopg.OperationalError
        self.lost_connection = (psycopg.OperationalError, psycopg.InterfaceError, peewee.InterfaceError)
        # Without these, a connection that the network dropped silently would hang for hours.
        defaults = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000}
        given = parse_qs(urlsplit(url).query)
        options: dict[str, Any] = {key: value for key, value in defaults.items() if key not in given}
        options["client_encoding"] = "UTF8"  # Otherwise a SQL_ASCII database answers with bytes.
        super().__init__("postgresql:" + url.partition(":")[2], prefer_psycopg3=True, **options)

    def connect(self, reuse_if_open: bool = False) -> bool:
        if opened := super().connect(reuse_if_open):
            keep_from_children(self.connection().fileno())
            # A prepared statement belongs to one server process. A pooler such as PgBouncer hands out
            # another for each transaction, and so must greet its clients with a made-up process id.
            connection = self.connection()
            if self.execute_sql("SELECT pg_backend_pid()").fetchone()[0] != connection.info.backend_pid:
                connection.prepare_threshold = None
        return opened

    def lock(self, name: str) -> None:
        self.execute_sql("SELECT pg_advisory_xact_lock(%s)", (lock_id(name),))

    def share_lock(self, name: str) -> None:
        self.execute_sql("SELECT pg_advisory_xact_lock_shared(%s)", (lock_id(name),))

    def lock_free(self, names: Sequence[str]) -> set[str]:
        query = "SELECT id FROM unnest(%s::bigint[]) id WHERE pg_try_advisory_xact_lock(id)"
        locked = {id for (id,) in self.execute_sql(query, (list(map(lock_id, names)),)).fetchall()}
        return {name for name in names if lock_id(name) in locked}

    def join_by_index(self) -> None:
        settings = ("enable_seqscan", "enable_hashjoin", "enable_mergejoin", "jit")
        self.execute_sql("SELECT " + ", ".join(f"set_config('{name}', 'off', true)" for name in settings))

    def table_exists(self, table_name: str, schema: str | None = None) -> bool:
        """Whether a query would find the table. peewee looks in one schema alone."""
        return bool(self._schemas_with(table_name))

    @contextmanager
    def migrating(self) -> Iterator[None]:
        with self.transaction():
            if found := self._schemas_with(VERSION_TABLE):
                # New tables join the others, even if the search path now starts with another schema.
                self.execute_sql("SELECT set_config('search_path', quote_ident(%s), true)", (found[0],))
            else:
                self.check()
            yield

    def check(self) -> None:
        role, database, encoding, schema, may_create = self.execute_sql(
            "SELECT quote_ident(current_user), current_database(), current_setting('server_encoding'),"
            " quote_ident(current_schema()), has_schema_privilege(current_schema(), 'CREATE')"
        ).fetchone()
        found = self._schemas_with(VERSION_TABLE)
        if found[1:]:
            raise SettingsError(
                f"the schemas {' and '.join(found)} each hold a set of our tables, and only the first is"
                " used; drop the set that you do not want, or take its schema off the search_path"
            )
        if found:
            with self.explaining_rights():
                self.execute_sql(f"SELECT version FROM {VERSION_TABLE}")
        elif encoding != "UTF8":
            raise SettingsError(
                f"the database {database} has the encoding {encoding}; make one with:"
                " createdb --encoding=UTF8 --template=template0 NAME"
            )
        elif not may_create:
            raise SettingsError(
                f"the role {role} may not create tables in the database {database}; have its owner run:"
                f" GRANT USAGE, CREATE ON SCHEMA {schema or 'public'} TO {role}"
            )

    def _schemas_with(self, table: str) -> list[str]:
        """The schemas on the search path that have this table, in the order in which they are searched."""
        query = (
            "SELECT schemaname FROM pg_tables WHERE tablename = %s"
            " AND schemaname = ANY(current_schemas(false))"
            " ORDER BY array_position(current_schemas(false), schemaname)"
        )
        return [schema for (schema,) in self.execute_sql(query, (table,)).fetchall()]

    def place(self) -> str | None:
        may_ask = "SELECT has_function_privilege('pg_control_system()', 'execute')"
        if not self.execute_sql(may_ask).fetchone()[0]:
            return None
        # initdb chooses this number, and replicas inherit it.
        return f"server {self.execute_sql('SELECT system_identifier FROM pg_control_system()').fetchone()[0]}"

    def is_outage(self, error: Any) -> bool:
        state = getattr(error, "sqlstate", None) or ""
        # After a failover the old connection leads to a server that only reads, and a new one may not.
        read_only, too_large = state == "25006", state.startswith("54")
        return read_only or (isinstance(error, self.lost_connection) and not too_large)


def lock_id(name: str) -> int:
    """What PostgreSQL knows a named lock by."""
    return zlib.crc32(f"bundlehub {name}".encode())


def sqlite_path(settings: Settings) -> Path | None:
    """The database's file, unless it is PostgreSQL."""
    url = settings.database_url
    if not url:
        return settings.embedded_database
    if not url.startswith("sqlite:"):
        return None
    if urlsplit(url).netloc or len(urlsplit(url).path) < 2:
        raise SettingsError("database_url: write sqlite:///relative/path or sqlite:////absolute/path")
    return Path(unquote(urlsplit(url).path[1:]))


def open_engine(settings: Settings) -> Engine:
    if (path := sqlite_path(settings)) is None:
        return Postgres(settings.database_url or "")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise DatabaseUnavailable(f"cannot create {path.parent}: {error.strerror}") from None
    return Sqlite(path)
