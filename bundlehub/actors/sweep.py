"""Sends again the work whose message fell through, as when a queue was deleted.

A row cannot tell a lost message from one that waits behind ten thousand others. So the sweep is itself a
message, in the same queue: by the time it arrives, everything sent before it has arrived too, or is lost.
"""

from datetime import datetime

from ..bundles.discovery.sources import send_sources
from ..bundles.pipeline.compose import resume
from ..bundles.pipeline.run_queues import BACKLOG, BATCH, BULK, DISCOVERY, URGENT, enqueue_runs
from ..clock import in_seconds
from ..models.bundles.nights import Source
from ..models.bundles.runs import BEGIN, Run
from ..runtime.actor import log
from ..runtime.app import app


def sweep(queue: str, sent_before: str) -> None:
    before = datetime.fromisoformat(sent_before)
    if queue == DISCOVERY.queue(app.settings):
        send_sources(source for source in Source.overdue(before) if source.touch())
    for runs in Run.overdue(queue, before, BATCH):
        log.warning("%s: sending %d runs again", queue, len(runs))
        Run.touch(run.ticket for run in runs)
        enqueue_runs(Run.among([run.bundle_id for run in runs]))
        for run in runs:
            if run.stage != BEGIN:
                resume(run)


# Each lane has its own: in a worker, a sweep must neither overtake its queue's messages nor starve.
_sweeps = {
    lane: app.actor(lane, f"sweep.{name}")(sweep)
    for name, lane in (("urgent", URGENT), ("bulk", BULK), ("backlog", BACKLOG), ("discovery", DISCOVERY))
}


@app.periodic()
def send_sweeps() -> None:
    before = in_seconds(-2 * app.settings.sweep_seconds)
    queues = Run.overdue_queues(before) + ([DISCOVERY.queue(app.settings)] if Source.overdue(before) else [])
    by_queue = {actor.queue_name: actor for actor in _sweeps.values()}
    for queue in queues:
        actor = by_queue.get(queue) or _sweeps[BULK if queue.endswith(".bulk") else URGENT]
        # A queue that belonged to a stage which no longer exists has nobody listening.
        route = queue if queue in app.broker.get_declared_queues() else actor.queue_name
        app.broker.enqueue(actor.message(queue, before.isoformat()).copy(queue_name=route))
