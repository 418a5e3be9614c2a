"""The actor behind every stage. Its message is a ticket, and the run's row says if that is still good."""

import json
from contextlib import suppress
from typing import Any

import dramatiq
import msgspec
from dramatiq.middleware import TimeLimitExceeded

from ...errors import BadInput, DatabaseUnavailable, LimitExceeded, Postponed
from ...models.bundles import catalogue
from ...models.bundles.bundle import LISTED
from ...models.bundles.repository import record_refs
from ...models.bundles.runs import Run, Superseded, Ticket
from ...models.bundles.scores import score_runs
from ...models.database import transaction
from ...models.rows import assign
from ...redaction import explain
from ...runtime.actor import HubActor, log
from ...runtime.guards import KillsItsWorker
from ...runtime.periodic import heartbeat
from ...settings import MB, Limits
from ..git import StaleRefs
from .job import Job
from .view import BundleView

LONGEST_HOLD_UP = 5  # Seconds that a run waits for the next try of a user's stage before going on without it.
_FAULTS_OF_THE_REPOSITORY = (BadInput, LimitExceeded, TimeLimitExceeded, KillsItsWorker)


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
        if job and job.detached and not (self.optional and "retries" in message.options):
            # It is done already. The worker that did it may have died before passing the run on.
            goes_on = job.run.stage is not None
        elif job:
            with suppress(Superseded), heartbeat(lambda: Run.touch([job.run.ticket])):
                self._work(job)
                goes_on = job.successor is not None and not job.detached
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
        with suppress(Superseded), job.run.holding() as run:
            if job.detached or leave_behind:
                run.complain(reason)
                run.invalidate(self.stage)
            else:
                run.delay(reason, seconds, counts=not (self.optional or isinstance(error, Postponed)))
            if leave_behind and not job.detached:
                job.move_on(run)
        if leave_behind and not job.detached and job.successor:
            self.broker.enqueue(job.successor)

    def set_aside(self, message: dramatiq.Message[Any], reason: str, error: BaseException | None) -> None:
        if "stage" not in message.options:
            super().set_aside(message, reason, error)
            return
        with transaction():
            job = self._job(message, lock=True)
            if job is None or (job.detached and not self.optional):
                return  # Later work has taken its place.
            run, problem = job.run, f"{self.stage}: {reason}"
            run.record_failure(self.stage, message.queue_name, problem)
            if not self.optional:
                assign(run, broken_until_push=isinstance(error, _FAULTS_OF_THE_REPOSITORY))
                run.close(succeeded=False)
            else:
                run.invalidate(self.stage)
                if not job.detached:
                    job.move_on(run)
            run.store()
        log.error("%s: set aside: %s", job.bundle, problem)
        if job.successor and run.stage == job.successor.options["stage"]:
            self.broker.enqueue(job.successor)

    def _work(self, job: Job) -> None:
        try:
            if self.always or job.detached or job.run.needs(self.stage, job.fingerprint):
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
        successor: dramatiq.Message[Any] | None = dramatiq.Message(**target) if target else None
        return Job(runs[0], self.stage, successor, self.settings, self.always) if runs else None


class CustomStageActor(StageActor):
    """Runs a user's stage, which is given a BundleView and may return something to keep."""

    optional = True

    def perform_alone(self, reference: str) -> None:
        """`changelog.send("OWNER/NAME")` runs just this stage."""
        bundle = catalogue.find(reference, self.settings)
        if bundle is None:
            raise BadInput(f"{reference} is not in the catalogue")
        job = Job(Run.with_bundles(Run.among([bundle.id]))[0], self.stage, None, self.settings, self.always)
        job.detached = True
        with suppress(Superseded):
            self.work(job)

    def work(self, job: Job) -> None:
        result = _storable(self.fn(BundleView(job)), self.settings.limits)
        with job.finishing() as run:
            before = run.bundle.extras
            assign(run.bundle, extras={**before, self.stage: result})
            # A rule may read it, so the score must not be older.
            if run.bundle.extras != before and run.bundle.status in LISTED and not job.leads_to("score"):
                score_runs([run], self.settings.weights)


def _storable(result: Any, limits: Limits) -> Any:
    try:
        text = json.dumps(msgspec.to_builtins(result), allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"what it returned cannot be kept as JSON: {error}") from None
    if len(text) > limits.file_mb * MB:
        raise LimitExceeded("what it returned is larger than limits.file_mb")
    return json.loads(text)
