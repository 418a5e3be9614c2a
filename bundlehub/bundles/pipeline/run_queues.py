"""The pipeline's queues, and how a run is opened and sent on its way.

A bundle added by hand has a queue of its own at every stage. Bulk work waits in the backlog, which a worker
turns to only when no started run needs it, so bundles finish one after another instead of all at the end.
"""

from typing import Any

from ...models.bundles.runs import Depth, Run
from ...runtime.actor import Lane
from ...runtime.app import app

REQUESTS = Lane("requests", 0)
URGENT = Lane("pipeline", 0)
DISCOVERY = Lane("discovery", 5)
BULK = Lane("pipeline.bulk", 10)
BACKLOG = Lane("backlog", 20, prefetch=2)  # Batches take turns at GitHub, and must not fill every thread.

BATCH = 50  # Bundles to a message, and so to a GraphQL request.


def open_runs(which: Any, depth: Depth, *, urgent: bool, **options: Any) -> None:
    """As `Run.request`. Call `enqueue_runs` once the transaction has ended."""
    if not urgent and depth != Depth.QUICK:
        # An urgent run may have fetched before the push that this is about. It starts again, in its own lane.
        Run.request(which & Run.is_hurrying(), URGENT.queue(app.settings), depth, urgent=True, **options)
    Run.request(which, (URGENT if urgent else BACKLOG).queue(app.settings), depth, urgent=urgent, **options)


def enqueue_runs(which: Any, delay_ms: int | None = None) -> None:
    """Tell the workers of the runs among these that have yet to begin."""
    for runs in Run.yet_to_begin(which, BATCH):
        for urgent, name in ((True, "begin"), (False, "begin.bulk")):
            if tickets := [run.ticket for run in runs if run.urgent == urgent]:
                app.actors[name].send_with_options(args=(tickets,), delay=delay_ms)
