"""Which repositories are followed as applications, and what the pipeline does for them."""

from collections.abc import Sequence

from ...composer.manifest import Manifest
from ...errors import BundlehubError, DatabaseUnavailable
from ...models.bundles import identity
from ...models.bundles.applications import Exposure, forget_lock_file
from ...models.bundles.bundle import LISTED, Bundle, Finding
from ...models.bundles.fetched import Contents
from ...models.bundles.references import Reference
from ...models.bundles.runs import Depth, Run, Superseded
from ...models.database import transaction
from ...models.leases import Lease
from ...models.rows import assign
from ...redaction import explain
from ..applications.lock_file import LockFile, read_lock_file, record_lock_file
from . import add_update_remove, packagist_facts
from .job import Job
from .run_queues import BATCH, enqueue_runs, open_runs


def follow(references: Sequence[Reference]) -> None:
    """Add these repositories as `add` does, and have their lock files read from now on."""
    Lease.release(packagist_facts.ADVISORIES_ARE_FRESH)
    with transaction():
        which = add_update_remove.register_by_hand(references)
        for run in Run.with_bundles(which, lock=True):
            assign(run.bundle, is_application=True)
            run.invalidate("contents")
            run.store()
        open_runs(which, Depth.NORMAL, urgent=len(references) <= BATCH)
    enqueue_runs(which)


def unfollow(bundle: Bundle) -> None:
    """Delete what we keep of an application. A bundle or a library stays in the index as that."""
    if not (bundle.status in LISTED or bundle.folders or bundle.activity):
        add_update_remove.remove(bundle)
    with transaction():
        for run in Run.with_bundles(Run.among([bundle.id]), lock=True):
            assign(run.bundle, is_application=False)
            run.store()
            forget_lock_file(bundle.id)
            Exposure.delete().where(Exposure.bundle == bundle.id).execute()


class LockReading:
    """The `contents` stage's part for applications. It reads when it is made, and `record` stores that."""

    def __init__(self, job: Job, found: Contents, manifest: Manifest | None, rejection: str | None) -> None:
        # A bundle or a monorepo of bundles may commit a lock file for its own tests.
        is_project = found.application or bool(manifest and manifest.type == "project")
        self._may_be_one = bool(rejection) and (is_project or not any(found.folders.values()))
        self._was_wanted = self._is_wanted(job.bundle)
        self._lock_file: LockFile | None = None
        self._outage: str | None = None
        if self._was_wanted:
            self._lock_file = read_lock_file(job.repository, job.refs.head, found.composer_json)
        if self._lock_file:
            self._ask_packagist(job)

    def record(self, run: Run) -> None:
        if self._is_wanted(run.bundle) != self._was_wanted:
            raise Superseded
        if self._was_wanted:
            record_lock_file(run.bundle, self._lock_file)
        if problem := (self._lock_file and self._lock_file.problem) or self._outage:
            run.complain(f"contents: {problem}")

    def _is_wanted(self, bundle: Bundle) -> bool:
        if bundle.is_application is not None:
            return bool(bundle.is_application)
        is_ours = Finding.select().where(
            Finding.bundle == bundle.id, Finding.source == identity.ORGANISATIONS
        )
        return self._may_be_one and is_ours.exists()

    def _ask_packagist(self, job: Job) -> None:
        try:
            packagist_facts.refresh_for_applications(job.settings, force=job.run.depth == Depth.FORCED)
        except DatabaseUnavailable:
            raise
        except BundlehubError as error:  # The lock file is stored all the same, and the night asks again.
            self._outage = f"its advisories and abandoned packages may be out of date: {explain(error)}"
