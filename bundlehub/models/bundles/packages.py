"""What Packagist says of each package: its repository, whether it is abandoned, and its downloads."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import timedelta

import peewee

from ...clock import now
from ...errors import BadReference
from ...settings import Settings
from ..database import Model, transaction
from ..fields import Moment, Text
from ..rows import assign, insert_rows, save_all
from . import fetched
from .bundle import GONE, MONOREPO, REJECTED, REMOVED, Alias, Bundle
from .references import parse_remote_reference

DOWNLOADS_MAX_AGE = timedelta(days=7)
FORGOTTEN_AFTER = timedelta(days=3)


class Package(Model):
    name = Text(primary_key=True)
    repository = Text(index=True)  # An alias's key, whether or not we index that repository.
    abandoned = peewee.BooleanField()
    replacement = Text(null=True)
    listed_at = Moment()
    downloads = peewee.BigIntegerField(null=True)
    dependents = peewee.IntegerField(null=True)
    downloads_at = Moment(null=True)

    bundle_id: int | None  # Set by `pointing_at`.

    @classmethod
    def record(cls, packages: Sequence[fetched.PackagistEntry], settings: Settings) -> list[int]:
        """Store part of Packagist's list, and return the ids of the bundles that it changes."""
        rows = {package.name.lower(): _values(package, settings) for package in packages}
        with transaction():
            known = {row.name: row for row in cls.select().where(cls.name.in_(list(rows)))}
            changed = [name for name in rows if name not in known]
            repositories = [rows[name]["repository"] for name in changed]
            for name, row in known.items():
                before = row.repository
                assign(row, **rows[name])
                if row.is_dirty():
                    changed.append(name)
                    repositories += [before, row.repository]
                row.listed_at = now()
            save_all(known.values())
            new = [{"name": name, **rows[name], "listed_at": now()} for name in rows if name not in known]
            insert_rows(cls, new, "DO NOTHING")
        return _bundles(changed, repositories)

    @classmethod
    def forget_unlisted(cls) -> None:
        """Delete the packages that have been missing from the list for days.

        A single incomplete list must not free a package's name for a fork to claim.
        """
        if newest := cls.select(cls.listed_at).order_by(cls.listed_at.desc()).first():
            with transaction():
                cls.delete().where(cls.listed_at < newest.listed_at - FORGOTTEN_AFTER).execute()

    @classmethod
    def pointing_at(cls, bundles: Iterable[Bundle]) -> list["Package"]:
        """The packages of these bundles' repositories, each with `bundle_id` set."""
        query = cls.select(cls, Alias.bundle.alias("bundle_id")).join(Alias, on=Alias.key == cls.repository)
        return list(query.where(Alias.bundle.in_([bundle.repository_id for bundle in bundles])).objects())

    @classmethod
    def with_stale_downloads(cls) -> list["Package"]:
        """The packages to refresh tonight: about a seventh, so that the requests spread over a week."""
        stale = cls.downloads_at.is_null() | (cls.downloads_at < now() - DOWNLOADS_MAX_AGE)
        query = cls.select().join(Alias, on=Alias.key == cls.repository).join(Bundle)
        query = query.where(stale, Bundle.status.not_in((GONE, MONOREPO, REJECTED, REMOVED)))
        order = (cls.downloads_at.asc(nulls="first"), Bundle.stars.desc(nulls="last"), cls.name)
        return list(query.order_by(*order).limit(max(cls.select().count() // 7, 100)))

    def record_use(self, **counts: int | None) -> list[int]:
        """Store `downloads` and `dependents`, keeping the last value where one is None."""
        assign(
            self, **{name: count for name, count in counts.items() if count is not None}, downloads_at=now()
        )
        save_all([self])
        return _bundles([], [self.repository])


def repository_key(package: fetched.PackagistEntry, settings: Settings) -> str:
    """Empty if its repository's address cannot be read."""
    with suppress(BadReference):
        return parse_remote_reference(package.repository, settings).key
    return ""


def _values(package: fetched.PackagistEntry, settings: Settings) -> dict[str, object]:
    repository = repository_key(package, settings)
    return {"repository": repository, "abandoned": package.abandoned, "replacement": package.replacement}


def _bundles(names: list[str], repositories: list[object]) -> list[int]:
    owners = Alias.select(Alias.bundle).where(Alias.key.in_(repositories))
    claimants = Bundle.select(Bundle.id).where(Bundle.composer_name.in_(names))
    return sorted({id for (id,) in (*owners.tuples(), *(claimants.tuples() if names else ()))})
