"""Copies of the SQLite files of an installation, taken at one instant and kept in one zip file."""

import os
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..clock import now
from ..errors import BadInput, Unavailable

#: The members of a backup. Functions here take the path that each has in the installation.
DATABASE, BROKER = "bundlehub.sqlite3", "broker.sqlite3"
_TABLES = {DATABASE: "bundlehub_schema", BROKER: "message"}
_SQLITE_HEADER = b"SQLite format 3\0"


def back_up(stores: Mapping[str, Path], target: Path) -> None:
    """Write a backup while other processes go on working. The target is replaced only by a whole one."""
    found = {name: path for name, path in stores.items() if path.exists() and path.stat().st_size}
    if DATABASE not in found:  # The messages alone must not pass for a backup, nor replace a good one.
        raise BadInput(f"there is no database to back up: {stores[DATABASE]} is missing or empty")
    if any(target.resolve() == path.resolve() for path in stores.values()):
        raise BadInput(f"{target} is what would be backed up; name another file")
    with _faults(f"cannot back up to {target}"), ExitStack() as stack:
        sources = {name: stack.enter_context(_connect(path, wait=60)) for name, path in found.items()}
        # A message passes from the broker to the database. With the broker held still while both reads
        # begin, the copies are what a crash at that instant would leave: nothing missing, nothing twice.
        with _connect(found.get(BROKER, ":memory:"), wait=60) as brake:
            brake.execute("BEGIN IMMEDIATE")
            for source in sources.values():
                source.execute("BEGIN")
                source.execute("SELECT count(*) FROM sqlite_master").fetchall()
        _write(sources, target, check=True)


def awaits_first_worker(stores: Mapping[str, Path]) -> bool:
    """Whether the database is missing because it was never made: messages wait, and none was ever taken."""
    if stores[DATABASE].exists() or BROKER not in stores or not stores[BROKER].exists():
        return False
    with _faults(f"cannot read {stores[BROKER]}"), _connect(stores[BROKER], wait=60) as broker:
        query = "SELECT seq = (SELECT count(*) FROM message) FROM sqlite_sequence WHERE name = 'message'"
        return _has_tables(broker) and broker.execute(query).fetchall() == [(1,)]


def restore(stores: Mapping[str, Path], backup: Path) -> list[Path]:
    """Replace the stores with a backup's. Returns the files in which their former content is kept."""
    home, moment = stores[DATABASE].parent, f"{now():%Y%m%dT%H%M%S.%f}"
    with _faults(f"cannot restore {backup}"), ExitStack() as stack:
        for path in stores.values():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        copies = _unpack(backup, Path(stack.enter_context(TemporaryDirectory(dir=home))))
        if copies.keys() - stores.keys() and _count_messages(copies[BROKER]):
            raise BadInput(f"{backup} holds messages of the embedded broker; unset broker_url to restore it")
        held, damaged = {}, []
        for name, path in stores.items():
            try:
                held[name] = stack.enter_context(_alone_in(path))
            except sqlite3.DatabaseError as error:
                if isinstance(error, sqlite3.OperationalError):
                    raise
                damaged.append(name)

        before = home / f"before-restore-{moment}.zip"
        kept = [before] if any(map(_has_tables, held.values())) else []
        if kept:
            _write(held, before, check=False)
        changed = []
        try:
            # Each store changes whole or not at all. The smaller goes first, as it is the easier to put back.
            for name in (each for each in (BROKER, DATABASE) if each in copies and each in stores):
                changed.append(name)
                if name in damaged:
                    kept.append(_move_aside(stores[name], f"damaged-{moment}"))
                    held[name] = stack.enter_context(_alone_in(stores[name]))
                _overwrite(held[name], copies[name])
        except (OSError, sqlite3.Error, KeyboardInterrupt) as error:
            # SQLite takes back a copy that fails, but finishes one that is interrupted.
            if isinstance(error, sqlite3.Error) and changed[-1] not in damaged:
                changed.pop()
            stack.close()  # This frees the room that the copies and the failed write took.
            outcome = _go_back({name: stores[name] for name in changed}, before, kept)
            raise Unavailable(f"cannot restore {backup}: {_reason(error)}. {outcome}") from None
    return kept


