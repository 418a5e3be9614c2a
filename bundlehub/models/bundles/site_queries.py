"""The site's queries. All that find bundles filter by `_known`, which decides who may see what."""

from datetime import date, timedelta
from typing import Any

from ...clock import now
from ..rows import tuples
from .bundle import LISTED, REMOVED, Alias, Bundle
from .lookups import BEST_FIRST
from .references import github_key, split_folder
from .runs import Run
from .scores import ScorePoint


def by_slug(slug: str, *, public_only: bool) -> Bundle | None:
    """A listed bundle by `slug_of` its name or an old name, or else by package name."""
    name, folder = split_folder(slug)
    in_folder = (Bundle.folder == folder) & Bundle.parent.in_(_named(name))
    listed = Bundle.select().where(_known(public_only), Bundle.status.in_(LISTED))
    by_package = listed.where(Bundle.package == slug.lower()).order_by(Bundle.fork, *BEST_FIRST)
    # The last query finds a renamed bundle whose alias has passed to another repository.
    by_name = listed.where(in_folder if folder else Bundle.id.in_(_named(slug)))
    ways = (by_name, by_package, listed.where(Bundle.name == slug.removeprefix("-")))
    return next((bundle for way in ways for bundle in way.limit(1)), None)


def application_id(slug: str) -> int | None:
    """The id of a followed repository, by `slug_of` its name or an old name. It is not for visitors."""
    followed = Bundle.select(Bundle.id).where(_known(public_only=False), Bundle.is_application)
    by_name = followed.where(Bundle.name == slug.removeprefix("-"))
    id: int | None = followed.where(Bundle.id.in_(_named(slug))).scalar() or by_name.scalar()
    return id


def run_of(key: str, *, public_only: bool) -> Run | None:
    """The run of the repository with this alias, whether or not it is listed yet."""
    named = Bundle.id.in_(Alias.select(Alias.bundle).where(Alias.key == key))
    return next(iter(Run.with_bundles(named & _known(public_only))), None)


def public_keys(keys: list[str]) -> set[str]:
    aliases = Alias.select(Alias.key).join(Bundle).where(Alias.key.in_(keys), _known(public_only=True))
    return {key for (key,) in tuples(aliases)}


def slug_of(name: str) -> str:
    """A bundle's name for use in a URL. A local path gets a leading dash, which no other name has."""
    return f"-{name}" if name.startswith(("/", "\\")) or name[1:3] == ":\\" else name


def was_removed(key: str) -> bool:
    return bool(Alias.select().join(Bundle).where(Alias.key == key, Bundle.status == REMOVED).exists())


def score_history(bundle: Bundle, days: int) -> list[tuple[date, int]]:
    since = (now() - timedelta(days=days)).date().isoformat()
    points = ScorePoint.select(ScorePoint.day, ScorePoint.score).order_by(ScorePoint.day)
    rows = tuples(points.where(ScorePoint.bundle == bundle.id, ScorePoint.day >= since))
    return [(date.fromisoformat(day), score) for day, score in rows]


def pushed_to(github_id: int | None, key: str) -> int | None:
    """The id of the bundle that a webhook is about. GitHub's id goes first, since it outlasts a rename."""
    known = Bundle.select(Bundle.id).where(_known(public_only=False))
    by_id = github_id and known.where(Bundle.github_id == github_id).scalar()
    return by_id or known.join(Alias).where(Alias.key == key).scalar()


def keys_of(slug: str) -> list[str]:
    """The aliases that the end of a page's address may stand for."""
    return [f"file:{slug[1:]}"] if slug.startswith("-") else [github_key(slug), slug.lower(), slug]


def _named(slug: str) -> Any:
    return Alias.select(Alias.bundle).where(Alias.key.in_(keys_of(slug)))


def _known(public_only: bool) -> Any:
    kept = Bundle.status != REMOVED
    return kept & Bundle.public & Bundle.is_no_mere_application() if public_only else kept
