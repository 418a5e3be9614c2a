"""The site's queries. Each one that finds bundles starts from `View.known`, the rule of who sees what."""

import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import peewee

from ...clock import in_seconds, now
from ...errors import DatabaseUnavailable
from ..database import engine, transaction
from ..failures import Failure
from ..leases import Lease
from ..rows import tuples
from . import catalogue
from .bundle import LISTED, REMOVED, Alias, Bundle, Owner
from .runs import Run
from .scores import ScorePoint
from .search import search

SORTS = ("best", "trending", "newest", "updated")
_SUMMARY = (
    *catalogue.ROW,
    *(Bundle.id, Bundle.public, Bundle.trend, Bundle.symfony, Bundle.added_at, Bundle.last_commit_at),
)
# A list of what may be shown, so that a key added to `show --json` stays private until it is named here.
_FOR_ANYONE = {"name", "status", "package", "description", "homepage", "stars", "forks", "watchers"}
_FOR_ANYONE |= {"open_issues", "downloads", "license", "topics", "keywords", "archived", "fork", "public"}
_FOR_ANYONE |= {"replacement", "latest", "score", "score_details", "owner", "branch", "head", "symfony"}
_FOR_ANYONE |= {"readme_path", "readme", "commits", "tags", "advisories", "dependents", "last_success"}


@dataclass(frozen=True)
class Filter:
    words: str = ""  # With words the order is by relevance, and otherwise `sort`.
    sort: str = "best"
    symfony: str | None = None
    owner: str | None = None  # LOGIN on GitHub, HOST/LOGIN elsewhere.


@dataclass(frozen=True)
class View:
    """The catalogue as the operator sees it, or as anybody does."""

    operator: bool

    @property
    def known(self) -> Any:
        kept = Bundle.status != REMOVED
        return kept if self.operator else kept & Bundle.public

    @property
    def listed(self) -> Any:
        return self.known & Bundle.status.in_(LISTED)

    def bundles(self, wanted: Filter, offset: int, limit: int) -> tuple[list[Bundle], int]:
        """One page of summaries, and how many there are in all."""
        query = search(wanted.words, symfony=wanted.symfony)
        if not wanted.words:
            query = _sorted(query, wanted.sort)
        query = query.select(Bundle.id).where(self.known)
        if wanted.owner:
            keys = [f"github/{wanted.owner.lower()}", wanted.owner.lower()]
            query = query.where(
                Bundle.id.in_(Bundle.select(Bundle.id).join(Owner).where(Owner.key.in_(keys)))
            )
        # Sorting bare ids keeps a late page as quick as the first.
        ids = [id for (id,) in tuples(query.offset(offset).limit(limit))]
        found = {each.id: each for each in Bundle.select(*_SUMMARY).where(Bundle.id.in_(ids), self.listed)}
        total = offset + len(ids) if 0 < len(ids) < limit else query.count()
        return [found[id] for id in ids if id in found], total

    def bundle(self, slug: str) -> Bundle | None:
        """By `slug_of` its name or an old name, or else by package name."""
        keys = (
            [f"file:{slug[1:]}"] if slug.startswith("-") else [f"github:{slug.lower()}", slug.lower(), slug]
        )
        listed = Bundle.select().where(self.listed)
        by_package = listed.where(Bundle.package == slug.lower()).order_by(Bundle.fork, *catalogue.BEST_FIRST)
        # The last finds a renamed bundle whose alias has passed to another repository.
        ways = (listed.join(Alias).where(Alias.key.in_(keys)), by_package, listed.where(Bundle.name == slug))
        return next((bundle for way in ways for bundle in way.limit(1)), None)

    def run(self, key: str) -> Run | None:
        """The run of the repository with this alias, whether or not it is listed yet."""
        named = Bundle.id.in_(Alias.select(Alias.bundle).where(Alias.key == key))
        return next(iter(Run.with_bundles(named & self.known)), None)

    def in_full(self, bundle: Bundle) -> dict[str, Any]:
        facts = catalogue.in_full(bundle)
        return facts if self.operator else {key: facts[key] for key in facts if key in _FOR_ANYONE}


def slug_of(name: str) -> str:
    """A bundle's name as part of an address. A local path gets a dash, with which no other name starts."""
    return f"-{name}" if name.startswith(("/", "\\")) or name[1:3] == ":\\" else name


def owner_of(bundle: Bundle) -> str | None:
    """As `Filter.owner` spells it."""
    if (owner := bundle.owner) is None:
        return None
    return owner.login if bundle.on_github else f"{owner.host}/{owner.login}"


def score_history(bundle: Bundle, days: int) -> list[tuple[date, int]]:
    since = (now() - timedelta(days=days)).date().isoformat()
    points = ScorePoint.select(ScorePoint.day, ScorePoint.score).order_by(ScorePoint.day)
    rows = tuples(points.where(ScorePoint.bundle == bundle.id, ScorePoint.day >= since))
    return [(date.fromisoformat(day), score) for day, score in rows]


def pushed_to(github_id: int | None, key: str) -> int | None:
    """The id of the bundle that a webhook is about. GitHub's id goes first, since it outlasts a rename."""
    known = Bundle.select(Bundle.id).where(View(operator=True).known)
    by_id = github_id and known.where(Bundle.github_id == github_id).scalar()
    return by_id or known.join(Alias).where(Alias.key == key).scalar()


def latest_failures(limit: int) -> tuple[list[Failure], int]:
    return list(Failure.select().order_by(Failure.id.desc()).limit(limit)), Failure.select().count()


def is_spent(allowance: str, limit: int) -> bool:
    uses = Lease.select().where(Lease.name.startswith(f"{allowance}#"), Lease.until > now())
    return bool(uses.count() >= limit)


def spend(allowance: str, limit: int, seconds: float) -> bool:
    """Use up one of `limit` turns for so many seconds, in all processes. False if none is left."""
    with transaction():
        engine().lock(allowance)
        if is_spent(allowance, limit):
            return False
        Lease.insert(name=f"{allowance}#{uuid.uuid4().hex}", until=in_seconds(seconds)).execute()
        return True


def drop_dead_connection() -> None:
    """Each thread has a connection of its own, which a restart may have ended while the thread was idle."""
    database = engine()
    if not database.is_closed():
        with suppress(DatabaseUnavailable):
            database.execute_sql("SELECT 1")


def _sorted(query: Any, sort: str) -> Any:
    if sort == "trending":
        return query.where(Bundle.trend > 0).order_by(Bundle.trend.desc(), *catalogue.BEST_FIRST)
    if sort == "newest":
        return query.order_by(Bundle.added_at.desc(), Bundle.id.desc())
    if sort == "updated":
        # A commit dated years ahead must not hold the first place until then.
        plausible = Bundle.last_commit_at < now() + timedelta(days=1)
        when = peewee.Case(None, [(plausible, Bundle.last_commit_at)])
        return query.order_by(when.desc(nulls="last"), Bundle.id)
    return query
