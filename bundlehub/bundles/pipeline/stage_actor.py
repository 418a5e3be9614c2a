"""The actor behind every stage. It finds the bundle that a message or a call names, and notes failures.

A message names its bundle in one of two ways. Users give a reference. The standard pipeline gives a run's
ticket, so that the run's row knows where the pipeline stands and the sweep can send a lost message again.
"""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Generic, TypeVar, overload
from uuid import uuid4

import dramatiq
from dramatiq.middleware import TimeLimitExceeded

from ...errors import (
    BadInput,
    BundlehubError,
    DatabaseUnavailable,
    LimitExceeded,
    NotABundle,
    RepositoryNotFound,
)
from ...models.bundles.bundle import GONE, REJECTED, REMOVED, Bundle
from ...models.bundles.monorepos import entries_of
from ...models.bundles.references import with_folder, without_credentials
from ...models.bundles.runs import Run, Superseded
from ...models.database import transaction
from ...models.rows import assign
from ...redaction import explain
from ...runtime.actor import HubActor, log
from ...runtime.guards import KillsItsWorker
from ...runtime.periodic import heartbeat
from ...runtime.retry import is_wait
from ..view import BundleView
from .by_reference import add_or_find_run, find_repository_run, find_run, folder_in, for_the_queue
from .entries import read_repository
from .job import Job
from .run_queues import enqueue_entries
from .runner import do_job
from .stages import Stage

R = TypeVar("R")
Text = str | os.PathLike[str]

LONGEST_HOLD_UP = 5  # Seconds that a run waits for the next try of a user's stage before going on without it.
_FAULTS_OF_THE_REPOSITORY = (BadInput, LimitExceeded, TimeLimitExceeded, KillsItsWorker)


