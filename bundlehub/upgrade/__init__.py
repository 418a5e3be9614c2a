"""Plans an application's upgrade to a Symfony version. Importing this loads the solver."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..clock import now
from ..composer.application import read_application
from ..composer.lock import read_lock
from ..composer.symfony import parse_minor
from ..errors import LimitExceeded
from ..settings import Settings
from .plan.goal import Deadline, Goal, parse_php
from .plan.package_rows import Row
from .plan.planning import make_plan
from .plan.report import Plan
from .repositories.folders import Folder
from .repositories.origins import Origins
from .repositories.servers import Servers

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
    root: Path | None = None,
    php: str | None = None,
    dev: bool = True,
    visitor: bool = False,
    offline: bool = False,
    seconds: float | None = None,
    fetch: "Fetch | None" = None,
) -> Plan:
    """The fewest changes to composer.json with which `composer update` reaches that Symfony.

    `folder` is the application's. Its `path` and `artifact` repositories are read if they lie within that or
    within `root`. A `visitor` gets no credentials, learns nothing of private bundles or of
    `composer_repositories`, and leaves nothing behind but public packages in the cache. `offline` asks no
    server. `fetch` brings forks and private bundles into the index; without it, the index is used as it is.

    Raises BadInput, and LimitExceeded for a file that is too large or after `seconds`.
    """
    started = now()
    deadline = Deadline(seconds or settings.limits.plan_seconds)
    goal = Goal(parse_minor(target), started.date(), deadline, parse_php(php) if php else None, dev)
    depth = settings.limits.json_depth
    application = read_application(read_lock(lock, depth), composer_json, depth)
    servers = Servers(settings, deadline, offline=offline, visitor=visitor)
    files = Folder(folder, root, depth, deadline) if folder else None
    fetch = None if visitor or offline else fetch
    origins = Origins(application, settings, servers, deadline, fetch, files, public_only=visitor)
    try:
        return make_plan(application, composer_json, goal, origins)
    except LimitExceeded as error:
        if faults := servers.faults():  # Waiting for that server is what took the time.
            raise LimitExceeded(f"{faults[0]}, and {error}") from None
        raise
