"""One cheap request to each service that the settings name. Nothing is written, and no worker is needed."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from dramatiq.errors import BrokerConnectionError

from ...brokers import build_broker
from ...bundles.discovery import mastodon, searxng, x
from ...bundles.discovery.feeds import feed_links
from ...bundles.git.http import HttpChannel
from ...bundles.hosts.forges import Forge
from ...bundles.hosts.github import GitHub
from ...bundles.hosts.host import Host, configured_hosts, github_host
from ...bundles.hosts.organisations import list_organisation
from ...bundles.packagist import packages
from ...errors import (
    AccessDenied,
    BundlehubError,
    DatabaseUnavailable,
    RepositoryNotFound,
    SettingsError,
    Unavailable,
)
from ...models.bundles.references import host_of, without_credentials
from ...models.engines import Sqlite, open_engine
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
    yield from {"home": _home, "database": _database, "broker": _broker, "GitHub's API": _github}.items()
    for host in (github_host(settings), *configured_hosts(settings)):
        yield f"git on {host.name}", partial(_git, host)
        if host.has_api:
            yield f"the API of {host.name}", partial(_forge, host)
    yield "Packagist", packages.probe
    sources = settings.sources
    for name, wanted, probe in (
        ("mastodon", sources.mastodon_url, mastodon.probe),
        ("x", sources.x_token, x.probe),
        ("searxng", sources.searxng_url, searxng.probe),
    ):
        if wanted and name not in sources.disabled:
            yield f"source {name}", probe
    for url in () if "feeds" in sources.disabled else sources.feeds:
        yield f"feed on {host_of(url)}", partial(_feed, url)
    for url in () if "organisations" in sources.disabled else sources.organisations:
        yield f"organisation {without_credentials(url)}", partial(_organisation, url)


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
            tables = [name for name in database.get_tables() if name.startswith("bundlehub_")]
        except DatabaseUnavailable as error:
            raise SettingsError(f"{error}; check database_url") from None
    return "answers" if tables else "answers; its tables will be made on first use"


def _broker(settings: Settings) -> str | None:
    with closing(build_broker(settings)) as broker:
        return broker.check()


def _github(settings: Settings) -> str:
    allowance = GitHub(settings, _NoLedger()).allowance()
    left = "{:,} of {:,} requests are left this hour".format(*allowance) if allowance else "it sets no limit"
    return left if settings.github_token else f"{left}; set GITHUB_TOKEN for more, and for private bundles"


def _git(host: Host, settings: Settings) -> str:
    """We know of no repository there. Being told so shows the way to the host, and may show a bad token."""
    channel = HttpChannel(f"{host.url}/bundlehub/doctor.git", True, settings)
    try:
        with suppress(RepositoryNotFound), channel.request(None):
            pass
    except AccessDenied as error:
        if "HTTP 403" in str(error):
            raise SettingsError(
                "git is forbidden there (HTTP 403); check the token, proxy and firewall"
            ) from None
    return "answers; only a private repository can prove the token" if host.has_token else "answers"


def _forge(host: Host, settings: Settings) -> str:
    Forge(host, settings, nullcontext).probe()
    return "takes the token" if host.has_token else "answers; without token_env it shows only what is public"


def _feed(url: str, settings: Settings) -> str:
    return f"holds {sum(1 for _ in feed_links(url, settings))} links"


def _organisation(url: str, settings: Settings) -> str:
    found = next(list_organisation(url, settings, GitHub(settings, _NoLedger()), lambda _: nullcontext), None)
    if found is None:
        raise SettingsError("it shows us no repository; give the token access to them")
    return f"shows {found.name}, for one"


class _NoLedger:
    """The workers' ledger is in the database, which may be what is wrong."""

    def request(self, resource: str) -> AbstractContextManager[object]:
        return nullcontext()

    def record(self, resource: str, limit: int, remaining: int, reset_at: datetime) -> None:
        pass

    def block(self, resource: str, until: datetime) -> None:
        pass

    def without_token(self) -> "_NoLedger":
        return self
