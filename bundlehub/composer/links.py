"""A release's links to other packages: `require`, `conflict`, `replace` and `provide`."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from .constraints import MAX_LENGTH, parse_constraint

SELF_VERSION = "self.version"

_NAME = re.compile(r"[a-z0-9]++(?:[_.-][a-z0-9]++)*+/[a-z0-9]++(?:(?:--|[_.-])[a-z0-9]++)*+")
_PLATFORM = re.compile(
    r"php(-64bit|-ipv6|-zts|-debug)?|hhvm|(ext|lib)-[a-z0-9_.-]+|composer(-(plugin|runtime)-api)?"
)


class Links(NamedTuple):
    """Each maps a package's name, in lower case, to a constraint."""

    require: dict[str, str] = {}
    conflict: dict[str, str] = {}
    replace: dict[str, str] = {}
    provide: dict[str, str] = {}

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> "Links":
        return cls(*map(links_in, map(fields.get, cls._fields)))

    def to_json(self) -> dict[str, Any]:
        """As composer.json spells them."""
        return {kind: links for kind, links in self._asdict().items() if links}


def links_in(value: Any) -> dict[str, str]:
    if not isinstance(value, dict):
        return {}
    return {package.lower(): text for package, text in value.items() if isinstance(text, str)}


def is_refused(constraint: str) -> bool:
    """Whether Composer would reject the constraint. One that is too long for us to parse may be valid."""
    return (
        constraint != SELF_VERSION and len(constraint) <= MAX_LENGTH and parse_constraint(constraint) is None
    )


def is_package_name(name: str) -> bool:
    return len(name) <= 200 and bool(_NAME.fullmatch(name))


def is_platform(name: str) -> bool:
    """PHP, its extensions and Composer itself, which the machine supplies."""
    return "/" not in name and bool(_PLATFORM.fullmatch(name))
