"""The ways in: add, refresh and remove bundles."""

import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import dramatiq
from peewee import chunked

from ...clock import now
from ...errors import BadReference
from ...models.bundles import identity
from ...models.bundles.bundle import Bundle
from ...models.bundles.runs import Run
from ...models.database import transaction
from ...models.failures import Failure
from ...models.leases import Lease
from ...remotes.git import Repository
from ...remotes.references import Reference, parse_reference, without_credentials
from ...settings import get_settings
from ..base import HubActor
from ..wiring import actor
from .begin import BATCH_FAILURE
from .github import catch_up
from .lanes import (
    BATCH,
    DISCOVERY,
    DISCOVERY_PRIORITY,
    REQUESTS,
    URGENT,
    URGENT_PRIORITY,
    among,
    announce,
    request,
)

CHUNK = 500
CROWD = 20
GATHER_SECONDS = 2
ALLOWANCE_SECONDS = 60
PUSH_BURST_SECONDS = 3


class _UpdateActor(HubActor):
    def message_with_options(
        self, *, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None, **options: Any
    ) -> dramatiq.Message[Any]:
        """Settle a relative path where it was given, and keep a URL's password out of the queue."""
        kwargs = dict(kwargs or {})
        if "reference" in kwargs:
            args = (kwargs.pop("reference"), *args)
        if args:
            text = without_credentials(str(args[0]))
            with suppress(BadReference):
                reference = parse_reference(str(args[0]), get_settings())
                text = reference.name if reference.on_github else reference.url
            args = (text, *args[1:])
        return super().message_with_options(args=args, kwargs=kwargs, **options)


@actor(actor_class=_UpdateActor, queue_name=REQUESTS, priority=URGENT_PRIORITY)
def update_bundle(reference: str, force: bool = False) -> None:
    """Bring a bundle up to date at once, adding it if it is new. `force` runs every stage."""
    references = [parse_reference(reference, get_settings())]
    if Run.count((Run.queue == URGENT) & Run.delayed_by.is_null()) < CROWD:
        add(references, force=force)
        return
    # Somebody is sending a whole list. That is bulk work, and must not hold up everybody else.
    with transaction():
        ids = among(identity.register(references, identity.BY_HAND).ids.values())
        request(ids, urgent=False, force=force)
        window = int(time.time()) // GATHER_SECONDS * GATHER_SECONDS
        first = Lease.take(f"gather:{window}", 2 * GATHER_SECONDS)
    announce(ids & Run.urgent)
    if first:
        gather.send_with_options(args=(window,), delay=GATHER_SECONDS * 1000 + 500)


@actor(queue_name=DISCOVERY, priority=DISCOVERY_PRIORITY)
def gather(window: int) -> None:
    """Announce a few seconds' worth of single requests as batches."""
    start, end = (datetime.fromtimestamp(window + seconds, UTC) for seconds in (-0.1, GATHER_SECONDS))
    announce(~Run.urgent & ~Run.lazy & Run.requested_at.between(start, end))


def add(references: Sequence[Reference], *, force: bool = False) -> None:
    """Add bundles by hand. A long list counts as bulk work, so that it holds up nobody's single bundle."""
    for chunk in chunked(references, CHUNK):
        with transaction():
            ids = among(identity.register(chunk, identity.BY_HAND).ids.values())
            request(ids, urgent=len(references) <= BATCH, force=force)
        announce(ids)


def admit(references: Sequence[Reference], source: str, *, urgent: bool = False) -> identity.Registered:
    """Take in what a source or a visitor found. Known bundles wait for the night; removed ones stay out."""
    with transaction():
        found = identity.register(references, source)
        ids = among([*found.new, *found.doubtful])
        request(ids, urgent=urgent, lazy=not urgent)
    announce(ids)
    return found


def refresh(ids: Collection[int], *, force: bool = False) -> None:
    for chunk in chunked(ids, CHUNK):
        request(among(chunk), urgent=len(ids) <= BATCH, force=force)
        announce(among(chunk))


def refresh_after_push(bundle_id: int) -> None:
    """Refresh a bundle in a few seconds. That run also covers the pushes that come until then."""
    with transaction():
        if not Lease.take(f"push:{bundle_id}", PUSH_BURST_SECONDS):
            return
        request(among([bundle_id]), urgent=True, due_in=PUSH_BURST_SECONDS)
    announce(among([bundle_id]), delay_ms=PUSH_BURST_SECONDS * 1000 + 250)


def request_all(*, force: bool = False, before: datetime | None = None) -> str:
    """Open a run for every bundle, or those last requested before a time. Send the result to `fan_out`."""
    which = Run.requested_at.is_null() | (Run.requested_at < before) if before else Run.number >= 0
    since = now()
    with transaction():
        request(which, urgent=False, force=force, lazy=not force, due_in=ALLOWANCE_SECONDS)
        Failure.delete().where(Failure.key == BATCH_FAILURE).execute()
    return since.isoformat()


@actor(queue_name=DISCOVERY, priority=DISCOVERY_PRIORITY)
def fan_out(since: str) -> None:
    """Announce the bulk runs that were requested from this time on, a batch at a time."""
    if not get_settings().github_token:
        catch_up.fn(time.time() + ALLOWANCE_SECONDS, idle=False)
    announce((~Run.urgent | Run.force) & (Run.requested_at >= datetime.fromisoformat(since)))


def replay(failure: Failure) -> None:
    """A new run repeats just the stages that have not succeeded."""
    if failure.kind == "bundle":
        refresh([failure.details["bundle"]])
    else:
        since = now()
        request(Run.problem.is_null(False), urgent=False, lazy=True)
        announce(Run.requested_at >= since)


def remove(bundle: Bundle) -> None:
    identity.remove(bundle)
    Repository(bundle.url, bundle.trusted).forget()
