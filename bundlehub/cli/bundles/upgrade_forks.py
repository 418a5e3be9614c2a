"""Fetches the forks and private packages that a plan needs. It imports the actors only if there are any."""

from typing import TYPE_CHECKING

from ...errors import LimitExceeded

if TYPE_CHECKING:
    from ...upgrade.repositories.index import Fetch
    from ...upgrade.repositories.indexed_releases import Entry

MAX_FETCHES = 300
SOURCE = "a lock file"


def fetching_once() -> "Fetch":
    """A repository that fails is not waited for again by the next application that needs it."""
    tried: set[str] = set()

    def fetch(entries: list["Entry"]) -> None:
        new = [entry for entry in entries if not (entry.source and entry.source.key in tried)]
        tried.update(entry.source.key for entry in new if entry.source)
        if new:
            _fetch(new)

    return fetch


def _fetch(entries: list["Entry"]) -> None:
    if len(entries) > MAX_FETCHES:
        raise LimitExceeded(f"the lock file needs more than {MAX_FETCHES} bundles fetched; use --no-fetch")
    from ...bundles.pipeline import add_update_remove
    from ...models.bundles import lookups
    from .add_update_remove import wait_for_bundles
    from .progress import check_setup

    check_setup()
    known = {entry.bundle.id: lookups.key_of(entry.bundle) for entry in entries if entry.bundle}
    new = [entry.source for entry in entries if entry.source and not entry.bundle]
    # Unlike `add`, `admit` trusts no address and leaves removed bundles out.
    admitted = add_update_remove.admit(new, SOURCE, urgent=True)
    # A normal run skips a repository that is not a bundle, even if its tags are unread, so force these.
    unread = {
        entry.bundle.id
        for entry in entries
        if entry.bundle and entry.bundle.rejection and not entry.has_releases
    }
    add_update_remove.refresh(known.keys() - unread)
    add_update_remove.refresh(unread, force=True)
    wait_for_bundles([*known.values(), *admitted.ids])
