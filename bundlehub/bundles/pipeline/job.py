"""One stage's work on one bundle."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import dramatiq

from ...models.bundles.bundle import GONE
from ...models.bundles.references import host_of
from ...models.bundles.repository import Checkout
from ...models.bundles.runs import Run
from ...models.bundles.services import calling
from ...models.rows import assign
from ...settings import Settings
from ..git import Repository


class Job:
    def __init__(
        self, run: Run, stage: str, successor: dramatiq.Message[Any] | None, settings: Settings, always: bool
    ) -> None:
        self.settings, self.always = settings, always
        self.run, self.bundle, self.stage, self.successor = run, run.bundle, stage, successor
        # A stage that the run has gone on without, because it took too long to succeed.
        self.detached = run.stage != stage
        self.finished = False

    @cached_property
    def repository(self) -> Repository:
        bundle = self.bundle
        host = host_of(bundle.url) if bundle.on_github else bundle.name.partition("/")[0]
        return Repository(bundle.url, bundle.trusted, self.settings, partial(calling, host))

    @cached_property
    def checkout(self) -> Any:
        """The refs that this run reads. None before the first clone."""
        return Checkout.of([self.bundle.id]).get(self.bundle.id)

    @property
    def fingerprint(self) -> str | None:
        return self.checkout.fingerprint if self.checkout else None

    @contextmanager
    def finishing(self) -> Iterator[Run]:
        """Store the stage's results and the fact that it is done, together or not at all."""
        fingerprint = None if self.always else self.fingerprint  # Which spares a query.
        with self.run.holding(at_any_stage=self.detached) as run:
            yield run
            assign(run, stage_fingerprints={**run.stage_fingerprints, self.stage: fingerprint})
            if self.detached:
                run.withdraw_complaint(self.stage)
            if run.last_error and run.bundle.status != GONE:
                all_well = self.successor is None and not run.problem and not self.detached
                run.forget_failures(None if all_well else self.stage)
            if not self.detached:
                self.move_on(run)
        self.finished = True

    def leads_to(self, stage: str) -> bool:
        """Whether the run will go on from this job to that stage."""
        options = self.successor.options if self.successor and not self.detached else None
        while options and options["stage"] != stage:
            options = options.get("pipe_target", {}).get("options")
        return bool(options)

    def end_run(self) -> None:
        """Leave out the stages that follow."""
        self.successor = None

    def move_on(self, run: Run) -> None:
        if self.successor is None:
            run.close()
        else:
            run.move_to(self.successor.options["stage"], self.successor.queue_name)
