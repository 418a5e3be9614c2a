"""The list of the kinds of git host, and the functions that find the host of an address or a bundle."""

import os
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ...errors import SettingsError
from ...models.bundles.references import host_of
from ...settings import GitHost, Settings
from .gitea import Gitea
from .github import GitHub
from .gitlab import GitLab
from .host import Host
from .plain_git import PlainGit
from .web_pages import WebPages

if TYPE_CHECKING:
    from ...models.bundles.bundle import Bundle

#: Name a new kind of host here. The settings, the pipeline, `doctor` and the site all go by this list.
HOST_CLASSES: list[type[Host]] = [GitHub, GitLab, Gitea, PlainGit]

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def kinds() -> dict[str, type[Host]]:
    """The class for each `kind` that git_hosts accepts."""
    return {name.lower(): each for each in HOST_CLASSES if each is not GitHub for name in each.names}


def check_kind(key: str, kind: str) -> None:
    if kind.lower() not in kinds():
        *others, last = kinds()
        raise SettingsError(f"git_hosts.{key}.kind is {kind!r}; write {', '.join(others)} or {last}")


def webhook_senders() -> dict[str, type[Host]]:
    """The classes that read a webhook, under each of their products' names."""
    return {name: each for each in HOST_CLASSES if each.webhook_header for name in each.names}


def github_host(settings: Settings) -> Host:
    return GitHub(settings.github_url, GitHost(token=settings.github_token), settings)


def configured_hosts(settings: Settings) -> list[Host]:
    """GitHub and the hosts in git_hosts. One has an http:// URL if sources.organisations reaches it so."""
    named = [_find_other_host(url, settings) for url in settings.sources.organisations]
    hosts = [github_host(settings)]
    for key, entry in settings.git_hosts.items():
        plain = _host(key, entry, "http", settings)
        hosts.append(plain if plain in named else _host(key, entry, "https", settings))
    return hosts


def find_host(url: str, settings: Settings) -> Host | None:
    """The host of a URL, if that is GitHub, an entry of git_hosts or a known public server."""
    github = github_host(settings)
    return github if github.holds(url) else _find_other_host(url, settings)


def host_for(bundle: "Bundle", settings: Settings) -> Host | None:
    """A bundle's host, or None for a local path and for a server that we know nothing about."""
    return github_host(settings) if bundle.on_github else _find_other_host(bundle.url, settings)


def web_pages_of(bundle: "Bundle", settings: Settings) -> WebPages:
    host = host_for(bundle, settings) or PlainGit(bundle.url, GitHost(), settings)
    return host.web_pages(bundle.repository_name, bundle.url)


def _find_other_host(url: str, settings: Settings) -> Host | None:
    if os.path.isabs(url):
        return None
    url = url if "://" in url else f"ssh://{url.replace(':', '/', 1)}"
    parts = urlsplit(url)
    # A token is sent without TLS only to this machine, or where the key in git_hosts says http://.
    scheme = "http" if parts.scheme == "http" and parts.hostname in _LOOPBACK else "https"
    public = {server: GitHost(kind=kind) for kind, each in kinds().items() for server in each.public_servers}
    entries = (*settings.git_hosts.items(), *public.items())
    hosts = [_host(key, entry, scheme, settings) for key, entry in entries]
    if parts.scheme == "ssh":  # An SSH URL has another port and path than the host's web pages.
        return next((host for host in hosts if parts.hostname == urlsplit(host.url).hostname), None)
    around = [host for host in hosts if host.name == host_of(url) and host.has_path(parts.path)]
    return max(around, key=lambda host: len(urlsplit(host.url).path), default=None)


def _host(key: str, entry: GitHost, scheme: str, settings: Settings) -> Host:
    url = key if "://" in key else f"{scheme}://{key}"
    return kinds()[entry.kind](url.rstrip("/"), entry, settings)
