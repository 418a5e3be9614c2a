"""What the GitHub stand-in holds: repositories and quotas."""

import math
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime


@dataclass(slots=True, eq=False)
class Repository:
    """Change any field but `name` and `id` at any time."""

    id: int
    name: str
    created: datetime
    stars: int = 0
    forks: int = 0
    watchers: int = 0
    issues: int = 0
    pull_requests: int = 0
    description: str | None = None
    homepage: str | None = None
    license: str | None = "MIT"
    topics: tuple = ("symfony-bundle",)
    language: str = "PHP"
    owner_type: str = "User"
    archived: bool = False
    fork: bool = False
    private: bool = False  # Any valid token may read it.
    pushed_at: datetime | None = datetime(2026, 1, 1, tzinfo=UTC)  # Only `push` moves it.
    deleted: bool = False
    blocked: bool = False  # 451
    forbidden: bool = False  # 403: its organisation's policy refuses the token. Strangers may read it.
    heavy: bool = False  # Any GraphQL query that asks for it times out.
    head: str | None = None  # This and `tags` (name: id, oldest first) count where there is no folder.
    tags: dict = field(default_factory=dict)

    @property
    def node_id(self):
        return f"R_{self.id}"

    @property
    def owner(self):
        return self.name.partition("/")[0]

    def visible_to(self, token):
        return not self.deleted and bool(token or not self.private)


@dataclass
class Quota:
    limit: int
    window: float
    remaining: int = 0
    reset: int = 0

    def renew(self):
        if time.time() >= self.reset:
            self.remaining, self.reset = self.limit, math.ceil(time.time() + self.window)
