"""What a rule is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

from ..clock import now


@dataclass(frozen=True, slots=True, kw_only=True)
class Facts:
    """What is stored of a bundle. Every field has a default, so a test names only those that it needs."""

    today: date = field(default_factory=lambda: now().date())
    extras: Mapping[str, Any] = field(default_factory=dict)  # What each of your stages returned, by its name.

    # These are as in `show --json`. A count is None where it is unknown.
    name: str = "acme/FooBundle"
    url: str = "https://github.com/acme/FooBundle.git"
    package: str | None = None
    status: str = "active"
    description: str | None = None
    homepage: str | None = None
    license: str | None = None
    topics: Sequence[str] = ()
    keywords: Sequence[str] = ()
    stars: int | None = None
    forks: int | None = None
    watchers: int | None = None
    open_issues: int | None = None
    downloads: int | None = None
    dependents: int | None = None
    advisories: Sequence[Mapping[str, Any]] = ()
    archived: bool = False
    fork: bool = False
    public: bool = False
    latest: str | None = None
    symfony: Sequence[str] = ()
    last_commit_at: datetime | None = None

    activity: Mapping[str, int] = field(default_factory=dict)  # Commits by people on each ISO day.
    authors: int = 0
    latest_stable: str | None = None
    last_release: str | None = None  # The most recently dated stable tag.
    last_release_at: datetime | None = None
    stable_releases: int = 0
    branch_symfony: Sequence[str] = ()  # The minors that the default branch declares.
    readme_bytes: int = 0
    docs: bool = False
    tests: bool = False
    ci: bool = False
    license_file: bool = False

    # Loads the long values below, only when a rule asks for them.
    read: Callable[[str], Any] = field(default=lambda name: None, repr=False, compare=False)

    @property
    def abandoned(self) -> bool:
        return self.status == "abandoned"

    @property
    def readme(self) -> str | None:
        text: str | None = self.read("readme")
        return text

    @property
    def commits(self) -> Sequence[Mapping[str, Any]]:
        return self.read("commits") or []

    @property
    def tags(self) -> Sequence[Mapping[str, Any]]:
        return self.read("tags") or []
