"""Takes a bundle to its repository's true address, after a rename or when it was given by package name."""

import re
from contextlib import suppress
from typing import NoReturn

from ...errors import BadReference, SettingsError, Unavailable
from ...models.bundles import lookups
from ...models.bundles.bundle import LISTED, PENDING, Bundle
from ...models.bundles.identity import exclusively, has_one_name, relocate
from ...models.bundles.references import Reference, parse_public_reference, parse_reference
from ...models.bundles.runs import Depth, Run, Superseded
from ...models.bundles.service_health import calling
from ...models.rows import assign
from ...runtime.actor import log
from ...settings import Settings
from ..packagist import packages
from .run_queues import enqueue_runs, open_runs

_PACKAGE = re.compile(r"[a-z0-9][\w.-]*/[a-z0-9][\w.-]*")


def move(run: Run, reference: Reference) -> NoReturn:
    """Move the bundle to another address and open a new run there. Always raises `Superseded`."""
    with exclusively(), run.holding(answer=True) as held:
        assign(held, given_name=None)
        target = relocate(held, reference)
        held.store()
        open_runs(Run.among([target.id]), Depth(max(run.depth, Depth.NORMAL)), urgent=run.urgent)
    log.info("%s: its repository is %s", run.bundle, reference.name)
    enqueue_runs(Run.among([target.id]))
    raise Superseded


def follow_package_name(run: Run, settings: Settings) -> None:
    """For a name that GitHub does not know, `move` to the repository of the package of that name, if any."""
    bundle = run.bundle
    if bundle.is_application or not _may_be_a_package_name(bundle):
        return
    name = bundle.name.lower()
    if (known := lookups.by_package(name)) and known.status in LISTED and not known.fork:
        move(run, parse_reference(known.url, settings))
    if bundle.status != PENDING and run.depth == Depth.QUICK:
        return  # Packagist was asked when the name was new, and need not be every night.
    try:
        with calling("Packagist"):
            url = packages.repository_of(name, settings)
    except (Unavailable, SettingsError) as error:
        raise Unavailable(f"GitHub shows no such repository, and it may be a package: {error}") from None
    reference = None
    with suppress(BadReference):  # Anybody may register a package, so its URL is untrusted.
        reference = parse_public_reference(url or "", settings)
    if reference and reference.name.lower() != name:
        move(run, reference)
    if url and not reference and bundle.trusted:
        raise BadReference(f"Packagist has it at {url[:200]}, which is not among the allowed_hosts; add that")


def _may_be_a_package_name(bundle: Bundle) -> bool:
    never_seen = bundle.github_id is None and bundle.score is None and bundle.rejection is None
    # Follow only the name as first given, or two packages that point at each other would loop for ever.
    return bool(
        bundle.on_github and never_seen and _PACKAGE.fullmatch(bundle.name.lower()) and has_one_name(bundle)
    )
