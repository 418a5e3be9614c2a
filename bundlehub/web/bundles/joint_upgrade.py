"""The page with one upgrade plan for all applications. To a visitor, it does not exist.

Hundreds of applications take minutes, so a thread makes the plan while the page reloads itself.
"""

import threading
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from flask import Blueprint, abort, current_app, g, render_template
from flask.typing import ResponseReturnValue

from ...clock import now
from ...composer.symfony import latest_long_term
from ...models.bundles.applications import Application
from ...models.database import engine
from ...settings import get_settings
from ..paging import read_symfony
from . import wave_picture
from .bundle import replacement_url

if TYPE_CHECKING:
    from ...upgrade import JointPlan

routes = Blueprint("joint_upgrade", __name__)

WAIT_SECONDS = 3
KEPT_FOR = timedelta(minutes=10)


@dataclass
class Job:
    applications: list[tuple[object, ...]]  # As they stood when it began.
    plan: "Future[JointPlan]" = field(default_factory=Future)
    ended_at: datetime | None = None

    def run(self, target: str) -> None:
        try:
            from ...upgrade import followed_applications, plan_upgrades  # It loads the solver.

            plan = plan_upgrades(followed_applications(), target, get_settings())
            self.ended_at = now()
            self.plan.set_result(plan)
        except Exception as error:  # The request that waits for the plan raises it.
            self.ended_at = now()
            self.plan.set_exception(error)
        finally:
            engine().close()


class Jobs:
    """This process's recent plans, by target. It makes one at a time."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._jobs: dict[str, Job] = {}

    def find_or_start(self, target: str, applications: list[tuple[object, ...]]) -> Job | None:
        """None while the plan for another target is being made."""
        with self._lock:
            self._jobs = {
                key: job
                for key, job in self._jobs.items()
                if not job.ended_at or (job.applications == applications and now() < job.ended_at + KEPT_FOR)
            }
            if target not in self._jobs and all(job.ended_at for job in self._jobs.values()):
                self._jobs[target] = Job(applications)
                threading.Thread(target=self._jobs[target].run, args=[target], daemon=True).start()
            return self._jobs.get(target)

    def forget(self, target: str) -> None:
        with self._lock:
            self._jobs.pop(target, None)


routes.record_once(lambda state: state.app.extensions.setdefault(routes.name, Jobs()))


@routes.get("/upgrade/all")
def page() -> ResponseReturnValue:
    if not g.sees_private:
        abort(404)
    target = read_symfony() or latest_long_term(now().date())
    columns = Application.bundle, Application.read_at, Application.why_outdated()
    if not (applications := list(Application.followed(*columns).tuples())):
        return render_template("joint_upgrade.html", target=target)
    jobs: Jobs = current_app.extensions[routes.name]
    job = jobs.find_or_start(target, applications)
    if not (job and wait([job.plan], WAIT_SECONDS).done):
        return render_template("joint_upgrade.html", target=target, waiting=len(applications)), 202
    if job.plan.exception():
        jobs.forget(target)  # The next visit tries again.
    plan = job.plan.result()
    return render_template(
        "joint_upgrade.html",
        target=target,
        plan=plan,
        made_at=job.ended_at,
        picture=wave_picture.draw(plan),
        sizes=wave_picture,
        replacement_url=replacement_url,
    )
