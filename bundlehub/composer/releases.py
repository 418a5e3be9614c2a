"""One version of a package, as a Composer repository or a lock file describes it."""

from collections.abc import Mapping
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


class Release:
    """One version of a package. Its links are parsed lazily, since most releases are never examined."""

    def __init__(
        self, name: str, version: str, normalised: str, fields: Mapping[str, Any], alias: str | None = None
    ) -> None:
        """`alias` is the application's inline alias for it, as in `dev-fix as 1.2.0`."""
        self.name, self.normalised, self.fields = name, normalised, fields
        self.version = version  # As its author spells it: "v3.7.0", "dev-main", "2.x-dev".
        self.stability = stability(normalised)
        self.is_stable = self.stability == STABLE
        self.is_branch = normalised.startswith("dev-") or normalised.endswith("-dev")
        branch_alias = self._branch_alias() if self.is_branch else None
        self.aliases = tuple(filter(None, (branch_alias, alias))) if branch_alias or alias else ()
        # A branch sorts at its alias's version, or else above every tag.
        place = branch_alias or normalised
        self.key: Key = HIGHEST if place.startswith("dev-") else sort_key(place)

    @classmethod
    def of(cls, name: str, fields: Mapping[str, Any]) -> Self | None:
        """None if it has no version that Composer could read."""
        version = one_line(fields.get("version"))
        normalised = version and normalise(version)
        return cls(name, version, normalised, fields) if version and normalised else None

    def __str__(self) -> str:
        return f"{self.name} {self.version}".rstrip()

    @cached_property
    def links(self) -> Links:
        links = Links.of(self.fields)
        for group in filter(None, links):
            group.pop(self.name, None)
            if SELF_VERSION in group.values():
                own = " || ".join((self.version, *(() if group is links.require else self.aliases)))
                group.update({name: own for name, text in group.items() if text == SELF_VERSION})
        return links

    @property
    def type(self) -> str:
        return (one_line(self.fields.get("type")) or "library").lower()

    @property
    def has_bundle_type(self) -> bool:
        return self.type in BUNDLE_TYPES

    @property
    def has_bundle_name(self) -> bool:
        """Whether its name suggests a bundle.

        Many older bundles set no type, but composer/ca-bundle shows that the name alone is no proof.
        """
        return self.type == "library" and self.name.endswith("bundle")

    @property
    def source_url(self) -> str | None:
        """The URL of its git source, if it has one. It may hold credentials."""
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
        """Whether it declares this Symfony minor. A release date in the future counts as today."""
        return self.symfony.declares(minor, min(self.time.date(), today) if self.time else date.min)

    def satisfies(self, constraint: Constraint) -> bool:
        if self.is_branch or self.aliases:
            return any(map(constraint.admits, (self.normalised, *self.aliases)))
        return constraint.spans(self.key)

    def is_older_than(self, other: "Release") -> bool:
        """Compare versions. A branch counts as newer only than the lower tags that predate its commit."""
        tagged_since = other.is_branch and self.time and other.time and self.time > other.time
        return self.normalised != other.normalised and self.key < other.key and not tagged_since

    def _branch_alias(self) -> str | None:
        named = links_in(dig(self.fields, "extra", "branch-alias")).get(self.version.lower(), "")
        numbers = named.removesuffix("-dev")
        alias = normalise(f"{numbers}-dev" if numbers[-1:] in "xX*" else f"{numbers}.x-dev")
        if alias and named.endswith("-dev") and not alias.startswith("dev-"):
            own = self.normalised.partition("9999999")[0]
            if own.startswith("dev-") or alias.startswith(own):
                return alias
        is_default = self.fields.get("default-branch") is True and self.normalised.startswith("dev-")
        return _ANY_BRANCH if is_default else None
