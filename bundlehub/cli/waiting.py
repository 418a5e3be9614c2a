"""Waits for queued work and shows its progress. With nobody else to do the work, it starts a worker."""

import sys
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack, redirect_stdout

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from ..actors import app
from ..brokers import is_embedded, queue_states
from ..bundles import lanes
from ..bundles.sources import sources
from ..bundles.stages import stages
from .output import note

no_wait_option = click.option("--no-wait", is_flag=True, help="Only queue the work.")

TRIES = 3  # After this many, a command reports the fault and leaves further tries to the workers.

Step = tuple[str, int, int]  # What is going on, how much of it is done, and of how much.


def check_setup() -> None:
    """Fail before anything is queued, if this process might have to do the work and could not."""
    if is_embedded(app.broker):
        app.prepare()


def wait(look: Callable[[], Step | None], *, bulk: bool, discovery: bool = False) -> None:
    """Call `look` until it returns None."""
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    with redirect_stdout(sys.stderr), ExitStack() as stack:  # A stage may print.
        staffing = _Staffing(stack, _queues(bulk, discovery))
        progress = stack.enter_context(
            Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        )
        task = progress.add_task("", total=None)
        while True:
            staffing.check()
            started = time.monotonic()
            if (step := look()) is None:
                break
            progress.update(task, description=step[0], completed=step[1], total=step[2])
            time.sleep(min(max(0.05, 10 * (time.monotonic() - started)), 1))
        staffing.drain()


def _queues(bulk: bool, discovery: bool) -> set[str]:
    own = (lanes.URGENT, lanes.REQUESTS, lanes.BACKLOG, lanes.DISCOVERY) if bulk else (lanes.URGENT,)
    queues = {lane.queue(app.settings) for lane in own}
    queues |= {each.actor(urgent).queue_name for each in stages() for urgent in (True, not bulk)}
    return queues | {each.queue_name for each in sources() if discovery}


class _Staffing:
    def __init__(self, stack: ExitStack, queues: Collection[str]) -> None:
        self.stack, self.queues = stack, queues
        self.next_check, self.serving = 0.0, False

    def check(self) -> None:
        """Again and again, because the worker that we saw may be another command's, and end."""
        if time.monotonic() < self.next_check:
            return
        self.next_check = time.monotonic() + 1
        if unserved := [
            state.queue for state in queue_states(app.broker, self.queues) if not state.consumers
        ]:
            self.next_check = float("inf")
            if is_embedded(app.broker):
                self.stack.enter_context(app.local_worker(self.queues))
                self.serving = True
            else:
                note(f"waiting for a worker on {min(unserved)}; start one with: dramatiq bundlehub.actors")

    def drain(self) -> None:
        """Give our worker a moment for the messages that the last ones left behind."""
        until = time.monotonic() + 0.5
        while self.serving and time.monotonic() < until:
            if not any(state.depth for state in queue_states(app.broker, self.queues)):
                return
            time.sleep(0.02)
