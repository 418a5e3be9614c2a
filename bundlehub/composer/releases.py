"""One version of a package, as a Composer repository or a lock file describes it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property
from typing import Any, Self

from .bundles import BUNDLE_TYPES
from .constraints import HIGHEST, Constraint
from .links import SELF_VERSION, Links, links_in
from .manifest import abandonment, dig, one_line
from .symfony import Requirements
from .versions import STABLE, Key, normalise, sort_key, stability

_ANY_BRANCH = "9999999-dev"  # Composer's alias for a default branch that has no number.


@dataclass(frozen=True, eq=False)
class Release:
    """Most of a repository's releases are never looked at, so `fields` is read only on demand."""

    name: str
    version: str  # As its author spells it: "v3.7.0", "dev-main", "2.x-dev".
    normalised: str
    fields: Mapping[str, Any]
    alias: str | None = None  # What the application makes it pass for, with `dev-fix as 1.2.0`.

    @classmethod
    def of(cls, name: str, fields: Mapping[str, Any]) -> Self | None:
        """None if it has no version that Composer could read."""
        version = one_line(fields.get("version"))
        normalised = version and normalise(version)
        return cls(name, version, normalised, fields) if version and normalised else None

    def __str__(self) -> str:
        return f"{self.name} {self.version}".rstrip()

    @cached_property
    def stability(self) -> int:
        return stability(self.normalised)

    @property
    def is_stable(self) -> bool:
        return self.stability == STABLE

    @property
    def is_branch(self) -> bool:
        return self.normalised.startswith("dev-") or self.normalised.endswith("-dev")

    @cached_property
    def versions(self) -> tuple[str, ...]:
        """Its own and its aliases, normalised."""
        return tuple(filter(None, (self.normalised, self._branch_alias(), self.alias)))

    @cached_property
    def key(self) -> Key:
        """A branch stands where its alias does, or else above every tag."""
        version = self._branch_alias() or self.normalised
        return HIGHEST if version.startswith("dev-") else sort_key(version)

    @cached_property
    def links(self) -> Links:
        links = Links.of(self.fields)
        for group in links:
            group.pop(self.name, None)
            for name in [name for name, text in group.items() if text == SELF_VERSION]:
                aliases = () if group is links.require else self.versions[1:]
                group[name] = " || ".join((self.version, *aliases))
        return links

    @property
    def type(self) -> str:
        return (one_line(self.fields.get("type")) or "library").lower()

    @property
    def has_bundle_type(self) -> bool:
        return self.type in BUNDLE_TYPES

    @property
    def has_bundle_name(self) -> bool:
        """Many older bundles set no type, and only their code tells them from composer/ca-bundle."""
        return self.type == "library" and self.name.endswith("bundle")

    @property
    def source_url(self) -> str | None:
        """Of a git source. It may hold credentials."""
        from_git = dig(self.fields, "source", "type") in ("git", None)
        return one_line(dig(self.fields, "source", "url"), 2000) if from_git else None

    @property
    def is_from_a_path(self) -> bool:
        return bool(dig(self.fields, "dist", "type") == "path")

    @property
    def abandonment(self) -> tuple[bool, str | None]:
        return abandonment(self.fields.get("abandoned"))

    @cached_property
    def time(self) -> datetime | None:
        try:
            time = datetime.fromisoformat(self.fields["time"])
        except (KeyError, TypeError, ValueError):
            return None
        return time if time.tzinfo else time.replace(tzinfo=UTC)  # Old lock files give UTC without saying so.

    @cached_property
    def symfony(self) -> Requirements:
        return Requirements.from_links(self.links.require, self.links.conflict)

    def declares(self, minor: str, today: date) -> bool:
        """A date in the future must not vouch for a coming Symfony."""
        return self.symfony.declares(minor, min(self.time.date(), today) if self.time else date.min)

    def satisfies(self, constraint: Constraint) -> bool:
        versions = self.versions
        return constraint.admits(versions[0]) if len(versions) == 1 else any(map(constraint.admits, versions))

    def is_older_than(self, other: "Release") -> bool:
        """A branch is ahead of the lower tags that were made before its commit, and of no others."""
        tagged_since = other.is_branch and self.time and other.time and self.time > other.time
        return self.normalised != other.normalised and self.key < other.key and not tagged_since

    def _branch_alias(self) -> str | None:
        if not self.is_branch:
            return None
        named = links_in(dig(self.fields, "extra", "branch-alias")).get(self.version.lower(), "")
        numbers = named.removesuffix("-dev")
        alias = normalise(f"{numbers}-dev" if numbers[-1:] in "xX*" else f"{numbers}.x-dev")
        if alias and named.endswith("-dev") and not alias.startswith("dev-"):
            own = self.normalised.partition("9999999")[0]
            if own.startswith("dev-") or alias.startswith(own):
                return alias
        is_default = self.fields.get("default-branch") is True and self.normalised.startswith("dev-")
        return _ANY_BRANCH if is_default else None
