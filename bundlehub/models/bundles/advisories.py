"""Every security advisory that Packagist knows, so that a bundle which is added later has its own at once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

import peewee

from ...clock import now
from ...composer import advisories
from ...composer.versions import parse_version
from ..database import Model, engine, transaction
from ..fields import Json, Moment, Text
from ..queues.events import record
from ..rows import tuples, upsert_rows
from .bundle import LISTED, Bundle

# The list of changes omits withdrawn advisories, so we reload all of them this often.
RELOAD_AFTER = timedelta(days=7)
OVERLAP = timedelta(hours=1)  # This allows for our clock being ahead of Packagist's.


class Advisory(Model):
    package = Text()
    id = Text()
    facts = Json()
    fetched_at = Moment()

    class Meta:
        primary_key = peewee.CompositeKey("package", "id")

    @classmethod
    def known_until(cls) -> datetime | None:
        """The time from which to ask for changes, or None if a full reload is due."""
        first, last = (
            cls.select(cls.fetched_at).order_by(order).first() for order in (cls.fetched_at, -cls.fetched_at)
        )
        return last.fetched_at - OVERLAP if first and first.fetched_at > now() - RELOAD_AFTER else None

    @classmethod
    def store(
        cls, found: Mapping[str, Sequence[advisories.PublishedAdvisory]], asked_at: datetime, *, whole: bool
    ) -> list[int]:
        """Store the advisories, and return the ids of the listed bundles whose advisories have changed."""
        fresh = {(package, each.id): each.to_json() for package in found for each in found[package]}
        with transaction():
            engine().lock("advisories")
            known = {(row.package, row.id): row.facts for row in cls.select()}
            changed = {key[0] for key, facts in fresh.items() if known.get(key) != facts}
            if whole and fresh:  # An empty list is probably a fault, so it deletes nothing.
                changed |= {package for package, _ in known.keys() - fresh.keys()}
                cls.delete().execute()
            rows = [
                {"package": key[0], "id": key[1], "facts": fresh[key], "fetched_at": asked_at}
                for key in fresh
            ]
            upsert_rows(cls, rows)

            bundles = _holding(changed)
            record(
                ["bundle.advisory"],
                lambda: [
                    (
                        "bundle.advisory",
                        {"name": bundle.name, "public": bundle.public, "advisory": _shown(each, bundle)},
                    )
                    for bundle in bundles
                    for each in found.get(bundle.package, ())
                    if (bundle.package, each.id) not in known
                ],
            )
        return [bundle.id for bundle in bundles]

    @classmethod
    def by_package(cls, packages: Iterable[str]) -> dict[str, list[advisories.PublishedAdvisory]]:
        """Each package's advisories, newest first. Any other name gives an empty list."""
        names = list(packages)
        by_package = defaultdict(list)
        for package, facts in (
            tuples(cls.select(cls.package, cls.facts).where(cls.package.in_(names))) if names else ()
        ):
            by_package[package].append(advisories.PublishedAdvisory(**facts))
        for known in by_package.values():
            known.sort(key=lambda each: (each.reported_at or "", each.id), reverse=True)
        return by_package

    @classmethod
    def of(cls, bundles: Sequence[Bundle]) -> dict[int, list[dict[str, Any]]]:
        """Each bundle's advisories, by the bundle's id."""
        by_package = cls.by_package(bundle.package for bundle in bundles if bundle.package)
        return {
            bundle.id: [_shown(each, bundle) for each in by_package[bundle.package]] for bundle in bundles
        }


def _holding(packages: Iterable[str]) -> list[Bundle]:
    found: list[Bundle] = []
    for names in peewee.chunked(sorted(packages), 500):
        found.extend(Bundle.select().where(Bundle.package.in_(names), Bundle.status.in_(LISTED)))
    return found


def _shown(advisory: advisories.PublishedAdvisory, bundle: Bundle) -> dict[str, Any]:
    latest = parse_version(bundle.latest or "")
    return {**advisory.to_json(), "open": latest is not None and advisory.affects(latest.normalised)}
