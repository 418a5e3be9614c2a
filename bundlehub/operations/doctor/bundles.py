"""Tries the services of the bundle index: the git hosts, Packagist, the search model and the sources."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ...bundles.discovery import mastodon, searxng, x
from ...bundles.discovery.feeds import feed_links
from ...bundles.git.http import HttpChannel
from ...bundles.hosts.host import Host
from ...bundles.hosts.organisations import list_organisation
from ...bundles.hosts.registry import configured_hosts
from ...bundles.packagist import packages
from ...bundles.search import model
from ...errors import (
    AccessDenied,
    RepositoryNotFound,
    SettingsError,
)
from ...models.bundles.references import host_of, without_credentials
from ...settings import Settings
from . import Check


def checks(settings: Settings) -> Iterator[tuple[str, Check]]:
    for host in configured_hosts(settings):
        if host.has_api:
            yield host.api_name, partial(_api, host)
        yield f"git on {host.name}", partial(_git, host)
    yield "Packagist", _packagist
    for url in settings.composer_repositories:
        yield f"Composer repository on {host_of(url)}", partial(_composer_repository, url)
    if settings.search_model != "none":
        yield "search model", _search_model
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


def _packagist(settings: Settings) -> str | None:
    try:
        packages.probe(settings)
    except SettingsError:  # Satis, for one, has no list of packages.
        _composer_repository(settings.packagist_url, settings)
        return "serves upgrade plans, but gives no list of packages to discover bundles from"
    return None


def _composer_repository(url: str, settings: Settings) -> None:
    from ...upgrade.plan.goal import Deadline  # These load the solver.
    from ...upgrade.repositories.servers import Servers

    Servers(settings, Deadline(settings.limits.plan_seconds)).at(url).probe()


def _search_model(settings: Settings) -> str:
    """This is the one check that stores something: it downloads the model if that is missing."""
    if not model.is_installed():
        return "search goes by words alone; install bundlehub[semantic] to search by meaning too"
    model.load_model(settings, download=True)
    return f"{settings.search_model} is ready"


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


def _api(host: Host, settings: Settings) -> str:
    return replace(host, uses_database=False).check_api()


def _feed(url: str, settings: Settings) -> str:
    return f"holds {sum(1 for _ in feed_links(url, settings))} links"


def _organisation(url: str, settings: Settings) -> str:
    found = next(list_organisation(url, settings, uses_database=False), None)
    if found is None:
        raise SettingsError("it shows us no repository; give the token access to them")
    return f"shows {found.name}, for one"
