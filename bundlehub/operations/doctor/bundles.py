"""Tries the services of the bundle index: the git hosts, Packagist and the sources."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import datetime
from functools import partial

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
    RepositoryNotFound,
    SettingsError,
)
from ...models.bundles.references import host_of, without_credentials
from ...settings import Settings
from . import Check


def checks(settings: Settings) -> Iterator[tuple[str, Check]]:
    yield "GitHub's API", _github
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


def _github(settings: Settings) -> str:
    allowance = GitHub(settings, _NoLedger()).allowance()
    left = "{:,} of {:,} requests are left this hour".format(*allowance) if allowance else "it sets no limit"
    return left if settings.github_token else f"{left}; set GITHUB_TOKEN for more, and for private bundles"


def _git(host: Host, settings: Settings) -> str:
    """Ask for a repository that does not exist. A "not found" proves that the host can be reached."""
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
    """Records no use of GitHub's quota. Workers record it in the database, which may be down."""

    def request(self, resource: str) -> AbstractContextManager[object]:
        return nullcontext()

    def record(self, resource: str, limit: int, remaining: int, reset_at: datetime) -> None:
        pass

    def block(self, resource: str, until: datetime) -> None:
        pass

    def without_token(self) -> "_NoLedger":
        return self
