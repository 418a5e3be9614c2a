"""The actor behind every stage. Its message is a ticket, and the run's row says if that is still good."""

import json
from contextlib import suppress
from typing import Any

import dramatiq
import msgspec
from dramatiq.middleware import TimeLimitExceeded

from ...errors import BadInput, DatabaseUnavailable, LimitExceeded, Postponed
from ...models.bundles import catalogue
from ...models.bundles.repository import record_refs
from ...models.bundles.runs import Overtaken, Run, Ticket
from ...models.database import transaction
from ...models.failures import Failure
from ...models.rows import assign
from ...redaction import explain
from ...remotes.git import StaleRefs
from ...settings import MB, get_settings
from ..base import HubActor, log
from .heartbeat import in_hand
from .job import Job
from .view import BundleView

LONGEST_HOLD_UP = 5  # Seconds that a run waits for the next try of a user's stage before going on without it.
_FAULTS_OF_THE_REPOSITORY = (BadInput, LimitExceeded, TimeLimitExceeded)


class StageActor(HubActor):
    """Runs a built-in stage, which is given its Job."""

    stage: str
    always = False  # Whether it runs even if no ref has moved since it last succeeded.
    optional = False  # Whether the run goes on if it fails.

    def perform(self, message: dramatiq.Message[Any]) -> None:
        if "stage" not in message.options:
            self.perform_alone(*message.args)
            return
        job, goes_on = self._job(message), False
        if job and job.straggles and not (self.optional and "retries" in message.options):
            # It is done already. The worker that did it may have died before passing the run on.
            goes_on = job.run.stage is not None
        elif job:
            with suppress(Overtaken), in_hand(lambda: Run.touch([job.run.ticket])):
                self._work(job)
                goes_on = job.successor is not None and not job.straggles
        if not goes_on:
            message.options.pop("pipe_target", None)

    def perform_alone(self, reference: str) -> None:
        raise BadInput(f"{self.stage} runs only within the pipeline; send update_bundle instead")

    def work(self, job: Job) -> None:
        self.fn(job)

    def retrying(self, message: dramatiq.Message[Any], error: BaseException, seconds: float) -> None:
        job = None if isinstance(error, DatabaseUnavailable) else self._job(message)
        if job is None:
            super().retrying(message, error, seconds)
            return
        reason = f"{self.stage}: {explain(error)}"
        log.warning("%s: %s; next try in %.0f s", job.bundle, reason, seconds)
        leave_behind = self.optional and seconds > LONGEST_HOLD_UP
        with suppress(Overtaken), job.run.holding() as run:
            if job.straggles or leave_behind:
                run.complain(reason)
                run.owe(self.stage)
            else:
                run.delay(reason, seconds, counts=not (self.optional or isinstance(error, Postponed)))
            if leave_behind and not job.straggles:
                job.move_on(run)
        if leave_behind and not job.straggles and job.successor:
            self.broker.enqueue(job.successor)

    def set_aside(self, message: dramatiq.Message[Any], reason: str) -> None:
        if "stage" not in message.options:
            super().set_aside(message, reason)
            return
        with transaction():
            job = self._job(message, lock=True)
            if job is None or (job.straggles and not self.optional):
                return  # Later work has taken its place.
            run, problem = job.run, f"{self.stage}: {reason}"
            record_failure(run, self.stage, message.queue_name, problem)
            if not self.optional:
                cause = getattr(message, "error_class", None)  # None if it killed its worker.
                assign(run, refused=cause is None or issubclass(cause, _FAULTS_OF_THE_REPOSITORY))
                run.close(succeeded=False)
            else:
                run.owe(self.stage)
                if not job.straggles:
                    job.move_on(run)
            run.store()
        log.error("%s: set aside: %s", job.bundle, problem)
        if job.successor and run.stage == job.successor.options["stage"]:
            self.broker.enqueue(job.successor)

    def _work(self, job: Job) -> None:
        try:
            if self.always or job.straggles or job.run.needs(self.stage, job.fingerprint):
                self.work(job)
        except StaleRefs:
            # A force-push took away what the clone stage saw, so the next try needs today's refs.
            refs = job.repository.fetch()
            with job.run.holding() as run:
                record_refs(run.bundle, refs)
            raise
        if not job.finished:
            with job.finishing():
                pass

    def _job(self, message: dramatiq.Message[Any], *, lock: bool = False) -> Job | None:
        if "stage" not in message.options:
            return None
        ticket: Ticket = (message.args[0], message.args[1])
        target = message.options.get("pipe_target")
        runs = Run.current([ticket], lock=lock)
        return Job(runs[0], self.stage, dramatiq.Message(**target) if target else None) if runs else None


class CustomStageActor(StageActor):
    """Runs a user's stage, which is given a BundleView and may return something to keep."""

    optional = True

    def perform_alone(self, reference: str) -> None:
        """`changelog.send("OWNER/NAME")` runs just this stage."""
        bundle = catalogue.find(reference, get_settings())
        if bundle is None:
            raise BadInput(f"{reference} is not in the catalogue")
        job = Job(Run.with_bundles(Run.bundle == bundle.id)[0], self.stage, None)
        job.straggles = True
        with suppress(Overtaken):
            self.work(job)

    def work(self, job: Job) -> None:
        result = _storable(self.fn(BundleView(job)))
        with job.finishing() as run:
            assign(run.bundle, extras={**run.bundle.extras, self.stage: result})


def record_failure(run: Run, stage: str, queue: str, problem: str) -> None:
    run.complain(problem)
    Failure.record(
        key=f"{run.subject}:{stage}",
        kind="bundle",
        subject=run.subject,
        queue=queue,
        reason=f"{run.bundle}: {problem}",
        body=run.bundle.name.encode(),
        details={"bundle": run.bundle_id},
    )


def _storable(result: Any) -> Any:
    try:
        text = json.dumps(msgspec.to_builtins(result), allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"what it returned cannot be kept as JSON: {error}") from None
    if len(text) > get_settings().limits.file_mb * MB:
        raise LimitExceeded("what it returned is larger than limits.file_mb")
    return json.loads(text)
