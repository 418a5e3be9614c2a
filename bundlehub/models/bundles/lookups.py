"""Reads the catalogue: look-ups, counts, and one bundle in full."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from peewee import chunked, fn

from ...clock import iso, now
from ...composer.versions import parse_version
from ...errors import BadInput, BadReference
from ...settings import Settings
from ..rows import tuples
from .advisories import Advisory
from .bundle import GONE, LISTED, REJECTED, REMOVED, Alias, Bundle, Finding
from .git_data import Commit, KnownRefs, Readme, Tag, written
from .monorepos import entries_of, meant_by, meant_by_package
from .packages import Package
from .references import Reference, parse_reference, split_folder, without_credentials
from .runs import BEGIN, Run
from .stage_results import StageResult

BEST_FIRST = (Bundle.score.desc(nulls="last"), Bundle.stars.desc(nulls="last"), Bundle.id)


def find(text: str, settings: Settings) -> Bundle | None:
    """Find a bundle by any spelling of its repository, old names included, or else by its package name."""
    reference, repository = find_repository(text, settings)
    bundle = repository and meant_by(reference, repository)
    # Adding a package's name as if it were a repository's leaves an empty row, which must not hide it.
    if bundle and (bundle.status != GONE or bundle.score is not None):
        return bundle
    return by_package(text.strip()) or bundle


def find_repository(text: str, settings: Settings) -> tuple[Reference, Bundle | None]:
    """What the text refers to, and the row of that repository if it has one."""
    with suppress(BadReference):
        reference = parse_reference(text, settings)
        if repository := by_key(reference.key):
            return reference, repository
    # The name localhost:3000/acme/foo would parse as an SSH address, so also try the text as a key.
    key, folder = split_folder(text)
    return Reference(key, key, key, folder=folder), by_key(key)


def must_find(text: str, settings: Settings) -> Bundle:
    if (bundle := find(text, settings)) is None:
        raise BadInput(
            f"{without_credentials(text)[:200]} is not in the catalogue; `bundlehub add` puts it there"
        )
    return bundle


def by_key(key: str) -> Bundle | None:
    bundle: Bundle | None = (
        Bundle.select().join(Alias).where(Alias.key == key, Bundle.status != REMOVED).first()
    )
    return bundle


def by_package(name: str) -> Bundle | None:
    """Find the bundle that Packagist names for a package. If it names none, prefer an original to a fork."""
    if package := Package.get_or_none(Package.name == name.lower()):
        repository = by_key(package.repository)
        return repository and meant_by_package(package.name, repository)
    claimants = Bundle.select().where(Bundle.package == name.lower())
    order = (Bundle.status.not_in(LISTED), Bundle.fork, Bundle.stars.desc(nulls="last"), Bundle.id)
    bundle: Bundle | None = claimants.order_by(*order).first()
    return bundle


def key_of(bundle: Bundle) -> str:
    """An alias that leads to the bundle's repository: its name, unless another repository has taken that."""
    aliases, name = Alias.select().where(Alias.bundle == bundle.repository_id), bundle.repository_name
    return next((alias.key for alias in sorted(aliases, key=lambda alias: alias.name != name)), "")


def unknown(references: list[Reference]) -> list[Reference]:
    keys = [reference.key for reference in references]
    known = {alias.key for alias in Alias.select(Alias.key).where(Alias.key.in_(keys))}
    return [reference for reference in references if reference.key not in known]


def runs_by_key(keys: list[str]) -> list[Run]:
    """The runs, with their bundles, that these aliases lead to; each once."""
    runs: dict[int, Run] = {}
    for chunk in chunked(keys, 500):
        ids = dict(tuples(Alias.select(Alias.key, Alias.bundle).where(Alias.key.in_(chunk))))
        found = {run.bundle_id: run for run in Run.with_bundles(Run.among(ids.values()))}
        runs |= {ids[key]: found[ids[key]] for key in chunk if ids.get(key) in found}
    return list(runs.values())


def stages_by_key(keys: list[str], which: Any) -> dict[str, str]:
    """The stage that is due for each of these aliases whose run matches, or that of one of its entries."""
    stages = Alias.select(Alias.key, Run.stage)
    own = stages.join(Run, on=Run.bundle == Alias.bundle)
    entries = stages.join(Bundle, on=Bundle.parent == Alias.bundle).join(Run, on=Run.bundle == Bundle.id)
    # One statement, or it could miss the moment at which a repository hands over to its entries.
    queries = (
        entries.where(which, Alias.key.in_(chunk)) + own.where(which, Alias.key.in_(chunk))
        for chunk in chunked(keys, 400)
    )
    return {key: stage for query in queries for key, stage in tuples(query)}


def troubled(which: Any) -> list[Run]:
    """The matching runs that failed or are delayed. Of each bundle, only the id and name are loaded."""
    query = Run.select(Run, Bundle.id, Bundle.name).join(Bundle).order_by(Run.bundle)
    return list(query.where(which, Run.has_failed() | Run.delayed_by.is_null(False)))


