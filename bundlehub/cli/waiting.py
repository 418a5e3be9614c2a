"""Shows the progress of the work that a command waits for."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from ..waiting import Staffing, needed_queues
from ..waiting import check_setup as check_setup
from .output import note

no_wait_option = click.option("--no-wait", is_flag=True, help="Only queue the work.")

TRIES = 3  # After this many, a command reports the fault and leaves further tries to the workers.

Step = tuple[str, int, int]  # What is going on, how much of it is done, and of how much.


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
        staffing = stack.enter_context(Staffing(needed_queues(bulk=bulk, discovery=discovery)))
        progress = stack.enter_context(
            Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        )
        task = progress.add_task("", total=None)
        noted = False
        while True:
            staffing.check()
            if staffing.unserved and not noted:
                note(
                    f"waiting for a worker on {staffing.unserved}; start one with: dramatiq bundlehub.actors"
                )
                noted = True
            started = time.monotonic()
            if (step := look()) is None:
                break
            progress.update(task, description=step[0], completed=step[1], total=step[2])
            time.sleep(min(max(0.05, 10 * (time.monotonic() - started)), 1))
