"""What we keep of each followed application: its two Composer files, and the packages that it locks."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import peewee

from ...settings import Settings
from ..database import Model, engine, transaction
from ..fields import Bytes, Json, Moment, Text
from ..rows import insert_rows, load_named, tuples
from .bundle import GONE, PENDING, Bundle
from .fetched import PackagistEntry
from .packages import repository_key
from .runs import Run


class Application(Model):
    """There is a row while a followed repository has a composer.lock, even one that cannot be read."""

    bundle = peewee.ForeignKeyField(Bundle, primary_key=True, on_delete="CASCADE")
    bundle_id: int
    problem = Text(null=True)  # Why the files on the default branch could not be read.
    # The rest is from the last lock file that could be read.
    read_at = Moment(null=True)
    symfony = Text(null=True)
    php = Text(null=True)
    composer_json = Bytes(null=True)
    composer_lock = Bytes(null=True)

    @classmethod
    def followed(cls, *columns: Any) -> Any:
        """A query for the applications whose repositories still exist, by name."""
        query = cls.select(*columns).join(Bundle).where(Bundle.status != GONE)
        return query.order_by(peewee.fn.lower(Bundle.name), Bundle.id)

    @classmethod
    def why_outdated(cls) -> Any:
        """A column with the `problem`, or else with the error if the repository's last refresh failed."""
        error = Run.select(peewee.Value("its last refresh failed: ").concat(Run.last_error)).where(
            Run.bundle == cls.bundle, Run.last_error_at > Run.succeeded_at
        )
        return peewee.fn.coalesce(cls.problem, error)


class LockedPackage(Model):
    bundle = peewee.ForeignKeyField(Bundle, on_delete="CASCADE", index=False)
    name = Text(index=True)
    version = Text()  # As the lock file spells it.
    normalised = Json()  # That version and any alias of its branch, for comparing with constraints.
    direct = peewee.BooleanField()
    dev = peewee.BooleanField()
    # The key of its repository, "" for another origin, or None if it is Packagist's package of this name.
    origin = Text(null=True)
    abandoned = peewee.BooleanField()  # When the lock file was written.
    replacement = Text(null=True)

    class Meta:
        primary_key = peewee.CompositeKey("bundle", "name")


class Exposure(Model):
    """An advisory that has been announced for an application. It stays when the package is updated."""

    bundle = peewee.ForeignKeyField(Bundle, on_delete="CASCADE", index=False)
    advisory = Text()

    class Meta:
        primary_key = peewee.CompositeKey("bundle", "advisory")


class AbandonedPackage(Model):
    """Every abandoned package on Packagist, of any type, so that we need never ask about one by name."""

    name = Text(primary_key=True)
    repository = Text()  # An alias's key, whether or not we index that repository.
    replacement = Text(null=True)

    @classmethod
    def replace_all(cls, packages: Sequence[PackagistEntry], settings: Settings) -> None:
        rows = [
            {
                "name": each.name.lower(),
                "repository": repository_key(each, settings),
                "replacement": each.replacement,
            }
            for each in packages
        ]
        with transaction():
            engine().lock("abandoned packages")
            cls.delete().execute()
            insert_rows(cls, rows, "DO NOTHING")


def forget_lock_file(bundle_id: int) -> None:
    for model in (Application, LockedPackage):
        model.delete().where(model.bundle == bundle_id).execute()


def without_lock_file() -> list[str]:
    """The names of the followed repositories that have no composer.lock at present."""
    query = Bundle.select(Bundle.name).where(Bundle.is_application, Bundle.status.not_in((GONE, PENDING)))
    query = query.where(Bundle.id.not_in(Application.select(Application.bundle)))
    return sorted(name for (name,) in tuples(query))


class StoredFiles(NamedTuple):
    name: str
    composer_json: bytes | None  # None if it is missing or broken.
    composer_lock: bytes | None  # None if no lock file of it could ever be read.
    problem: str | None  # Why these are not both the files that the default branch has today.


def stored_files() -> Iterator[StoredFiles]:
    """Each application's Composer files, without credentials. Only one application is read at a time."""
    for id, name, problem in tuples(Application.followed(Bundle.id, Bundle.name, Application.why_outdated())):
        if row := load_named(Application, id):
            yield StoredFiles(name, row.composer_json, row.composer_lock, problem)
    unread = Bundle.select(Bundle.name).where(Bundle.is_application, Bundle.status == PENDING)
    for (name,) in tuples(unread.where(Bundle.id.not_in(Application.select(Application.bundle)))):
        yield StoredFiles(name, None, None, "its repository has not been read yet")
