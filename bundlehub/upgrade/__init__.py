"""Plans the upgrade of applications to a Symfony version. Importing this loads the solver."""

import gc
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ..clock import now
from ..composer.application import read_application
from ..composer.lock import read_lock
from ..composer.symfony import parse_minor
from ..errors import BadInput, LimitExceeded
from ..redaction import explain
from ..settings import Settings
from .joint.inputs import ApplicationFiles, followed_applications
from .joint.planning import Outcome, join, outcome_of
from .joint.report import Blocker, JointPlan, OwnRelease, PlannedApplication
from .plan.goal import Deadline, Goal, parse_php
from .plan.package_rows import Row
from .plan.planning import make_plan
from .plan.report import Plan
from .repositories.folders import Folder
from .repositories.origins import Origins
from .repositories.servers import Servers

if TYPE_CHECKING:
    from .repositories.index import Fetch

__all__ = [
    "ApplicationFiles",
    "Blocker",
    "JointPlan",
    "OwnRelease",
    "Plan",
    "PlannedApplication",
    "Row",
    "followed_applications",
    "plan_upgrade",
    "plan_upgrades",
]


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


def plan_upgrades(
    applications: Iterable[ApplicationFiles],
    target: str,
    settings: Settings,
    *,
    root: Path | None = None,
    php: str | None = None,
    dev: bool = True,
    offline: bool = False,
    fetch: "Fetch | None" = None,
) -> JointPlan:
    """One plan for all: which applications can move, and in which order to release our own packages.

    The options are those of `plan_upgrade`, and each application has the time limit to itself. One that
    cannot be planned gets an `error`, and the others go on. Raises BadInput if there is no application.
    """
    deadline, depth = Deadline(settings.limits.plan_seconds), settings.limits.json_depth
    wanted_php = parse_php(php) if php else None
    goal = Goal(parse_minor(target), now().date(), deadline, wanted_php, dev, suggestions=False)
    servers = Servers(settings, deadline, offline=offline)

    def outcome(files: ApplicationFiles) -> Outcome:
        if files.problem:
            return Outcome(files.name, error=files.problem)
        gc.collect(0)  # The previous application's pool refers to itself, and the command seldom collects.
        deadline.restart()
        servers.forget_outages()
        try:
            application = read_application(read_lock(files.lock, depth), files.composer_json, depth)
            folder = Folder(files.folder, root, depth, deadline) if files.folder else None
            fetcher = None if offline else fetch
            origins = Origins(application, settings, servers, deadline, fetcher, folder, public_only=False)
            return outcome_of(files.name, application, goal, origins)
        except (BadInput, LimitExceeded) as error:
            return Outcome(files.name, error=explain(error))

    def alternatives(package: str) -> list[str]:
        if not settings.has_database:
            return []
        from ..bundles.read import find_alternatives  # It loads the database's drivers.

        return [bundle.name for bundle in find_alternatives(package, symfony=goal.target)]

    if not (outcomes := list(map(outcome, applications))):
        raise BadInput("there is no application to plan for; follow one with `bundlehub apps add`")
    return join(goal.target, outcomes, alternatives, list(servers.notes()))