def _overwrite(store: sqlite3.Connection, copy: Path) -> None:
    """Through SQLite, so that no stale -wal file can undo or corrupt it."""
    store.execute("PRAGMA journal_mode = wal")
    with _connect(copy) as source:
        source.backup(store)


def _go_back(changed: Mapping[str, Path], before: Path, kept: list[Path]) -> str:
    """Put back what a failed restore has replaced, and say how things stand."""
    where = f"; what was there before is kept in {' and '.join(map(str, kept))}" if kept else ""
    try:
        for name, path in changed.items():
            with zipfile.ZipFile(before) as archive, TemporaryDirectory(dir=path.parent) as folder:
                copy = Path(archive.extract(name, folder))
                with _alone_in(path) as store:
                    _overwrite(store, copy)
    except (OSError, sqlite3.Error, KeyError, BadInput):
        return f"It is half done, so start no worker until a restore has succeeded{where}"
    return f"Nothing was changed{where}"


def _write(sources: Mapping[str, sqlite3.Connection], target: Path, *, check: bool) -> None:
    with TemporaryDirectory(dir=target.parent) as folder:
        whole = Path(folder, "backup.zip")
        whole.touch(mode=0o600)
        with zipfile.ZipFile(whole, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, source in sources.items():
                if not _has_tables(source):
                    continue
                with _connect(Path(folder, name)) as copy:
                    source.backup(copy)
                    if check:
                        _check(copy, name)
                archive.write(Path(folder, name), name)
        with whole.open("r+b") as file:  # Windows syncs only a file that is open for writing.
            os.fsync(file.fileno())
        whole.replace(target)


def _unpack(backup: Path, folder: Path) -> dict[str, Path]:
    """Sound copies of what a backup holds. One made by `sqlite3 .backup` is the database alone."""
    with backup.open("rb") as file:
        plain = file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
    try:
        if plain:
            with _connect(backup) as source, _connect(folder / DATABASE) as copy:
                source.backup(copy)
        else:
            with zipfile.ZipFile(backup) as archive:
                archive.extractall(folder, _TABLES.keys() & archive.namelist())
        copies = {name: folder / name for name in _TABLES if (folder / name).exists()}
        if not copies:
            raise zipfile.BadZipFile("it holds no database")
        for name, path in copies.items():
            with _connect(path) as copy:
                _check(copy, name)
    except (zipfile.BadZipFile, zlib.error, sqlite3.DatabaseError) as error:
        raise BadInput(
            f"{backup} is not a whole backup of bundlehub ({error}); nothing was changed"
        ) from None
    return copies


def _check(copy: sqlite3.Connection, name: str) -> None:
    copy.execute(f"SELECT 1 FROM {_TABLES[name]} LIMIT 1").fetchall()
    if copy.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]:
        raise sqlite3.DatabaseError(f"{name} is damaged")


def _has_tables(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall())


def _count_messages(broker: Path) -> int:
    with _connect(broker) as connection:
        return int(connection.execute("SELECT count(*) FROM message").fetchall()[0][0])


@contextmanager
def _alone_in(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection that shuts out all others. In WAL mode even an idle one stands in its way."""
    with _connect(path) as connection:
        try:
            connection.execute("PRAGMA locking_mode = exclusive")
            connection.executescript("BEGIN EXCLUSIVE; SELECT count(*) FROM sqlite_master; COMMIT")
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise
            raise BadInput(
                f"{path} is in use; stop the workers, the scheduler and the site, and restore again."
                " Nothing was changed"
            ) from None
        yield connection


def _move_aside(path: Path, suffix: str) -> Path:
    for end in ("-shm", "-wal", ""):
        if (file := Path(f"{path}{end}")).exists():
            file.rename(f"{path}.{suffix}{end}")
    return Path(f"{path}.{suffix}")


def _connect(path: Path | str, wait: float = 1) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(path, timeout=wait, isolation_level=None))


@contextmanager
def _faults(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise Unavailable(f"{what}: {_reason(error)}") from None


def _reason(error: BaseException) -> str:
    return getattr(error, "strerror", None) or str(error) or "it was interrupted"
