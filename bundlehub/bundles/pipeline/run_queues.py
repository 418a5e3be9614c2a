"""The pipeline's queues, and the functions that open runs and enqueue them.

Urgent work, such as a bundle added by hand, has its own queues at every stage. Bulk work waits in the
backlog, which a worker reads only when no started run needs it. So bundles finish one after another instead
of all at the end.
"""

from collections.abc import Iterable
from typing import Any

from ...models.bundles.bundle import GONE, Bundle
from ...models.bundles.monorepos import entries_of
from ...models.bundles.runs import Depth, Run
from ...runtime.actor import Lane
from ...runtime.app import app

REQUESTS = Lane("requests", 0)
URGENT = Lane("pipeline", 0)
DISCOVERY = Lane("discovery", 5)
BULK = Lane("pipeline.bulk", 10)
# Batches wait for each other at GitHub, so a low prefetch keeps them from filling every thread.
BACKLOG = Lane("backlog", 20, prefetch=2)

BATCH = 50  # The number of bundles in one message, and so in one GraphQL request.


def open_runs(which: Any, depth: Depth, *, urgent: bool, **options: Any) -> None:
    """Open a run for each matching row. Call `enqueue_runs` after the transaction has ended."""
    if not urgent and depth != Depth.QUICK:
        # An urgent run under way may have fetched before the latest push, so restart it, still as urgent.
        Run.request(which & Run.is_hurrying(), URGENT.queue(app.settings), depth, urgent=True, **options)
    Run.request(which, (URGENT if urgent else BACKLOG).queue(app.settings), depth, urgent=urgent, **options)


def open_entries(run: Run) -> None:
    """Open the runs of a monorepo's entries, as its own run ends. `enqueue_entries` follows."""
    if run.bundle.folders and run.bundle.status != GONE:
        run.store()
        which = Run.among([entry.id for entry in entries_of(run.bundle)])
        open_runs(which, Depth(run.depth), urgent=run.urgent, describe=False)


def enqueue_entries(repositories: Iterable[Bundle]) -> None:
    if ids := [each.id for each in repositories if each.folders]:
        enqueue_runs(Run.in_repositories(ids))


def enqueue_runs(which: Any, delay_ms: int | None = None) -> None:
    """Send `begin` messages for the matching runs that have not begun yet."""
    for runs in Run.yet_to_begin(which, BATCH):
        for urgent, name in ((True, "begin"), (False, "begin.bulk")):
            if tickets := [run.ticket for run in runs if run.urgent == urgent]:
                app.actors[name].send_with_options(args=(tickets,), delay=delay_ms)
