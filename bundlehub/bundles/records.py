"""Bundles, as a program reads them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ..models.results import Record


@dataclass(frozen=True, slots=True)
class BundleSummary(Record):
    """A bundle in a list. `get_bundle(summary.name)` has the rest."""

    name: str
    package: str | None
    status: str
    stars: int | None
    score: int | None
    latest: str | None
    description: str | None
    symfony: tuple[str, ...]
    trend: int
    public: bool
    added_at: datetime
    last_commit_at: datetime | None


@dataclass(frozen=True, slots=True)
class Commit(Record):
    """One commit of the default branch. `date` is the committer's, in UTC."""

    sha: str
    author: str
    date: datetime
    message: str


@dataclass(frozen=True, slots=True)
class Tag(Record):
    """A git tag. `symfony` holds the minors that it allows, and `declared` those that its author meant."""

    name: str
    version: str | None
    skipped: str | None  # Why Composer does not treat the tag as a release.
    sha: str
    date: datetime
    php: str | None
    symfony: tuple[str, ...]
    declared: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Advisory(Record):
    id: str
    affected: str  # A Composer constraint.
    title: str | None
    link: str | None
    cve: str | None
    severity: str | None
    reported_at: datetime | None
    open: bool  # It affects the latest release.


@dataclass(frozen=True, slots=True)
class Points(Record):
    """What one rule gave."""

    rule: str
    points: int
    reason: str
    most: int | None = None  # Unknown for a score that version 0.1 stored.


@dataclass(frozen=True, slots=True)
class StageResult(Record):
    """How a stage's latest try ended."""

    name: str
    finished_at: datetime
    seconds: float
    error: str | None


@dataclass(frozen=True, slots=True)
class Bundle(BundleSummary):
    """All that is known of a bundle: the keys of `bundlehub show --json`."""

    url: str
    folder: str | None  # Its place in a monorepo.
    entries: tuple[str, ...]  # The names of the bundles in its folders, if it is a monorepo.
    owner: str | None
    aliases: tuple[str, ...]
    found_by: tuple[str, ...]
    homepage: str | None
    license: str | None
    topics: tuple[str, ...]
    keywords: tuple[str, ...]
    forks: int | None
    watchers: int | None
    open_issues: int | None
    archived: bool
    fork: bool
    downloads: int | None
    dependents: int | None
    replacement: str | None
    alternatives: tuple[str, ...]  # If it is abandoned, the maintained bundles that seem to do its job.
    branch: str | None
    head: str | None
    readme_path: str | None
    readme: str | None
    commits: tuple[Commit, ...]
    tags: tuple[Tag, ...]
    advisories: tuple[Advisory, ...]
    score_details: tuple[Points, ...]
    extras: Mapping[str, Any]
    reason: str | None
    stages: tuple[StageResult, ...]
    stage: str | None
    last_success: datetime | None
    last_error: str | None
    last_error_at: datetime | None
    next_attempt: datetime | None
