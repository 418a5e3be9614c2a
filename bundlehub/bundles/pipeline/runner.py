"""Does a stage's job. Every stage comes through here: in the night, in a user's pipeline, or called."""

from collections.abc import Callable
from contextlib import suppress

from ...errors import DatabaseUnavailable, Passing
from ...models.bundles.runs import Depth, Run, Superseded
from ...redaction import explain
from ..git import StaleRefs
from .job import Job
from .stages import position_of, stages

MOST_STARTS = 20


def do_job(job: Job | None, reload: Callable[[], Job | None]) -> Job | None:
    """Do the job and return it. If other work changes the bundle meanwhile, start over with `reload()`.

    That gives None, and so does this, once the job is no longer wanted.
    """
    for _ in range(MOST_STARTS):
        if job is None:
            return None
        with suppress(Superseded):
            _take_next_step(job)
        if job.finished:
            return job
        job = reload()
    raise Passing("other work keeps changing this bundle")


def _take_next_step(job: Job) -> None:
    """Do the first built-in stage that must come before this one and is still due, or else the job itself."""
    run, stage = job.run, job.stage
    for earlier in stages()[: position_of(stage)]:
        if earlier.built_in and earlier.is_due(run):
            first = Job(run, earlier, job.settings, job.request_id)
            _work(first)
            if first.ends_pipeline:
                _end_pipeline_with(job, first)
            return
        if earlier.name == "contents" and job.bundle.rejection:
            job.end_pipeline()
            break
    is_wanted = stage.always or stage.is_due(run) or run.depth == Depth.FORCED or not job.moves_run
    if is_wanted and not job.ends_pipeline:
        _work(job)
    else:
        with job.finishing(skipped=True):
            pass


def _work(job: Job) -> None:
    try:
        job.stage.work(job)
    except (Superseded, DatabaseUnavailable):
        raise
    except BaseException as error:  # A time limit is no Exception.
        with suppress(Superseded, DatabaseUnavailable), job.run.holding(at_any_stage=True) as run:
            job.record(explain(error))
            if isinstance(error, StaleRefs):
                run.forget_refs()  # A force-push took away what `clone` saw, so the next try fetches again.
        if isinstance(error, StaleRefs) and job.bundle.parent_id:
            _forget_refs_of(job.bundle.parent_id)
        raise
    if not job.finished:
        with job.finishing():
            pass


def _forget_refs_of(bundle_id: int) -> None:
    if run := Run.for_manual_work(bundle_id):
        with suppress(Superseded, DatabaseUnavailable), run.holding(at_any_stage=True) as held:
            held.forget_refs()


def _end_pipeline_with(job: Job, earlier: Job) -> None:
    job.end_pipeline()
    if job.moves_run:
        with job.run.holding() as run:
            job.move_on(run)
    job.finished, job.bundle = True, earlier.bundle
