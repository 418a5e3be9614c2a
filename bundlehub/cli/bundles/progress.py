"""Shows the progress of the work that a command waits for."""

import gc
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout

import click

from ...operations.waiting import LocalWorkerFallback, needed_queues
from ...operations.waiting import check_setup as check_setup
from ..output import note

no_wait_option = click.option("--no-wait", is_flag=True, help="Only queue the work.")

TRIES = 3  # After this many, a command reports the fault and leaves further tries to the workers.

Step = tuple[str, int, int]  # What is going on, how much of it is done, and of how much.


def wait(look: Callable[[], Step | None], *, bulk: bool, discovery: bool = False) -> None:
    """Call `look` until it returns None."""
    gc.freeze()  # Exclude everything loaded so far from garbage collection, which also speeds up the exit.
    with redirect_stdout(sys.stderr), ExitStack() as stack:  # A stage may print.
        workers = stack.enter_context(LocalWorkerFallback(needed_queues(bulk=bulk, discovery=discovery)))
        show = stack.enter_context(_progress_bar()) if sys.stderr.isatty() else None
        noted, begun = False, time.monotonic()
        while True:
            workers.check()
            if workers.unserved and not noted:
                note(f"waiting for a worker on {workers.unserved}; start one with: dramatiq bundlehub.actors")
                noted = True
            started = time.monotonic()
            if (step := look()) is None:
                break
            if show:
                show(*step)
            # Polling slows the workers down, so poll less often as the wait grows.
            time.sleep(min(max(0.05, 10 * (time.monotonic() - started), (started - begun) / 100), 1))


@contextmanager
def _progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    # Only a terminal needs rich, which is slow to load.
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    text = TextColumn("{task.description}", markup=False)
    columns = (text, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("", total=None)
        yield lambda doing, done, total: progress.update(task, description=doing, completed=done, total=total)
