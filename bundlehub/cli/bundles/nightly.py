"""`discover` and `schedule`."""

import logging
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, redirect_stdout
from datetime import datetime

import click
from apscheduler.schedulers.background import BackgroundScheduler
from peewee import chunked

from ...actors.night import start_night
from ...brokers import capabilities
from ...bundles.discovery.sources import Find, SourceActor, references_in, sources, start_sources
from ...clock import now
from ...errors import QuotaSpent
from ...models.bundles import lookups
from ...models.bundles.nights import Source
from ...models.bundles.runs import SHORT_WAIT_SECONDS, Run
from ...redaction import explain
from ...runtime.app import app
from ...schedule import add_nightly_job, timetable
from ..output import complain, json_option, log_to_stderr, note, print_json, print_line
from .add_update_remove import bulk_step, report_troubles
from .progress import TRIES, Step, check_setup, no_wait_option, wait


@click.command("discover")
@click.option("--source", "names", multiple=True, metavar="NAME", help="Only this source.")
@click.option("--dry-run", is_flag=True, help="List the new repositories, and add none.")
@no_wait_option
@json_option
def discover_command(names: tuple[str, ...], dry_run: bool, no_wait: bool, as_json: bool) -> None:
    """Asks every source that is set up, and indexes what is new."""
    app.prepare()
    chosen = sources(names)
    if dry_run:
        _dry_run(chosen, as_json)
        return
    started, asked = now(), [each.source for each in chosen]
    start_sources(asked)
    if no_wait:
        _queued(as_json, asked)
        return
    wait(lambda: _discovery_step(asked) or _indexing_step(started), bulk=True, discovery=True)
    _report(asked, started, as_json)


@click.command("schedule")
@click.option("--once", is_flag=True, help="Run one night now, and end.")
@no_wait_option
@json_option
def schedule_command(once: bool, no_wait: bool, as_json: bool) -> None:
    """Each night: discovery, then a refresh of every bundle. On the embedded broker it is also the worker."""
    if not once:
        if no_wait:
            raise click.UsageError("--no-wait goes with --once")
        _serve()
        return
    if not no_wait:
        check_setup()
    night = start_night()
    assert night is not None
    if no_wait:
        _queued(as_json, ["night"])
        return

    def look() -> Step | None:
        current = night.reloaded()
        if current.discovering_at is None:
            return "starting", 0, 1
        step = _discovery_step(current.sources) or _indexing_step(night.started_at)
        return step or (None if current.refreshing_at else ("starting the refresh", 0, 1))

    wait(look, bulk=True, discovery=True)
    finished = night.reloaded()
    finished.finish_if_done()
    _report(finished.sources, night.started_at, as_json)


def _serve() -> None:
    log_to_stderr(logging.INFO)
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    with ExitStack() as stack:
        if capabilities(app.broker).runs_local_workers:
            stack.enter_context(app.local_worker(grace_seconds=30))
        scheduler = BackgroundScheduler(timezone="UTC")
        add_nightly_job(scheduler)
        scheduler.start()
        stack.callback(scheduler.shutdown)
        at, zone = timetable(app.settings)
        note(f"running each night at {at:%H:%M} ({zone})")
        while not stopping.wait(1):
            pass


def _discovery_step(names: list[str]) -> Step | None:
    left = Source.awaited(names, TRIES)
    return (f"asking {', '.join(left)}", len(names) - len(left), len(names)) if left else None


def _indexing_step(started: datetime) -> Step | None:
    return bulk_step("indexing", Run.count(Run.requested_since(started)))


def _queued(as_json: bool, what: list[str]) -> None:
    if as_json:
        print_json({"queued": what})
    else:
        note(f"queued: {', '.join(what)}")


def _report(names: list[str], started: datetime, as_json: bool) -> None:
    states = Source.named(names)
    for state in states:
        if state.error:
            complain(f"source {state.name}: {state.error}")
    failed, tally = report_troubles(Run.requested_since(started)), lookups.tally(started)
    if as_json:
        found = [{"name": state.name, "new": state.found, "error": state.error} for state in states]
        print_json({**tally, "sources": found, "failed": failed})
    else:
        for state in states:
            print_line(f"{state.name}: {state.found} new names")
        print_line(f"{tally['new']} new, {tally['refreshed']} refreshed, {len(failed)} failed or put off")
    sys.exit(1 if failed or any(state.error for state in states) else 0)


def _dry_run(chosen: list[SourceActor], as_json: bool) -> None:
    new: dict[str, str] = {}
    errors: list[str] = []
    with redirect_stdout(sys.stderr):  # A source may print.
        for each in chosen:
            for finds in chunked(_finds(each, errors), 500):
                for reference in lookups.unknown(references_in(finds, app.settings)):
                    new.setdefault(reference.key, reference.name)
    for error in errors:
        complain(error)
    if as_json:
        print_json(list(new.values()))
    else:
        for name in new.values():
            print_line(name)
    sys.exit(1 if errors else 0)


def _finds(actor: SourceActor, errors: list[str]) -> Iterator[Find]:
    stored = Source.named([actor.source])
    cursor = stored[0].cursor if stored else {}
    while True:
        try:
            yield from actor.finds(cursor)
            return
        except Exception as error:
            until = error.until if isinstance(error, QuotaSpent) else None
            if until is None or (seconds := (until - now()).total_seconds()) > SHORT_WAIT_SECONDS:
                errors.append(f"source {actor.source}: {explain(error)}")
                return
            note(f"source {actor.source}: {error}; waiting")
            time.sleep(max(seconds, 0) + 0.5)
