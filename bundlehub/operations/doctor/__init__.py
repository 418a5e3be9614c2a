"""One cheap request to each service that the settings name. Nothing is written, and no worker is needed.

Each half has a module here, whose `checks` yields the name and the check of each of its services.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from dramatiq.errors import BrokerConnectionError

from ...brokers import build_broker
from ...errors import (
    BundlehubError,
    DatabaseUnavailable,
    SettingsError,
    Unavailable,
)
from ...halves import parts_of
from ...models.engines import VERSION_TABLE, Sqlite, open_engine
from ...redaction import explain, printable, redact
from ...settings import Settings

Check = Callable[[Settings], str | None]  # It returns what there is to say, or raises what to change.


@dataclass(frozen=True)
class Result:
    service: str
    ok: bool
    detail: str


def examine(settings: Settings) -> list[Result]:
    """The checks run side by side, so that a machine with no network waits for one time-out."""

    def run(named: tuple[str, Check]) -> Result:
        service, check = named
        try:
            return Result(service, True, check(settings) or "answers")
        except BundlehubError as error:
            hint = "; check its address, the network and https_proxy" if type(error) is Unavailable else ""
            return Result(service, False, explain(error) + hint)
        except BrokerConnectionError as error:
            return Result(service, False, f"{printable(redact(str(error)))}; check broker_url")

    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(run, _checks(settings)))


def _checks(settings: Settings) -> Iterator[tuple[str, Check]]:
    yield from {"home": _home, "database": _database, "broker": _broker}.items()
    for half in parts_of(__name__, settings):
        yield from half.checks(settings)


def _home(settings: Settings) -> str:
    nearest = next(folder for folder in (settings.home, *settings.home.parents) if os.path.exists(folder))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise SettingsError(f"{nearest} is no folder that this user may write to; set home to one")
    return str(settings.home)


def _database(settings: Settings) -> str:
    if not settings.database_url and not settings.home.is_dir():
        return "SQLite; it will be made in the home"
    with closing(open_engine(settings)) as database:
        if isinstance(database, Sqlite) and not os.path.exists(database.database):
            return "SQLite; it will be made on first use"
        try:
            database.check()
            has_tables = database.table_exists(VERSION_TABLE)
        except DatabaseUnavailable as error:
            raise SettingsError(f"{error}; check database_url") from None
    return "answers" if has_tables else "answers; its tables will be made on first use"


def _broker(settings: Settings) -> str | None:
    with closing(build_broker(settings)) as broker:
        return broker.check()
