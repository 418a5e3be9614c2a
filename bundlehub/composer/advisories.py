"""Security advisories, as Packagist publishes them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

from .constraints import MAX_LENGTH, parse_constraint
from .manifest import objects_in, one_line, web_address

_FIRST_BOUND = re.compile(r"[>=<^~]*[\d.]+")


@dataclass(frozen=True, slots=True)
class PublishedAdvisory:
    """One advisory. A package's metadata file has only the first two fields, and the API has the rest."""

    id: str
    affected: str  # A constraint.
    title: str | None = None
    link: str | None = None
    cve: str | None = None
    severity: str | None = None
    reported_at: str | None = None
    other_ids: Sequence[str] = ()  # Such as GitHub's, by which composer.json may ignore it.

    def affects(self, normalised: str) -> bool:
        return is_affected(self.affected, normalised)

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "other_ids"}


def is_affected(affected: str, normalised: str) -> bool:
    """Of an invalid constraint, Composer keeps the first bound: `<=3.20-test2` counts as `<=3.20`."""
    constraint = parse_constraint(affected)
    if constraint is None and (bound := _FIRST_BOUND.match(affected)):
        constraint = parse_constraint(bound[0])
    return constraint is not None and constraint.admits(normalised)


def advisories_in(entries: Any) -> list[PublishedAdvisory]:
    return list(filter(None, map(_advisory, objects_in(entries))))


def _advisory(entry: dict[str, Any]) -> PublishedAdvisory | None:
    id, affected = one_line(entry.get("advisoryId")), one_line(entry.get("affectedVersions"), MAX_LENGTH)
    if not id or not affected:
        return None
    reported_at = None
    with suppress(KeyError, TypeError, ValueError):
        time = datetime.fromisoformat(entry["reportedAt"])
        reported_at = time.replace(tzinfo=time.tzinfo or UTC).isoformat(timespec="seconds")
    return PublishedAdvisory(
        id,
        affected,
        title=one_line(entry.get("title"), 500),
        link=web_address(entry.get("link")),
        cve=one_line(entry.get("cve")),
        severity=one_line(entry.get("severity")),
        reported_at=reported_at,
        other_ids=[id for each in objects_in(entry.get("sources")) if (id := one_line(each.get("remoteId")))],
    )
