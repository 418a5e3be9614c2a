"""The start of a run: one request to GitHub for a batch, then a pipeline for each bundle that needs one."""

from contextlib import suppress
from typing import Any

import dramatiq

from ...clock import now
from ...errors import BundlehubError, DatabaseUnavailable, Lasting, Postponed, QuotaSpent, Unavailable
from ...models.bundles.bundle import LISTED
from ...models.bundles.fetched import GitHubRepository
from ...models.bundles.runs import BEGIN, Depth, Run, Superseded, Ticket
from ...models.bundles.scores import score_runs
from ...models.database import transaction
from ...models.queues.failures import Failure
from ...models.rows import assign, save_all
from ...redaction import explain
from ...runtime.actor import HubActor, log
from ...settings import Settings
from ..hosts.github.client import shared_client
from .compose import compose
from .github_metadata import file_answer
from .renames import follow_package_name
from .run_queues import enqueue_entries, open_entries
from .stages import stages
from .unchanged import find_unchanged

BATCH_FAILURE = "refresh"  # All batches that fail to begin are recorded as one failure, under this key.


def begin(tickets: list[Ticket], settings: Settings) -> None:
    asking: list[Run] = []
    others: list[Run] = []
    for run in _waiting(tickets):
        asks = _can_ask(run, settings) and (run.depth == Depth.QUICK or run.describe_at)
        (asking if asks else others).append(run)
    if others:
        _begin(others, {}, settings)  # First, so that these never wait for GitHub.
    if asking:
        _ask_and_begin(asking, settings)


def _can_ask(run: Run, settings: Settings) -> bool:
    return bool(settings.github_token and run.bundle.on_github and not run.bundle.folder)


def _ask_and_begin(runs: list[Run], settings: Settings) -> None:
    urgent = runs[0].urgent
    answers: dict[int, GitHubRepository | None] = {}
    wanted = [
        (run.given_name or run.bundle.name, None if run.given_name else run.bundle.node_id) for run in runs
    ]
    try:
        if len(runs) > 1 or not urgent:
            for place, facts in shared_client(settings, urgent=urgent).repositories(wanted):
                answers[runs[place].bundle_id] = facts
    except BundlehubError:
        # An urgent run goes on without an answer, since the metadata stage uses the separate REST quota.
        if not urgent:
            if answered := [run for run in runs if run.bundle_id in answers]:
                _begin(answered, answers, settings)
            raise
    _begin(runs, answers, settings)


def _begin(runs: list[Run], answers: dict[int, GitHubRepository | None], settings: Settings) -> None:
    unchanged = find_unchanged(runs, answers, settings)
    for run in runs:
        facts, bundle = answers.get(run.bundle_id), run.bundle
        if facts and (run.given_name or (facts.id, facts.name) != (bundle.github_id, bundle.name)):
            with suppress(Superseded):
                file_answer(run, facts, run.given_name or (None if bundle.node_id else bundle.name), settings)
        elif not facts and run.bundle_id in unchanged:
            with suppress(Superseded, Unavailable, QuotaSpent, Lasting):  # Then it stays a dead link.
                follow_package_name(run, settings)

    with transaction():
        before_asking = {run.bundle_id: run for run in runs}
        runs = _waiting([run.ticket for run in runs], lock=True)
        for run in runs:
            id = run.bundle_id
            # If a user's pipeline has stored an answer meanwhile, ours may be older, so the stages ask again.
            is_fresh = id in answers and run.take_answer(before_asking[id])
            _move_on(
                run, answers[id] if is_fresh else None, settings, is_unchanged=is_fresh and id in unchanged
            )
        # Runs that continue are scored too, so that `clone` can end one in which it finds nothing new.
        listed = [run for run in runs if run.depth == Depth.QUICK and run.bundle.status in LISTED]
        score_runs(listed, settings.weights)
        save_all([*runs, *(run.bundle for run in runs)])
        for run in runs:
            if run.bundle.folders:
                run.update_entries()
            if run.stage is None and not run.broken_until_push:
                open_entries(run)
    enqueue_entries(run.bundle for run in runs if run.stage is None)
    for run in runs:
        if run.stage is not None:
            compose(run.ticket, urgent=run.urgent).run()


def _move_on(run: Run, facts: GitHubRepository | None, settings: Settings, *, is_unchanged: bool) -> None:
    if facts:
        run.bundle.describe(facts)
    if facts or is_unchanged:
        assign(run, describe_at=None, given_name=None)
    elif run.depth == Depth.QUICK and _can_ask(run, settings):
        assign(run, describe_at=now())  # The batch had no sure answer, so the metadata stage asks.
    if not is_unchanged:
        first = stages()[0]
        run.move_to(first.name, first.actor(run.urgent).queue_name)
        return
    if not facts:
        run.mark_gone()
    run.close(succeeded=not run.broken_until_push)


def _waiting(tickets: list[Ticket], *, lock: bool = False) -> list[Run]:
    """The runs that have yet to begin. Bundles are loaded in full only with `lock`, for writing."""
    return [run for run in Run.current(tickets, lock=lock, brief=not lock) if run.stage == BEGIN]


class BatchActor(HubActor):
    """Notes its retries and its failure on each run of the batch."""

    def retrying(self, message: dramatiq.Message[Any], error: BaseException, seconds: float) -> None:
        super().retrying(message, error, seconds)
        if isinstance(error, DatabaseUnavailable):
            return
        with transaction():
            runs = _waiting(message.args[0], lock=True)
            for run in runs:
                run.delay(explain(error), seconds, counts=not isinstance(error, Postponed))
            save_all(runs)

    def set_aside(self, message: dramatiq.Message[Any], reason: str, error: BaseException | None) -> None:
        with transaction():
            runs = _waiting(message.args[0], lock=True)
            for run in runs:
                run.complain(reason)
                run.close(succeeded=False)
            save_all(runs)
            if runs:
                Failure.record(
                    key=BATCH_FAILURE,
                    kind="refresh",
                    queue=message.queue_name,
                    reason=f"bundles could not be refreshed: {reason}",
                    body=b"every bundle whose last refresh failed",
                )
        log.error("%s: set aside %d bundles: %s", message.queue_name, len(runs), reason)
