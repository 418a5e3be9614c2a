"""Addresses on the host that a bundle comes from."""

from dataclasses import dataclass
from urllib.parse import quote

from ...bundles.hosts.host import find_host
from ...models.bundles.bundle import Bundle
from ...models.bundles.references import host_of
from ...settings import get_settings

# Where each host, or kind of host, shows a file, a file's bytes, and a commit.
_GITHUB = ("blob", "raw", "commit")
_LAYOUTS = {
    "github.com": _GITHUB,
    "bitbucket.org": ("src", "raw", "commits"),
    "gitlab": ("-/blob", "-/raw", "-/commit"),
    **dict.fromkeys(("gitea", "forgejo"), ("src/branch", "raw/branch", "commit")),
}


@dataclass(frozen=True)
class Upstream:
    """An address is None where the repository has no web pages, or we do not know their layout."""

    url: str | None
    layout: tuple[str, str, str] | None

    @classmethod
    def of(cls, bundle: Bundle) -> "Upstream":
        if bundle.on_github:
            return cls(f"{get_settings().github_url}/{bundle.name}", _GITHUB)
        if bundle.url.startswith(("https://", "http://")):
            host = find_host(bundle.url, get_settings())
            kind = host.entry.kind if host and host.has_api else host_of(bundle.url)
            return cls(bundle.url.removesuffix(".git"), _LAYOUTS.get(kind))
        return cls(None, None)

    def files(self, branch: str) -> str | None:
        return self._under(0, f"{branch}/")

    def raw_files(self, branch: str) -> str | None:
        return self._under(1, f"{branch}/")

    def commit(self, sha: str) -> str | None:
        return self._under(2, sha)

    def _under(self, kind: int, path: str) -> str | None:
        return f"{self.url}/{self.layout[kind]}/{quote(path)}" if self.layout else None
