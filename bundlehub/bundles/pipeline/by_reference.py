"""Takes the reference that a user gives to an actor to the bundle that it names."""

import os
from contextlib import suppress

from ...errors import BadReference
from ...models.bundles import lookups
from ...models.bundles.references import note_on_credentials, parse_reference, without_credentials
from ...models.bundles.runs import Run
from ...runtime.actor import log
from ...settings import Settings
from . import add_update_remove


def for_the_queue(given: str | os.PathLike[str], settings: Settings) -> str:
    """The reference as a message carries it: a path is made absolute, and a URL loses its password."""
    given = os.fspath(given)
    text = without_credentials(given)
    with suppress(BadReference):
        reference = parse_reference(given, settings)
        text = given if given == reference.name else reference.as_text
    if warning := note_on_credentials(given):
        log.warning("%s: %s", text, warning)
    return text


def find_run(reference: str, settings: Settings) -> Run | None:
    """The bundle's row as it is now, or None if the bundle is not in the catalogue."""
    bundle = lookups.find(reference, settings)
    return Run.for_manual_work(bundle.id) if bundle else None


def find_repository_run(reference: str, settings: Settings) -> Run | None:
    """The same, but for an entry of a monorepo it is the repository's row."""
    bundle = lookups.find(reference, settings) or lookups.find_repository(reference, settings)[1]
    return Run.for_manual_work(bundle.repository_id) if bundle else None


def folder_in(reference: str, settings: Settings) -> str:
    """The folder of the entry that a reference names or, until there is one, the folder that it gives."""
    bundle = lookups.find(reference, settings)
    return (bundle.folder if bundle else "") or lookups.find_repository(reference, settings)[0].folder


def add_or_find_run(text: str, settings: Settings, *, as_add_does: bool) -> Run | None:
    """The row of the reference's repository, which is added first if we have never seen it.

    `as_add_does` also brings back a removed bundle, and takes over the reference's URL for a known one.
    """
    run = find_run(text, settings)
    # A name such as HOST/PATH says nothing of the protocol, so it must not replace the stored URL.
    is_own_name = run and text == run.bundle.name and not run.bundle.on_github
    if run and (not as_add_does or is_own_name or run.bundle.folder):
        return find_repository_run(text, settings) if run.bundle.folder else run
    reference = parse_reference(text, settings)
    if as_add_does or lookups.unknown([reference]):
        add_update_remove.register_by_hand([reference])
    return find_repository_run(text, settings)