def stalest(limit: int) -> list[Run]:
    """The runs of the listed bundles that have gone longest without a successful refresh."""
    query = Run.select(Run, Bundle.id, Bundle.name, Bundle.added_at).join(Bundle)
    last = fn.coalesce(Run.succeeded_at, Bundle.added_at)
    return list(query.where(Bundle.status.in_(LISTED)).order_by(last, Run.bundle).limit(limit))


def stalest_undescribed(*, idle: bool) -> Run | None:
    """The run whose bundle has lacked GitHub's facts longest.

    With `idle` it looks among bundles with no open run, and otherwise among runs that have yet to begin.
    """
    state = Run.stage.is_null() if idle else Run.stage == BEGIN
    query = Run.select(Run, Bundle).join(Bundle)
    query = query.where(Run.describe_at <= now(), state, Bundle.on_github, Bundle.parent.is_null())
    query = query.where(Bundle.status.not_in((GONE, REJECTED, REMOVED)))
    run: Run | None = query.order_by(Bundle.described_at.asc(nulls="first"), Bundle.id).first()
    return run


def counts() -> dict[str, int]:
    query = Bundle.select(Bundle.status, fn.count(Bundle.id)).where(Bundle.status != REMOVED)
    query = query.where(Bundle.is_no_mere_application())
    return dict(tuples(query.group_by(Bundle.status).order_by(Bundle.status)))


def tally(since: datetime) -> dict[str, int]:
    """Count the bundles that were added, were refreshed or failed since a time."""
    requested = Run.requested_since(since)
    return {
        "new": Bundle.select().where(Bundle.added_at >= since).count(),
        "refreshed": Run.count(requested & (Run.succeeded_at >= since)),
        "failed": Run.count(requested & Run.has_failed()),
    }


def in_full(bundle: Bundle) -> dict[str, Any]:
    """The bundle as `show --json` prints it."""
    plain = ["name", "url", "status", "package", "description", "homepage", "stars", "forks", "watchers"]
    plain += ["open_issues", "downloads", "license", "topics", "keywords", "archived", "fork"]
    plain += ["replacement", "latest", "score", "score_details", "extras", "trend", "dependents"]
    readme = Readme.get_or_none(Readme.bundle == bundle.id)
    refs = KnownRefs.select(KnownRefs.branch, KnownRefs.head).where(KnownRefs.bundle == bundle.id).first()
    aliases = Alias.select().where(Alias.bundle == bundle.id).order_by(Alias.key)
    findings = Finding.select().where(Finding.bundle == bundle.repository_id).order_by(Finding.found_at)
    return {
        **{name: getattr(bundle, name) for name in plain},
        "public": bundle.is_open_to_visitors,
        "added_at": iso(bundle.added_at),
        "last_commit_at": iso(bundle.last_commit_at),
        "reason": bundle.rejection,
        "folder": bundle.folder or None,
        "entries": [entry.name for entry in entries_of(bundle)],
        "owner": bundle.owner and bundle.owner.login,
        "aliases": [alias.name for alias in aliases if alias.name.lower() != bundle.name.lower()],
        "found_by": [finding.source for finding in findings],
        "branch": refs and refs.branch,
        "head": refs and refs.head,
        "symfony": bundle.symfony.split(),
        "readme_path": readme and readme.path,
        "readme": readme and readme.text,
        "commits": commits_of(bundle),
        "tags": tags_of(bundle),
        "advisories": Advisory.of([bundle])[bundle.id],
        "stages": stages_of(bundle),
        **freshness(Run.get_by_id(bundle.id)),
    }


def readme_of(bundle: Bundle) -> str | None:
    readme = Readme.get_or_none(Readme.bundle == bundle.id)
    return readme.text if readme else None


def commits_of(bundle: Bundle) -> list[dict[str, Any]]:
    commits = Commit.select().where(Commit.bundle == bundle.id).order_by(Commit.position)
    return [{"sha": c.sha, "author": c.author, "date": iso(c.date), "message": c.message} for c in commits]


def tags_of(bundle: Bundle) -> list[dict[str, Any]]:
    """Highest version first."""
    today, tags = now().date(), []
    for tag in Tag.select().where(Tag.bundle == bundle.id).order_by(Tag.position):
        version, requirements = None if tag.skipped else parse_version(tag.name), tag.requirements
        allowed = requirements.minors(today) if requirements else []
        declared = requirements.declared(written(tag.date)) if requirements else []
        tags.append(
            {
                "name": tag.name,
                "version": version and version.text,
                "skipped": tag.skipped,
                "sha": tag.sha,
                "date": iso(tag.date),
                "php": tag.php,
                "symfony": allowed,
                "declared": [minor for minor in allowed if minor in declared],
            }
        )
    return tags


def stages_of(bundle: Bundle) -> list[dict[str, Any]]:
    return [
        {
            "name": each.name,
            "finished_at": iso(each.finished_at),
            "seconds": each.milliseconds / 1000,
            "error": each.error,
        }
        for each in StageResult.of(bundle)
    ]


def freshness(run: Run) -> dict[str, Any]:
    """The state of a bundle's refresh. `next_attempt` is None if nothing is queued before the next night."""
    return {
        "stage": run.stage and run.stage.strip("()"),
        "last_success": iso(run.succeeded_at),
        "last_error": run.last_error,
        "last_error_at": iso(run.last_error_at),
        "next_attempt": iso(run.due_at),
    }
