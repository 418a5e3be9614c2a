"""Plans an application's upgrade to a Symfony version. Importing this loads the solver."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from ..clock import now
from ..composer.application import read_application
from ..composer.lock import read_lock
from ..composer.symfony import parse_minor
from ..models.bundles.references import without_credentials
from ..settings import Settings
from .plan.goal import Deadline, Goal, parse_php
from .plan.package_rows import VERDICTS, Row
from .plan.planning import make_plan
from .plan.report import Plan
from .repositories.client import ComposerRepository
from .repositories.downloads import Downloads
from .repositories.folders import Folder
from .repositories.origins import Origins

if TYPE_CHECKING:
    from .repositories.index import Fetch

__all__ = ["Plan", "Row", "plan_upgrade"]


def plan_upgrade(
    lock: bytes,
    composer_json: bytes | None,
    target: str,
    settings: Settings,
    *,
    folder: Path | None = None,
    php: str | None = None,
    dev: bool = True,
    visitor: bool = False,
    offline: bool = False,
    seconds: float | None = None,
    fetch: "Fetch | None" = None,
) -> Plan:
    """The fewest changes to composer.json with which `composer update` reaches that Symfony.

    `folder` is the application's, in which its `path` and `artifact` repositories are read.
    A `visitor` learns nothing of a private bundle or of a repository that needs a password, and leaves
    nothing behind but public packages in the cache. `offline` asks no server. `fetch` brings forks and
    private bundles into the index; without it, the index is used as it is.

    Raises BadInput, and LimitExceeded for a file that is too large or after `seconds`.
    """
    started = now()
    deadline = Deadline(seconds or settings.limits.plan_seconds)
    goal = Goal(parse_minor(target), started.date(), deadline, parse_php(php) if php else None, dev)
    depth = settings.limits.json_depth
    application = read_application(read_lock(lock, depth), composer_json, depth)
    if visitor:
        settings = structs.replace(settings, packagist_url=without_credentials(settings.packagist_url))
    repository = ComposerRepository(Downloads(settings, deadline, offline=offline, discreet=visitor))
    files = Folder(folder, depth, deadline) if folder else None
    fetch = None if visitor or offline else fetch
    origins = Origins(application, repository, deadline, fetch, files, public_only=visitor)
    plan = make_plan(application, composer_json, goal, origins.lookup)
    rows = sorted([*origins.unread_repositories(), *plan.rows], key=lambda row: VERDICTS.index(row.verdict))
    return replace(plan, rows=rows, notes=[*plan.notes, *origins.notes()])
