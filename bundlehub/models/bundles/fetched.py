"""What git, the hosts and Packagist tell us, as plain data. Every datetime has a time zone."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...composer.manifest import Manifest


@dataclass(frozen=True)
class Refs:
    """Where the default branch and the tags point. `tags` maps a name to the id in its ref, unpeeled."""

    branch: str
    head: str
    tags: dict[str, str]

    @cached_property
    def fingerprint(self) -> str:
        state = repr((self.branch, self.head, sorted(self.tags.items())))
        return hashlib.sha256(state.encode()).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class Outline:
    """What search knows of a bundle besides its README and composer.json."""

    files: str = ""  # The names of its classes, its pages and their folders, with commas between them.
    options: str = ""  # The keys of its configuration, likewise.
    docs: str = ""  # The start of its first pages.


@dataclass(frozen=True, slots=True)
class Contents:
    """What the head of the default branch holds, at its root or in one folder."""

    readme_path: str | None = None
    readme: bytes | None = None
    composer_json: bytes | None = None
    bundle_class: str | None = None  # The path of a class that makes the repository itself a bundle.
    application: bool = False  # It has a kernel and a front controller or console of its own.
    docs: bool = False
    tests: bool = False
    ci: bool = False
    license_file: bool = False
    own_code: bool = False  # It has classes at its top or directly in src/.
    # The package in each folder that is a bundle, or None where the folder's composer.json is broken.
    folders: dict[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class FetchedCommit:
    sha: str
    author: str
    date: datetime
    message: str


@dataclass(frozen=True, slots=True)
class FetchedTag:
    name: str
    commit: str
    date: datetime
    manifest: Manifest | None  # None where the tag has no readable composer.json.


@dataclass(frozen=True, slots=True)
class History:
    commits: list[FetchedCommit]  # The latest 30, newest first.
    tags: list[FetchedTag]  # Every tag that ends at a commit.
    activity: dict[str, int]  # Commits by people, not bots, on each ISO day of the last year.
    authors: int  # How many people made those commits.
    last_commit_at: datetime | None  # The latest commit by a person, however old.


@dataclass(frozen=True, slots=True)
class GitHubRefs:
    """What GitHub's API shows of the refs: enough to see a change without asking git."""

    branch: str | None
    head: str | None
    tag_count: int
    newest_tags: dict[str, str]


@dataclass(frozen=True, slots=True, kw_only=True)
class HostedRepository:
    """What a host's API tells of a repository. None is unknown."""

    name: str  # OWNER/NAME or GROUP/…/NAME, as the host spells it today.
    description: str | None
    homepage: str | None = None
    stars: int
    forks: int | None
    watchers: int | None = None
    open_issues: int | None
    license: str | None = None
    topics: tuple[str, ...]
    archived: bool
    fork: bool
    private: bool
    pushed_at: datetime | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class GitHubRepository(HostedRepository):
    id: int
    node_id: str
    owner_id: int | None
    owner_kind: str  # "user" or "organization"
    refs: GitHubRefs | None = None  # Only GraphQL tells these.


@dataclass(frozen=True, slots=True)
class PackagistEntry:
    """One entry of Packagist's list."""

    name: str
    repository: str
    abandoned: bool = False
    replacement: str | None = None
