"""The pipeline's queues, and how a run is opened and sent on its way.

A bundle added by hand has a queue of its own at every stage. Bulk work waits in the backlog, which a worker
turns to only when no started run needs it, so bundles finish one after another instead of all at the end.
"""

from collections.abc import Collection
from typing import Any

from ...models.bundles.runs import BEGIN, Run
from ..wiring import broker, queue_name

REQUESTS = queue_name("requests")
URGENT = queue_name("pipeline")
BULK = queue_name("pipeline.bulk")
BACKLOG = queue_name("backlog")
DISCOVERY = queue_name("discovery")

URGENT_PRIORITY, DISCOVERY_PRIORITY, BULK_PRIORITY, BACKLOG_PRIORITY = 0, 5, 10, 20
BATCH = 50  # Bundles to a message, and so to a GraphQL request.


def request(which: Any, *, urgent: bool, **options: Any) -> None:
    """Open runs, as `Run.request` does. `announce` them once the transaction has ended."""
    if not urgent and not options.get("lazy"):
        # An urgent run may have fetched before the push that this is about. It starts again, in its own lane.
        Run.request(which & Run.is_hurrying(), queue=URGENT, urgent=True, **options)
    Run.request(which, queue=URGENT if urgent else BACKLOG, urgent=urgent, **options)


def announce(which: Any, delay_ms: int | None = None) -> None:
    """Tell the workers of the runs among these that have yet to begin."""
    for runs in Run.stream(which & (Run.stage == BEGIN), BATCH):
        for urgent, name in ((True, "bundlehub.begin"), (False, "bundlehub.begin.bulk")):
            if tickets := [run.ticket for run in runs if run.urgent == urgent]:
                broker.get_actor(name).send_with_options(args=(tickets,), delay=delay_ms)


def among(ids: Collection[int]) -> Any:
    return Run.bundle.in_(list(ids))
