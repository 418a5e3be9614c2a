"""How the entries of a monorepo get their refs, so that only the repository's own row talks to its host."""

from ...errors import RepositoryNotFound
from ...models.bundles.bundle import GONE, REMOVED
from ...models.bundles.fetched import Refs
from ...models.bundles.git_data import KnownRefs
from ...models.bundles.runs import Run, Superseded
from ...settings import Settings
from .job import Job
from .runner import do_job
from .stages import stage_named


class FolderGone(RepositoryNotFound):
    """An entry's folder is no longer a bundle, or its whole repository is gone."""


def read_repository(bundle_id: int, settings: Settings, request_id: str) -> Run | None:
    """Do what is due of a repository's first three stages, and return its run.

    After that, its folders and its privacy are known for the refs that were last fetched.
    """

    def next_job() -> Job | None:
        run = Run.for_manual_work(bundle_id)
        if run is None or run.bundle.status == REMOVED or (run.bundle.status == GONE and not run.fingerprint):
            return None
        return Job(run, stage_named("contents"), settings, request_id) if _is_unread(run) else None

    do_job(next_job(), next_job)
    return Run.for_manual_work(bundle_id)


def refs_of_repository(job: Job) -> Refs:
    """What an entry's `clone` takes in place of a fetch."""
    id = job.bundle.repository_id
    run = read_repository(id, job.settings, job.request_id)
    if run is None or run.bundle.status == GONE or job.bundle.folder not in run.bundle.folders:
        raise FolderGone("its folder or its repository is gone")
    refs = KnownRefs.of([id]).get(id)
    if refs is None or refs.fingerprint != run.fingerprint or _is_unread(run):
        raise Superseded
    return refs.as_fetched


def check_refs(job: Job, refs: Refs) -> None:
    """With an entry locked, make sure that its repository has not moved on since it gave these refs."""
    run = Run.for_manual_work(job.bundle.repository_id)
    if run is None or run.fingerprint != refs.fingerprint:
        raise Superseded


def _is_unread(run: Run) -> bool:
    return any(stage_named(name).is_due(run) for name in ("clone", "metadata", "contents"))
