"""Adds, refreshes and removes bundles, for the actors, the commands and the site."""

import time
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from peewee import chunked

from ...clock import now
from ...models.bundles import identity
from ...models.bundles.bundle import GONE, Bundle
from ...models.bundles.monorepos import repositories_of
from ...models.bundles.references import Reference
from ...models.bundles.runs import Depth, Run
from ...models.bundles.stage_results import StageProgress
from ...models.database import transaction
from ...models.leases import Lease
from ...models.queues.failures import Failure
from ...models.rows import save_all
from ...runtime.app import app
from ..git import Repository
from .batches import BATCH_FAILURE
from .run_queues import BATCH, URGENT, enqueue_runs, open_runs

CHUNK = 500
CROWD = 20  # While so many urgent runs are under way, further single requests count as bulk work.
GATHER_SECONDS = 2
ALLOWANCE_SECONDS = 60  # How long a night without a token uses GitHub's API before it starts on git.
PUSH_BURST_SECONDS = 3

#: Each of these may raise to refuse a manual add. The test sandbox uses that to stay off the network.
checks_before_adding: list[Callable[[Sequence[Reference]], None]] = []


def add(references: Sequence[Reference], *, force: bool = False) -> None:
    """Add bundles by hand. A long list counts as bulk work, so that it holds up nobody's single bundle."""
    for chunk in chunked(references, CHUNK):
        with transaction():
            which = register_by_hand(chunk)
            open_runs(which, _depth(force), urgent=len(references) <= BATCH)
        enqueue_runs(which)


def register_by_hand(references: Sequence[Reference]) -> Any:
    """Make the bundles that are new, and return the condition that selects the runs of all of them."""
    for check in checks_before_adding:
        check(references)
    return Run.among(identity.register(references, identity.BY_HAND).ids.values())


def is_crowded() -> bool:
    """Whether so many urgent runs are under way that further single requests should be batched."""
    return Run.count_moving_in(URGENT.queue(app.settings)) >= CROWD


def add_to_next_batch(reference: Reference, *, force: bool) -> None:
    """Add a bundle as bulk work.

    The first request in each time window schedules `gather`, which sends all of that window's runs as
    batches.
    """
    with transaction():
        which = register_by_hand([reference])
        open_runs(which, _depth(force), urgent=False)
        window = int(time.time()) // GATHER_SECONDS * GATHER_SECONDS
        first = Lease.take(f"gather:{window}", 2 * GATHER_SECONDS)
    enqueue_runs(which & Run.is_hurrying())
    if first:
        app.actors["gather"].send_with_options(args=(window,), delay=GATHER_SECONDS * 1000 + 500)


def enqueue_gathered(window: int) -> None:
    start, end = (datetime.fromtimestamp(window + seconds, UTC) for seconds in (-0.1, GATHER_SECONDS))
    enqueue_runs(Run.gathered_between(start, end))


def admit(references: Sequence[Reference], source: str, *, urgent: bool = False) -> identity.Registered:
    """Add what a source or a visitor found. Known bundles wait for the night, and removed ones stay out."""
    with transaction():
        found = identity.register(references, source)
        which = Run.among([*found.new, *found.doubtful])
        open_runs(which, Depth.NORMAL if urgent else Depth.QUICK, urgent=urgent)
    enqueue_runs(which)
    return found


def refresh(ids: Collection[int], *, force: bool = False, stage: str | None = None) -> None:
    """Update known bundles. `stage` runs again for each, as if it had never run.

    An entry of a monorepo is updated through its repository, which then updates all its entries.
    """
    for chunk in chunked(ids, CHUNK):
        with transaction():
            repositories = Run.among(repositories_of(chunk))
            open_runs(repositories, _depth(force), urgent=len(ids) <= BATCH)
            if stage:
                runs = Run.with_bundles(Run.among(chunk) | Run.in_repositories(chunk), lock=True)
                for run in runs:
                    run.invalidate(stage)
                save_all(runs)
                StageProgress.forget([run.bundle_id for run in runs], stage)
        enqueue_runs(repositories)


def refresh_after_push(bundle_id: int) -> None:
    """Refresh a bundle in a few seconds. That run also covers the pushes that come until then."""
    with transaction():
        if not Lease.take(f"push:{bundle_id}", PUSH_BURST_SECONDS):
            return
        open_runs(Run.among([bundle_id]), Depth.NORMAL, urgent=True, due_in=PUSH_BURST_SECONDS)
    enqueue_runs(Run.among([bundle_id]), delay_ms=PUSH_BURST_SECONDS * 1000 + 250)


def open_all(*, force: bool = False, before: datetime | None = None) -> str:
    """Open a run for every bundle, or those last requested before a time. Send the result to `fan_out`."""
    since, depth = now(), Depth.FORCED if force else Depth.QUICK
    with transaction():
        which = Run.not_requested_since(before) & Run.is_a_repository()
        open_runs(which, depth, urgent=False, due_in=ALLOWANCE_SECONDS)
        Failure.forget(BATCH_FAILURE)
    return since.isoformat()


def retry_failure(failure: Failure) -> None:
    """Retry a failure. The new run repeats only the stages that have not succeeded."""
    if failure.kind == "bundle":
        refresh([failure.details["bundle"]])
    else:
        since = now()
        open_runs(Run.has_failed(), Depth.QUICK, urgent=False)
        enqueue_runs(Run.requested_since(since))


def drop_reported_typos(runs: Iterable[Run]) -> None:
    """Drop the failures of names that never existed, once the caller has reported them to the user."""
    with transaction():
        for run in runs:
            if run.bundle.status == GONE and run.succeeded_at is None:
                run.forget_failures("clone")


def remove(bundle: Bundle) -> None:
    identity.remove(bundle)
    if not bundle.folder:
        Repository(bundle.url, bundle.trusted, app.settings).forget()


def _depth(force: bool) -> Depth:
    return Depth.FORCED if force else Depth.NORMAL
