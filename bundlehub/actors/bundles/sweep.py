"""Sends again the work whose message fell through, as when a queue was deleted.

A row cannot tell a lost message from one that waits behind ten thousand others. So the sweep is itself a
message, in the same queue: by the time it arrives, everything sent before it has arrived too, or is lost.
"""

from datetime import datetime

from ...clock import in_seconds, now
from ...models.bundles.nights import Source
from ...models.bundles.runs import BEGIN, Overtaken, Run
from ...settings import get_settings
from ..base import log
from ..middleware.chores import chore
from ..wiring import broker, declare
from . import lanes
from .discovery import send_sources
from .registry import compose

SWEEP_SECONDS = get_settings().sweep_seconds


def sweep(queue: str, sent_before: str) -> None:
    before = datetime.fromisoformat(sent_before)
    if queue == lanes.DISCOVERY:
        send_sources(
            each for each in Source.overdue(before) if Source.change(each.name, each.number, due_at=now())
        )
    for runs in Run.stream((Run.queue == queue) & (Run.due_at < before), lanes.BATCH):
        log.warning("%s: sending %d runs again", queue, len(runs))
        Run.touch(run.ticket for run in runs)
        lanes.announce(lanes.among([run.bundle_id for run in runs]))
        for run in runs:
            if run.stage != BEGIN:
                _resume(run)


def _resume(run: Run) -> None:
    pipeline = compose(run.ticket, urgent=run.urgent, start=run.stage)
    first = pipeline.messages[0]
    try:
        with run.holding() as held:  # The stage that was due may no longer exist.
            held.move_to(first.options["stage"], first.queue_name)
    except Overtaken:
        return
    pipeline.run()


# A sweep must neither overtake its queue's other messages within a worker nor starve behind them.
_sweeps = {
    queue: declare(sweep, f"sweep.{name}", queue_name=queue, priority=priority)
    for name, queue, priority in (
        ("urgent", lanes.URGENT, lanes.URGENT_PRIORITY),
        ("bulk", lanes.BULK, lanes.BULK_PRIORITY),
        ("backlog", lanes.BACKLOG, lanes.BACKLOG_PRIORITY),
        ("discovery", lanes.DISCOVERY, lanes.DISCOVERY_PRIORITY),
    )
}


@chore(SWEEP_SECONDS)
def send_sweeps() -> None:
    before = in_seconds(-2 * SWEEP_SECONDS)
    for queue in Run.overdue_queues(before) + ([lanes.DISCOVERY] if Source.overdue(before) else []):
        actor = _sweeps.get(queue) or _sweeps[lanes.BULK if queue.endswith(".bulk") else lanes.URGENT]
        # A queue that belonged to a stage which no longer exists has nobody listening.
        route = queue if queue in broker.get_declared_queues() else actor.queue_name
        broker.enqueue(actor.message(queue, before.isoformat()).copy(queue_name=route))
