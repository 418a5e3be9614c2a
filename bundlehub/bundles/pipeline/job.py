"""One stage's work on one bundle, and how its result is stored without replacing a newer one."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import dramatiq

from ...clock import now
from ...models.bundles.bundle import GONE, Bundle
from ...models.bundles.git_data import KnownRefs
from ...models.bundles.runs import Run, Superseded
from ...models.bundles.stage_results import StageResult
from ...settings import Settings
from ..git import Repository, StaleRefs
from ..view import repository_of
from .run_queues import open_entries
from .stages import Stage, position_of


@dataclass
class Job:
    run: Run  # As it was when the job began.
    stage: Stage
    settings: Settings
    request_id: str  # The same for every try of the run, or of the message, that asked for this job.
    #: Whether the run's row is at this stage, and moves on when it ends. That is not so in a user's own
    #: pipeline, nor for a stage that the run has gone on without.
    moves_run: bool = False
    successor: dramatiq.Message[Any] | None = None  # Where the run moves to.

    finished: bool = field(default=False, init=False)
    ends_pipeline: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self.bundle: Bundle = self.run.bundle
        self.started_at, self._started = now(), time.monotonic()

    @cached_property
    def repository(self) -> Repository:
        return repository_of(self.bundle, self.settings)

    @cached_property
    def refs(self) -> KnownRefs:
        """Where the default branch and the tags pointed when `clone` last fetched them."""
        if (refs := KnownRefs.of([self.bundle.id]).get(self.bundle.id)) is None:
            raise StaleRefs  # Another job has just found the repository empty.
        return refs

    @contextmanager
    def finishing(self, *, skipped: bool = False) -> Iterator[Run]:
        """Store the stage's results and the fact that it is done, together or not at all.

        Raises Superseded if other work has meanwhile stored something that the results may be older than.
        """
        stage = self.stage
        with self.run.holding(at_any_stage=not self.moves_run, answer=stage.asks_remote) as run:
            if not stage.asks_remote and run.basis != self.run.basis:
                raise Superseded
            if not skipped:
                run.set_mark(stage.name, stage.mark(self.run.fingerprint))
            if not self.moves_run:
                run.withdraw_complaint(stage.name)
            yield run
            if not skipped:
                self.record(run.complaint_about(stage.name))
            if run.last_error and run.bundle.status != GONE:
                is_last = self.moves_run and (self.ends_pipeline or self.successor is None)
                run.forget_failures(None if is_last and not run.problem else stage.name)
            if self.moves_run:
                self.move_on(run)
        self.finished, self.bundle = True, run.bundle

    def record(self, error: str | None) -> None:
        """Keep how this try ended, for `show` and the bundle's page."""
        seconds = time.monotonic() - self._started
        StageResult.record(self.bundle.id, self.stage.name, position_of(self.stage), seconds, error)

    def end_pipeline(self) -> None:
        """Leave out the actors that follow."""
        self.ends_pipeline = True

    def move_on(self, run: Run) -> None:
        if self.ends_pipeline or self.successor is None:
            run.close()
            open_entries(run)
        else:
            run.move_to(self.successor.options["stage"], self.successor.queue_name)

    def leads_to(self, stage: str) -> bool:
        """Whether the run will go on from this job to that stage."""
        options = self.successor.options if self.successor and self.moves_run else None
        while options and options["stage"] != stage:
            options = options.get("pipe_target", {}).get("options")
        return bool(options)
