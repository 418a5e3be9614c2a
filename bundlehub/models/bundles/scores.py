"""Derives a bundle's displayed fields, scores it, and records one score a day for its history."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from datetime import date, datetime, timedelta
from types import MappingProxyType
from typing import Any

import peewee

from ...clock import now
from ...composer.symfony import Requirements
from ...redaction import explain
from ...scoring.facts import Facts
from ...scoring.total import FAILED, Score, Scorer
from ..database import Model, transaction
from ..fields import Text
from ..rows import assign, load_rows, save_all, tuples, upsert_rows
from .advisories import Advisory
from .bundle import ABANDONED, ACTIVE, LISTED, Bundle
from .git_data import written
from .known_rules import KnownRule
from .lookups import commits_of, readme_of, tags_of
from .packages import Package
from .runs import Run
from .search import index_bundles

log = logging.getLogger("bundlehub")

TREND = timedelta(days=30)
# The fields of `Facts` that are copied unchanged from the bundle.
_PLAIN_FACTS = {each.name for each in fields(Facts) if hasattr(Bundle, each.name)}
_PLAIN_FACTS -= {"activity", "extras", "symfony"}
_LONG_VALUES = {"readme": readme_of, "commits": commits_of, "tags": tags_of}


class ScorePoint(Model):
    bundle = peewee.ForeignKeyField(Bundle, on_delete="CASCADE", index=False)
    day = Text()  # ISO, in UTC.
    score = peewee.IntegerField()
    stars = peewee.IntegerField(null=True)

    class Meta:
        primary_key = peewee.CompositeKey("bundle", "day")


def score_runs(runs: Sequence[Run], weights: Mapping[str, float]) -> None:
    """Score the bundles of runs that the caller's transaction has locked. The caller saves the runs."""
    failed = [[each["rule"] for each in run.bundle.score_details if each["reason"] == FAILED] for run in runs]
    scores = score_bundles([run.bundle for run in runs], weights)
    for run, score, failed_before in zip(runs, scores, failed, strict=True):
        _report(run, score.errors, failed_before)


def score_bundles(bundles: Sequence[Bundle], weights: Mapping[str, float]) -> list[Score]:
    """Score and save bundles that the caller has locked. This also makes them listed."""
    if not bundles:
        return []
    KnownRule.require_all()
    scorer, today = Scorer(weights), now().date()
    packages = Package.pointing_at(bundles)
    claimed: list[Any] = [bundle.composer_name for bundle in bundles if bundle.composer_name]
    registered = {package.name for package in load_rows(Package, claimed)}
    earlier_stars = _stars_before(today - TREND, [bundle.id for bundle in bundles])
    scores = []
    for bundle in bundles:
        _settle(bundle, packages, taken=bundle.composer_name in registered)
    advisories = Advisory.of(bundles)
    for bundle in bundles:
        result = scorer.score(_facts(bundle, today, advisories[bundle.id]))
        scores.append(result)
        gained = (bundle.stars or 0) - earlier_stars.get(bundle.id, bundle.stars or 0)
        assign(bundle, score=result.total, score_details=result.details, trend=gained)
    index_bundles(bundles)
    save_all(bundles)
    points = [{"bundle": b.id, "day": today.isoformat(), "score": b.score, "stars": b.stars} for b in bundles]
    upsert_rows(ScorePoint, points)
    return scores


def rescore(ids: Iterable[int], weights: Mapping[str, float]) -> None:
    """Score again those of these bundles that are listed."""
    for chunk in peewee.chunked(ids, 100):
        with transaction():
            runs = Run.with_bundles(Run.bundle.in_(chunk) & Bundle.status.in_(LISTED), lock=True)
            score_runs(runs, weights)
            save_all(runs)


def _report(run: Run, errors: Mapping[str, BaseException], failed_before: list[str]) -> None:
    """Record each rule's error as a failure, and clear the failures of rules that now succeed."""
    for name in failed_before:
        if name not in errors:
            run.forget_failures(f"rule {name}")
            run.withdraw_complaint(f"rule {name}")
    for name, error in errors.items():
        log.error("%s: rule %s: %s", run.bundle, name, explain(error), exc_info=error)
        run.record_failure(f"rule {name}", run.queue or "score", f"rule {name}: {explain(error)}", error)


def _settle(bundle: Bundle, packages: list[Package], *, taken: bool) -> None:
    """Derive the status, package and description.

    `taken` means that Packagist has a package of the name in the bundle's composer.json.
    """
    manifest, github = bundle.manifest, bundle.github
    # A repository that changed its package's name has two on Packagist, the old one often abandoned.
    own = min(
        (package for package in packages if _belongs_to(bundle, package)),
        key=lambda package: (package.name != bundle.composer_name, package.abandoned, package.name),
        default=None,
    )
    abandoned = bundle.archived or manifest.get("abandoned") or (own and own.abandoned)
    assign(
        bundle,
        status=ABANDONED if abandoned else ACTIVE,
        package=own.name if own else None if taken else bundle.composer_name,
        replacement=(own and own.replacement) or manifest.get("replacement"),
        downloads=own and own.downloads,
        dependents=own and own.dependents,
        description=github.get("description") or manifest.get("description"),
        homepage=github.get("homepage") or manifest.get("homepage"),
        license=github.get("license") or manifest.get("license"),
    )


def _belongs_to(bundle: Bundle, package: Package) -> bool:
    return package.bundle_id == bundle.repository_id and (
        not bundle.folder or package.name == bundle.composer_name
    )


def _facts(bundle: Bundle, today: date, advisories: list[dict[str, Any]]) -> Facts:
    releases = bundle.releases
    branch = Requirements.from_json(bundle.manifest.get("symfony", {}))
    return Facts(
        today=today,
        advisories=advisories,
        extras=MappingProxyType(bundle.extras),
        **{name: getattr(bundle, name) for name in _PLAIN_FACTS},
        activity=bundle.activity.get("days", {}),
        authors=bundle.activity.get("authors", 0),
        latest_stable=releases.get("latest_stable"),
        last_release=releases.get("last"),
        last_release_at=datetime.fromisoformat(releases["last_at"]) if releases.get("last_at") else None,
        stable_releases=releases.get("stable", 0),
        symfony=bundle.symfony.split(),
        branch_symfony=branch.declared(written(bundle.last_commit_at) if bundle.last_commit_at else today),
        **bundle.traits,
        read=lambda name: _LONG_VALUES[name](bundle),
    )


def _stars_before(since: date, ids: list[int]) -> dict[int, int]:
    """Each bundle's stars on the first day from `since` on for which we know them."""
    point = ScorePoint.alias()
    first = point.select(point.stars).where(
        point.bundle == Bundle.id, point.day >= since.isoformat(), point.stars.is_null(False)
    )
    rows = Bundle.select(Bundle.id, first.order_by(point.day).limit(1)).where(Bundle.id.in_(ids))
    return {id: stars for id, stars in tuples(rows) if stars is not None}
