"""The site's queries. Each one that finds bundles starts from `View.known`, the rule of who sees what."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from ...clock import now
from ...errors import DatabaseUnavailable
from ..database import engine
from ..rows import tuples
from . import catalogue
from .bundle import LISTED, REMOVED, Alias, Bundle
from .runs import Run
from .scores import ScorePoint

# A list of what may be shown, so that a key added to `show --json` stays private until it is named here.
_FOR_ANYONE = {"name", "status", "package", "description", "homepage", "stars", "forks", "watchers"}
_FOR_ANYONE |= {"open_issues", "downloads", "license", "topics", "keywords", "archived", "fork", "public"}
_FOR_ANYONE |= {"replacement", "latest", "score", "score_details", "owner", "branch", "head", "symfony"}
_FOR_ANYONE |= {"readme_path", "readme", "commits", "tags", "advisories", "dependents", "last_success"}


@dataclass(frozen=True)
class View:
    """The catalogue as the operator sees it, or a colleague, or anybody."""

    operator: bool
    sees_private: bool = False

    @property
    def known(self) -> Any:
        kept = Bundle.status != REMOVED
        return kept if self.operator or self.sees_private else kept & Bundle.public

    @property
    def listed(self) -> Any:
        return self.known & Bundle.status.in_(LISTED)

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

    def known_keys(self, keys: list[str]) -> set[str]:
        return {
            key
            for (key,) in tuples(Alias.select(Alias.key).join(Bundle).where(Alias.key.in_(keys), self.known))
        }

    def in_full(self, bundle: Bundle) -> dict[str, Any]:
        facts = catalogue.in_full(bundle)
        return facts if self.operator else {key: facts[key] for key in facts if key in _FOR_ANYONE}


def slug_of(name: str) -> str:
    """A bundle's name as part of an address. A local path gets a dash, with which no other name starts."""
    return f"-{name}" if name.startswith(("/", "\\")) or name[1:3] == ":\\" else name


def owner_of(bundle: Bundle) -> str | None:
    """As `find_bundles` takes it: LOGIN on GitHub, HOST/LOGIN elsewhere."""
    if (owner := bundle.owner) is None:
        return None
    return owner.login if bundle.on_github else f"{owner.host}/{owner.login}"


def was_removed(key: str) -> bool:
    return bool(Alias.select().join(Bundle).where(Alias.key == key, Bundle.status == REMOVED).exists())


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


def drop_dead_connection() -> None:
    """Each thread has a connection of its own, which a restart may have ended while the thread was idle."""
    database = engine()
    if not database.is_closed():
        with suppress(DatabaseUnavailable):
            database.execute_sql("SELECT 1")
