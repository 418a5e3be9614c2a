"""The actors that open runs and start them on their pipelines."""

import time
from datetime import datetime

from ..bundles.pipeline import add_update_remove, batches, github_metadata, packagist_facts
from ..bundles.pipeline.request_actor import RequestActor
from ..bundles.pipeline.run_queues import BACKLOG, DISCOVERY, REQUESTS, URGENT, enqueue_runs
from ..errors import BundlehubError
from ..models.bundles.applications import Application
from ..models.bundles.references import parse_reference
from ..models.bundles.runs import Run, Ticket
from ..runtime.app import app
from ..runtime.periodic import heartbeat


@app.actor(REQUESTS, kind=RequestActor)
def update_bundle(reference: str, force: bool = False) -> None:
    """Bring a bundle up to date at once, adding it if it is new. `force` runs every stage."""
    repository = parse_reference(reference, app.settings)
    if add_update_remove.is_crowded():
        add_update_remove.add_to_next_batch(repository, force=force)
    else:
        add_update_remove.add([repository], force=force)


@app.actor(DISCOVERY)
def gather(window: int) -> None:
    """Enqueue as batches the single requests that arrived in one time window."""
    add_update_remove.enqueue_gathered(window)


@app.actor(DISCOVERY)
def fan_out(since: str, ask_packagist: bool = False) -> None:
    """Send the bulk runs that were requested from this time on, a batch at a time."""
    if ask_packagist:  # A night has its source for that.
        packagist_facts.refresh_all(app.settings)
    if Application.select().exists():
        try:
            check_applications()
        except BundlehubError:
            check_applications.send()  # It is retried by itself, and holds up no refresh.
    if not app.settings.github_token:
        github_metadata.describe_stalest(
            time.time() + add_update_remove.ALLOWANCE_SECONDS, app.settings, idle=False
        )
    enqueue_runs(Run.opened_in_bulk_since(datetime.fromisoformat(since)))


@app.actor(DISCOVERY)
def check_applications() -> None:
    """Ask Packagist for advisories and abandoned packages, which may concern an unchanged application."""
    packagist_facts.refresh_for_applications(app.settings, force=True)


def begin(tickets: list[Ticket]) -> None:
    """Ask GitHub about a batch of runs at once, and start a pipeline for each that needs one."""
    with heartbeat(lambda: Run.touch(tickets)):
        batches.begin(tickets, app.settings)


app.actor(URGENT, "begin", batches.BatchActor)(begin)
app.actor(BACKLOG, "begin.bulk", batches.BatchActor)(begin)


@app.actor(DISCOVERY)
def catch_up(until: float) -> None:
    """Spend GitHub's quota on the bundles that were indexed without it, until this Unix time."""
    github_metadata.describe_stalest(until, app.settings, idle=True)


@app.periodic()
def send_catch_up() -> None:
    if github_metadata.can_catch_up(app.settings):
        catch_up.send(time.time() + app.settings.sweep_seconds * 0.8)