class StageActor(HubActor, Generic[R]):
    """A stage. Send, chain, group or call it with a reference; it passes on the bundle's name."""

    stage: Stage

    @overload
    def __call__(self, bundle: Text) -> str: ...
    @overload
    def __call__(self, bundle: BundleView) -> R: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run the stage here and now. Given a BundleView, a user's stage is just its function."""
        return super().__call__(*args, **kwargs)

    def call(self, *args: Any, **kwargs: Any) -> Any:
        given = self._only_argument(args, kwargs)
        if not (self.stage.built_in or isinstance(given, str | os.PathLike)):
            return self.fn(*args, **kwargs)
        return self._do_for(self._reference(given), uuid4().hex)

    def message_with_options(
        self, *, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None, **options: Any
    ) -> dramatiq.Message[Any]:
        is_ticket = len(args) == 2 and all(isinstance(each, int) for each in args)
        if not is_ticket and isinstance(given := self._only_argument(args, kwargs or {}), str | os.PathLike):
            args, kwargs = (for_the_queue(given, self.settings),), None
        return super().message_with_options(args=args, kwargs=kwargs, **options)

    def perform(self, message: dramatiq.Message[Any]) -> str | None:
        if _has_ticket(message):
            self._perform_for_run(message)
            return None
        reference = self._reference(_first_argument(message.args, message.kwargs))
        try:
            return self.result_if_wanted(message, self._do_for(reference, message.message_id))
        except _Unwanted as reason:
            log.info("%s: the pipeline ends: %s", self.stage.name, reason)
            _end_pipeline(message)
            return self.result_if_wanted(message, None)

    def retrying(self, message: dramatiq.Message[Any], error: BaseException, seconds: float) -> None:
        job = None if isinstance(error, DatabaseUnavailable) else self._job(message)
        if job is None:
            super().retrying(message, error, seconds)
            return
        reason = f"{self.stage.name}: {explain(error)}"
        log.warning("%s: %s; next try in %.0f s", job.bundle, reason, seconds)
        leave_behind = job.moves_run and not self.stage.built_in and seconds > LONGEST_HOLD_UP
        with suppress(Superseded), job.run.holding(at_any_stage=not job.moves_run) as run:
            if leave_behind:
                run.complain(reason)
                run.invalidate(self.stage.name)
                job.move_on(run)
            elif job.moves_run:
                run.delay(reason, seconds, counts=self.stage.built_in and not is_wait(error))
            else:
                run.note_error(reason)
        if leave_behind and job.successor:
            self.broker.enqueue(job.successor)
        elif leave_behind:
            enqueue_entries([job.bundle])

    def set_aside(self, message: dramatiq.Message[Any], reason: str, error: BaseException | None) -> None:
        """A run's failure is filed under its bundle. A user's message is kept, with what was to follow."""
        stage, problem = self.stage, f"{self.stage.name}: {reason}"
        if not _has_ticket(message):
            job = self._job(message)
            # The actor before this one may have returned a URL with a password.
            args = [
                for_the_queue(each, self.settings) if isinstance(each, str) else each for each in message.args
            ]
            super().set_aside(message.copy(args=args), f"{job.bundle}: {problem}" if job else problem, error)
            if job:
                with suppress(Superseded), job.run.holding(at_any_stage=True) as run:
                    run.note_error(problem)
            return
        with transaction():
            job = self._job(message, lock=True)
            if job is None or (stage.built_in and not job.moves_run):
                return  # Later work has taken its place.
            run = job.run
            run.record_failure(stage.name, message.queue_name, problem, error)
            if stage.built_in:
                assign(run, broken_until_push=isinstance(error, _FAULTS_OF_THE_REPOSITORY))
                run.close(succeeded=False)
            else:
                run.invalidate(stage.name)
                if job.moves_run:
                    job.move_on(run)
            run.store()
        log.error("%s: set aside: %s", job.bundle, problem)
        if job.successor and run.stage == job.successor.options["stage"]:
            self.broker.enqueue(job.successor)
        enqueue_entries([job.bundle])

    def _do_for(self, reference: str, request_id: str) -> str:
        """Do the stage for the bundle with this reference, and return the bundle's name.

        In a monorepo, `clone` and `metadata` are done for the repository, and the other stages for the entry
        that the reference names, or else for every entry.
        """
        settings, stage = self.settings, self.stage

        def do(find: Callable[[], Run | None], first: Run | None = None) -> Job:
            def job_of(run: Run | None) -> Job | None:
                is_kept = run and run.bundle.status != REMOVED
                return Job(run, stage, settings, request_id) if run and is_kept else None

            if job := do_job(job_of(first or find()), lambda: job_of(find())):
                return job
            raise _Removed(f"{without_credentials(reference)} was removed; `clone` or `add` brings it back")

        first = add_or_find_run(reference, settings, as_add_does=stage.name == "clone")
        if first and not stage.asks_remote and folder_in(reference, settings):
            repository = read_repository(first.bundle_id, settings, request_id)
            if repository and repository.bundle.folders and not find_run(reference, settings):
                raise NotABundle(
                    f"{without_credentials(reference)} is not among the bundles of {first.bundle}"
                )
            job = do(partial(find_run, reference, settings))
        else:
            job = do(partial(find_repository_run, reference, settings), first)
        if job.ends_pipeline and (job.bundle.status == GONE or not job.bundle.folders):
            raise _why_it_ends(job.bundle)
        if not stage.asks_remote:
            _for_each_entry(job.bundle, lambda entry: do(partial(Run.for_manual_work, entry.id)))
            return str(job.bundle.name)
        return with_folder(job.bundle.name, folder_in(reference, settings))

    def _perform_for_run(self, message: dramatiq.Message[Any]) -> None:
        job, goes_on = self._job(message), False
        was_left_behind = not self.stage.built_in and "retries" in message.options
        if job and not (job.moves_run or was_left_behind):
            # It is done already. The worker that did it may have died before passing the run on.
            goes_on = job.run.stage is not None
        elif job:
            ticket, moves_run = job.run.ticket, job.moves_run

            def reload() -> Job | None:
                again = self._job(message)
                return again if again and again.moves_run == moves_run else None

            with heartbeat(lambda: Run.touch([ticket])):
                done = do_job(job, reload)
            goes_on = done is not None and moves_run and not done.ends_pipeline
            if done and (done.ends_pipeline or done.successor is None):
                enqueue_entries([done.bundle])
        if not goes_on:
            _end_pipeline(message)

    def _job(self, message: dramatiq.Message[Any], *, lock: bool = False) -> Job | None:
        """The message's job as things stand, or None if its run is superseded or its bundle unknown."""
        if not _has_ticket(message):
            given = _first_argument(message.args, message.kwargs)
            run = find_run(given, self.settings) if isinstance(given, str) else None
            return Job(run, self.stage, self.settings, message.message_id) if run else None
        for run in Run.current([(message.args[0], message.args[1])], lock=lock):
            target = message.options.get("pipe_target")
            successor: dramatiq.Message[Any] | None = dramatiq.Message(**target) if target else None
            return Job(
                run, self.stage, self.settings, str(run.number), run.stage == self.stage.name, successor
            )
        return None

    def _only_argument(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> object:
        if len(args) + len(kwargs) > 1:
            raise TypeError(f"the stage {self.stage.name} takes a reference, and nothing else")
        return _first_argument(args, kwargs)

    def _reference(self, given: object) -> str:
        if not isinstance(given, str | os.PathLike):
            raise BadInput(
                f"the stage {self.stage.name} needs a bundle's name, and got {type(given).__name__}; "
                "the actor before it in a pipeline must return the name"
            )
        return str(os.fspath(given))


class _Removed(BadInput):
    """The operator has taken the bundle out of the catalogue."""


_Unwanted = (NotABundle, _Removed)  # These end a pipeline, and are no failure.


def _has_ticket(message: dramatiq.Message[Any]) -> bool:
    return "stage" in message.options


def _first_argument(args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> object:
    """A reference in the message comes before the result that a pipeline adds to it."""
    given = next(iter((*kwargs.values(), *args)), None)
    return given.get("name", given) if isinstance(given, dict) else given  # `update_bundle` passes on a dict.


def _for_each_entry(repository: Bundle, work: Callable[[Bundle], object]) -> None:
    """An error in one entry is raised only after the others have had their turn."""
    errors = []
    for entry in entries_of(repository):
        try:
            work(entry)
        except _Removed:
            continue
        except Exception as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _why_it_ends(bundle: Bundle) -> BundlehubError:
    if bundle.status == REJECTED:
        return NotABundle(f"{bundle} is not a bundle: {bundle.rejection}")
    return RepositoryNotFound(
        f"{with_folder(bundle.url, bundle.folder)} does not exist, or we may not read it"
    )


def _end_pipeline(message: dramatiq.Message[Any]) -> None:
    """Drop the messages that follow. If the last would have completed a group, this one now does."""
    last = message.options
    while "pipe_target" in last:
        last = last["pipe_target"]["options"]
    message.options.update({name: last[name] for name in last if name.startswith("group_completion_")})
    message.options.pop("pipe_target", None)
