"""Resends the work whose message was lost, as when a queue was deleted.

The database cannot tell a lost message from one that waits behind ten thousand others. So the sweep is itself
a message in the same queue. By the time it arrives, every earlier message has arrived or is lost.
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


# Each lane has its own sweep actor with that lane's priority, so that in a worker a sweep neither overtakes
# its queue's messages nor starves.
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
        # No worker consumes the queue of a stage that has been removed, so sweep it through another.
        route = queue if queue in app.broker.get_declared_queues() else actor.queue_name
        app.broker.enqueue(actor.message(queue, before.isoformat()).copy(queue_name=route))
