"""Takes up abandonment, advisories and split repositories from Packagist, outside the nightly source."""

import os
from collections.abc import Sequence
from contextlib import suppress

from peewee import chunked

from ...clock import now
from ...errors import BadReference, BundlehubError, DatabaseUnavailable
from ...models.bundles import monorepos
from ...models.bundles.advisories import Advisory
from ...models.bundles.applications import AbandonedPackage
from ...models.bundles.bundle import Bundle
from ...models.bundles.exposures import announce_exposures, may_ask_packagist
from ...models.bundles.fetched import PackagistEntry
from ...models.bundles.packages import Package
from ...models.bundles.references import parse_public_reference
from ...models.bundles.runs import Depth, Run
from ...models.bundles.scores import rescore
from ...models.bundles.service_health import calling
from ...models.database import transaction
from ...models.leases import Lease
from ...models.queues.failures import Failure
from ...models.rows import load_named
from ...redaction import explain
from ...runtime.actor import log
from ...settings import Settings
from ..packagist import packages
from ..packagist.advisories import changed_since
from .add_update_remove import CHUNK, admit
from .job import Job
from .run_queues import DISCOVERY, enqueue_runs, open_runs
from .stages import stage_named

SOURCE = "packagist"
FAILURE = f"source:{SOURCE}"
# While these leases are held, a new lock file is judged by what we have from Packagist already.
ADVISORIES_ARE_FRESH, ABANDONMENT_IS_FRESH = "packagist:advisories", "packagist:abandoned"


def record_packages(found: Sequence[PackagistEntry], settings: Settings) -> None:
    """Store these packages, and bring the bundles that they change up to date."""
    changed = Package.record(found, settings)
    rescore(changed, settings.weights)
    entries = Bundle.select().where(Bundle.id.in_(changed), Bundle.parent.is_null(False)) if changed else ()
    if outdated := [entry.id for entry in entries if monorepos.has_outdated_verdict(entry)]:
        idle = Run.among(outdated) & Run.stage.is_null()
        open_runs(idle, Depth.QUICK, urgent=False, describe=False)
        enqueue_runs(Run.among(outdated))


def refresh_advisories(settings: Settings) -> None:
    asked_at, since = now(), Advisory.known_until()
    if (found := changed_since(since, settings)) is not None:
        with transaction():
            changed = Advisory.store(found, asked_at, whole=since is None)
            announce_exposures()
        rescore(changed, settings.weights)


def refresh_for_applications(settings: Settings, *, force: bool) -> None:
    """Take up the advisories and abandonment of all packages. Neither request names any package."""
    if not may_ask_packagist(settings):
        return
    for lease, seconds, refresh in (
        (ADVISORIES_ARE_FRESH, 600, refresh_advisories),
        (ABANDONMENT_IS_FRESH, 24 * 3600, _refresh_abandonment),
    ):
        if Lease.take(lease, seconds) or force:
            try:
                with calling("Packagist"):
                    refresh(settings)
            except BaseException:
                Lease.release(lease)
                raise


def _refresh_abandonment(settings: Settings) -> None:
    AbandonedPackage.replace_all(
        [each for each in packages.of_type(None, settings) if each.abandoned], settings
    )


def refresh_all(settings: Settings) -> None:
    """Read Packagist's list and advisories, as its source does, but add no bundle.

    A failure is recorded as that source's, and does not hold up the refresh from git.
    """
    is_published = Bundle.select().where(Bundle.public, Bundle.url.startswith("http")).exists()
    if SOURCE in settings.sources.disabled or not (is_published or Package.select().exists()):
        return
    try:
        for chunk in chunked(packages.packages(settings), CHUNK):
            rescore(Package.record(chunk, settings), settings.weights)
        refresh_advisories(settings)
    except DatabaseUnavailable:
        raise
    except BundlehubError as error:
        reason = f"source {SOURCE}: {explain(error)}"
        log.error("%s", reason)
        with transaction():
            queue = DISCOVERY.queue(settings)
            Failure.record(key=FAILURE, kind="source", queue=queue, reason=reason, body=SOURCE.encode())
    else:
        with transaction():
            Failure.forget(FAILURE)


def refresh_package(job: Job) -> None:
    """Ask about one bundle's package if its run is forced, or if it is an entry that may have a split."""
    bundle, run, settings = job.bundle, job.run, job.settings
    is_forced = run.depth == Depth.FORCED
    is_unread_entry = bundle.folder and stage_named("contents").is_due(run)
    if SOURCE in settings.sources.disabled or not (is_forced or is_unread_entry):
        return
    name = monorepos.package_of(bundle) if bundle.folder else bundle.package
    if known := name and load_named(Package, name):
        is_outdated = is_forced and known.listed_at < run.requested_at
        is_wanted = is_outdated or (bundle.folder and monorepos.lacks_its_split(bundle))
    else:  # The name of a private package is none of Packagist's business.
        is_wanted = (
            bundle.is_open_to_visitors and not os.path.isabs(bundle.url) and (run.urgent or is_unread_entry)
        )
    if not (name and is_wanted):
        return
    try:
        with calling("Packagist"):
            found = packages.package(name, settings)
        if found:
            rescore(Package.record([found], settings), settings.weights)
            if bundle.folder and monorepos.split_reason(bundle):
                with suppress(BadReference):
                    admit([parse_public_reference(found.repository, settings)], SOURCE, urgent=run.urgent)
            if is_forced:
                refresh_advisories(settings)
    except DatabaseUnavailable:
        raise
    except BundlehubError as error:  # The stages that follow need only git.
        log.warning("%s: Packagist: %s", bundle, explain(error))
        if is_forced:
            with run.holding(at_any_stage=not job.moves_run) as held:
                held.complain(f"packagist: {explain(error)}")
