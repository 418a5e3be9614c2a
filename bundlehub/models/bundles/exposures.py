"""Matches applications' packages with advisories, and announces each application and advisory once."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from ...composer.advisories import PublishedAdvisory
from ...settings import Settings
from ..database import engine
from ..queues.events import Happening, Subscription, record
from ..rows import insert_rows, tuples
from .advisories import Advisory
from .applications import Exposure, LockedPackage
from .bundle import GONE, Bundle

EVENT = "application.exposed"


class Match(NamedTuple):
    """An advisory that affects the version of a package which an application has locked."""

    bundle_id: int
    name: str
    package: str
    version: str
    advisory: PublishedAdvisory

    def as_event(self) -> Happening:
        about = {"name": self.name, "public": False, "package": self.package, "version": self.version}
        return EVENT, about | {"advisory": self.advisory.to_json()}


def may_ask_packagist(settings: Settings) -> bool:
    """With its source disabled, only once an application is added by hand or `EVENT` has a subscriber."""
    return bool(
        "packagist" not in settings.sources.disabled
        or any(EVENT in events for events in Subscription.current().values())
        or Bundle.select().where(Bundle.is_application, Bundle.trusted).exists()
    )


def knows_advisories(settings: Settings) -> bool:
    """Whether an application without a match may be said to have no advisories."""
    return may_ask_packagist(settings) and bool(Advisory.select().exists())


def matches(ids: Collection[int] | None = None) -> Iterator[Match]:
    """The matches of these applications, or of all, one application after another."""
    with_advisories = LockedPackage.name.in_(Advisory.select(Advisory.package))
    columns = (LockedPackage.name, LockedPackage.version, LockedPackage.normalised)
    query: Any = LockedPackage.select(Bundle.id, Bundle.name, *columns).join(Bundle)
    query = query.where(with_advisories, Bundle.status != GONE).order_by(Bundle.id, LockedPackage.name)
    rows = tuples(query if ids is None else query.where(Bundle.id.in_(list(ids))))
    known = Advisory.by_package({package for _, _, package, _, _ in rows})
    for id, name, package, version, normalised in rows:
        for advisory in known[package]:
            if any(map(advisory.affects, normalised)):
                yield Match(id, name, package, version, advisory)


def once_each(found: Iterable[Match]) -> dict[tuple[int, str], Match]:
    """The first match of each application and advisory. One advisory may name several packages."""
    first: dict[tuple[int, str], Match] = {}
    for match in found:
        first.setdefault((match.bundle_id, match.advisory.id), match)
    return first


def announce_exposures(ids: Collection[int] | None = None) -> None:
    """Record an event for each new match. Call it in the transaction that stores a lock file or advisories.

    Those transactions take turns from here to their commit. So when a lock file and an advisory arrive
    together, the later of the two sees both, and sees what the earlier has announced.
    """
    engine().lock("exposures")
    announced = Exposure.select(Exposure.bundle, Exposure.advisory)
    old = set(tuples(announced if ids is None else announced.where(Exposure.bundle.in_(list(ids)))))
    if new := {key: match for key, match in once_each(matches(ids)).items() if key not in old}:
        insert_rows(Exposure, [{"bundle": id, "advisory": advisory} for id, advisory in new])
        record([EVENT], lambda: [match.as_event() for match in new.values()])
