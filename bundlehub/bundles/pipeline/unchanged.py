"""Which of a night's bundles have not changed, and so need no pipeline."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from datetime import timedelta

from ...clock import now
from ...errors import BundlehubError
from ...models.bundles.bundle import GONE, LISTED, PENDING, REJECTED, Bundle
from ...models.bundles.fetched import GitHubRepository
from ...models.bundles.git_data import KnownRefs
from ...models.bundles.runs import Depth, Run
from ...models.bundles.service_health import calling
from ...settings import Settings
from ..git import Repository
from ..hosts.registry import github_host, host_for
from .stages import has_work_left, stage_named

LOOKS_AT_ONCE = 8


def find_unchanged(
    runs: Sequence[Run], answers: Mapping[int, GitHubRepository | None], settings: Settings
) -> set[int]:
    """The ids of the bundles that have not changed, according to GitHub's answers.

    Those answers do not show every tag, so each bundle's refs are also compared with git's once a week.
    """
    quick = {run.bundle_id: run for run in runs if run.depth == Depth.QUICK and run.bundle_id in answers}
    known_refs = KnownRefs.of(list(quick))
    unchanged = {id for id, run in quick.items() if _is_unchanged(run, answers[id], known_refs.get(id))}
    due = {
        id
        for id in unchanged & known_refs.keys()
        if answers[id] and _needs_weekly_check(quick[id], known_refs[id])
    }
    listed = _fingerprints([quick[id].bundle for id in due], settings)
    unmoved = {id for id in due if listed.get(id) == known_refs[id].fingerprint}
    KnownRefs.confirm(unmoved)
    return unchanged - due | unmoved


def is_settled_by_its_batch(run: Run, settings: Settings) -> bool:
    """Whether `clone` may end the run, because its batch has scored the bundle and git shows no change."""
    if run.depth != Depth.QUICK or run.bundle.status not in LISTED or has_work_left(run):
        return False
    return not (run.describe_at and host_for(run.bundle, settings))


def _is_unchanged(run: Run, facts: GitHubRepository | None, refs: KnownRefs | None) -> bool:
    """Whether GitHub's answer settles the matter, so that git need not be asked."""
    bundle = run.bundle
    if facts is None:
        # If we asked by name and not by id, "not found" may only mean that the repository was renamed.
        by_id = bundle.node_id and not run.given_name and not bundle.may_be_hidden
        return bool(by_id or bundle.status == GONE or (bundle.status == PENDING and not bundle.trusted))
    if facts.refs is None or facts.pushed_at != bundle.pushed_at or bundle.status == GONE:
        return False
    if run.broken_until_push:
        return not _weekly_check_is_due(run.bundle_id, now() - run.last_error_at)
    if refs is None:
        return facts.refs.head is None and bundle.status == REJECTED
    if not refs.agrees_with(facts.refs):
        return False
    if bundle.rejection:
        return not stage_named("contents").is_due(run)
    return bundle.status in LISTED and not has_work_left(run)


def _needs_weekly_check(run: Run, refs: KnownRefs) -> bool:
    is_read = not run.broken_until_push and bool(run.bundle.folders or not run.bundle.rejection)
    return is_read and _weekly_check_is_due(run.bundle_id, now() - refs.checked_at)


def _fingerprints(bundles: list[Bundle], settings: Settings) -> dict[int, str]:
    """Fingerprint each bundle's current refs.

    An error or a timeout ends this early, and the bundles that are left get a pipeline.
    """
    github, limits = github_host(settings), settings.limits
    found: dict[int, str] = {}
    if not (bundles := [bundle for bundle in bundles if github.holds(bundle.url)]):
        return found
    threads = ThreadPoolExecutor(LOOKS_AT_ONCE)
    try:
        with suppress(BundlehubError, OSError, TimeoutError), calling(github.name):
            looks = {threads.submit(Repository(b.url, b.trusted, settings).refs): b.id for b in bundles}
            for look in as_completed(looks, min(limits.network_seconds, limits.stage_seconds / 4)):
                found[looks[look]] = look.result().fingerprint
    finally:
        threads.shutdown(wait=False, cancel_futures=True)  # Do not wait for a stalled request.
    return found


def _weekly_check_is_due(bundle_id: int, unchecked: timedelta) -> bool:
    """Each bundle has its own day of the week, and is checked anyway if that night was missed."""
    its_day = (bundle_id + now().toordinal()) % 7 == 0
    return unchecked > timedelta(days=2.5 if its_day else 9.5)
