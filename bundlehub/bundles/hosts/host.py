"""Which git host an address is on, and which token may go there."""

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from ...errors import AccessDenied
from ...models.bundles.references import host_of
from ...settings import GitHost, Settings

_WELL_KNOWN = {"gitlab.com": GitHost(kind="gitlab"), "codeberg.org": GitHost(kind="gitea")}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True, slots=True)
class Host:
    url: str  # Where its pages start, with no slash at the end.
    entry: GitHost

    @property
    def name(self) -> str:
        return host_of(self.url)

    @property
    def has_api(self) -> bool:
        return self.entry.kind != "git"

    @property
    def has_token(self) -> bool:
        return bool(self.entry.token or self.entry.token_env)

    @property
    def token_setting(self) -> str:
        return self.entry.token_env or f"the token of {self.name} in git_hosts"

    def token(self) -> str | None:
        """A process that lacks it must not go on as a stranger, to whom private things look deleted."""
        if self.entry.token_env and not self.entry.token:
            raise AccessDenied(
                f"{self.entry.token_env}, the token for {self.name}, is not set in this process"
            )
        return self.entry.token

    def holds(self, url: str) -> bool:
        """Whether an http(s) URL lies under this host's, and so may be sent its token."""
        ours, theirs = urlsplit(self.url), urlsplit(url)
        same = (ours.scheme, self.name) == (theirs.scheme, host_of(url))
        return same and self.has_path(theirs.path)

    def has_path(self, path: str) -> bool:
        return f"{path}/".startswith(f"{urlsplit(self.url).path}/")

    def path_of(self, name: str) -> str:
        """What the host calls the repository or organisation whose name here is HOST/PATH."""
        return f"/{name.partition('/')[2]}".removeprefix(f"{urlsplit(self.url).path}/").strip("/")


def github_host(settings: Settings) -> Host:
    return Host(settings.github_url, GitHost(token=settings.github_token))


def configured_hosts(settings: Settings) -> list[Host]:
    """Each as the organisations on it are spelt, if there are any."""
    named = [find_host(url, settings) for url in settings.sources.organisations]
    return [
        plain if (plain := Host(_url_of(key, "http"), entry)) in named else Host(_url_of(key, "https"), entry)
        for key, entry in settings.git_hosts.items()
    ]


def find_host(url: str, settings: Settings) -> Host | None:
    """The host of a git URL of any kind, if it is in git_hosts or well known. GitHub is neither."""
    if os.path.isabs(url):
        return None
    url = url if "://" in url else f"ssh://{url.replace(':', '/', 1)}"
    parts = urlsplit(url)
    # A token goes without TLS only where it stays on this machine, or where git_hosts says http://.
    scheme = "http" if parts.scheme == "http" and parts.hostname in _LOOPBACK else "https"
    entries = (*settings.git_hosts.items(), *_WELL_KNOWN.items())
    hosts = [Host(_url_of(key, scheme), entry) for key, entry in entries]
    if parts.scheme == "ssh":  # Its port and path are not those of the host's pages.
        return next((host for host in hosts if parts.hostname == urlsplit(host.url).hostname), None)
    around = [host for host in hosts if host.name == host_of(url) and host.has_path(parts.path)]
    return max(around, key=lambda host: len(urlsplit(host.url).path), default=None)


def _url_of(key: str, scheme: str) -> str:
    return (key if "://" in key else f"{scheme}://{key}").rstrip("/")
