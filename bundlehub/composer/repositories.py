"""The `repositories` of a composer.json, in the order in which Composer asks them."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import urlsplit

from ..errors import LimitExceeded
from .manifest import objects_in, one_line

MAX_REPOSITORIES = 500
_PACKAGIST = {"type": "composer", "url": "https://repo.packagist.org"}


@dataclass(frozen=True, eq=False)
class DeclaredRepository:
    fields: dict[str, Any]

    @property
    def type(self) -> str:
        """The repository's type. All other types are version control, which holds one package each."""
        kind = self.fields.get("type")
        return kind if kind in ("composer", "package", "path", "artifact") else "vcs"

    @property
    def url(self) -> str:
        """It may hold credentials."""
        return one_line(self.fields.get("url"), 2000) or ""

    @property
    def is_canonical(self) -> bool:
        """Whether Composer ignores later repositories for the packages that this one has."""
        return self.fields.get("canonical") is not False

    @property
    def is_packagist(self) -> bool:
        return self.type == "composer" and f".{address_of(self.url)[0]}".endswith(".packagist.org")

    def may_hold(self, name: str) -> bool:
        def lists_it(patterns: Any) -> bool:
            return isinstance(patterns, list) and any(fnmatchcase(name, str(p).lower()) for p in patterns)

        return lists_it(self.fields.get("only", ["*"])) and not lists_it(self.fields.get("exclude"))


def repositories_in(value: Any) -> list[DeclaredRepository]:
    """Packagist comes last, unless it is turned off, given another address, or listed."""
    entries = objects_in(value)
    if len(entries) > MAX_REPOSITORIES:
        raise LimitExceeded(f"composer.json has more than {MAX_REPOSITORIES} repositories")
    found = [DeclaredRepository(each) for each in entries if "type" in each]
    keys = {key for each in (value, *entries) if isinstance(each, dict) for key in each}
    is_settled = keys & {"packagist", "packagist.org"} or any(each.is_packagist for each in found)
    return found if is_settled else [*found, DeclaredRepository(_PACKAGIST)]


def address_of(url: Any) -> tuple[str, str]:
    """A web address's host with any port, and its path. Both are empty for anything else."""
    try:
        parts = urlsplit(url if isinstance(url, str) else "")
        host = parts.hostname or ""
        host += "" if parts.port in (None, 80, 443) else f":{parts.port}"
    except ValueError:
        return "", ""
    return host, parts.path.removesuffix("/packages.json").rstrip("/") if host else ""
