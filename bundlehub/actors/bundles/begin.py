"""The start of a run: one request to GitHub for a batch, then a pipeline for each bundle that needs one."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

import dramatiq

from ...clock import now
from ...errors import BundlehubError, DatabaseUnavailable, Postponed
from ...models.bundles.bundle import GONE, LISTED, PENDING, REJECTED
from ...models.bundles.repository import Checkout
from ...models.bundles.runs import BEGIN, Overtaken, Run, Ticket
from ...models.bundles.scores import score_bundles
from ...models.database import transaction
from ...models.failures import Failure
from ...models.rows import assign, save_all
from ...redaction import explain
from ...remotes.facts import GitHubRepository
from ...settings import get_settings
from ..base import HubActor, log
from ..wiring import declare
from .github import ask_about, file_answer
from .heartbeat import in_hand
from .lanes import BACKLOG, BACKLOG_PRIORITY, URGENT, URGENT_PRIORITY
from .registry import Stage, compose, owes_a_stage, stages

BATCH_FAILURE = "refresh"  # The key of the one failure that stands for every batch that could not begin.


def begin(tickets: list[Ticket]) -> None:
    runs = _waiting(tickets)
    token = get_settings().github_token
    asking = [run for run in runs if token and run.bundle.on_github and (run.lazy or run.describe_at)]
    with in_hand(lambda: Run.touch(tickets)):
        if others := [run for run in runs if run not in asking]:
            _begin(others, {})  # First, so that these never wait for GitHub.
        if asking:
            _ask_and_begin(asking)


def _ask_and_begin(runs: list[Run]) -> None:
    urgent = runs[0].urgent
    answers: dict[int, GitHubRepository | None] = {}
    try:
        if len(runs) > 1 or not urgent:
            answers.update(ask_about(runs, urgent=urgent))
    except BundlehubError:
        # Where somebody is waiting, go on: the metadata stage has a quota of its own.
        if not urgent:
            if answered := [run for run in runs if run.bundle_id in answers]:
                _begin(answered, answers)
            raise
    _begin(runs, answers)


def _begin(runs: list[Run], answers: dict[int, GitHubRepository | None]) -> None:
    order = stages()
    lazy = [run for run in runs if run.lazy and run.bundle_id in answers]
    checkouts = Checkout.of([run.bundle_id for run in lazy])
    quiet = {
        run.bundle_id
        for run in lazy
        if _is_quiet(run, answers[run.bundle_id], checkouts.get(run.bundle_id), order)
    }
    for run in runs:
        facts, bundle = answers.get(run.bundle_id), run.bundle
        if facts and (run.asked or (facts.id, facts.name) != (bundle.github_id, bundle.name)):
            with suppress(Overtaken):
                file_answer(run, facts, run.asked or (None if bundle.node_id else bundle.name))

    with transaction():
        runs = _waiting([run.ticket for run in runs], lock=True)
        for run in runs:
            if facts := answers.get(run.bundle_id):
                run.bundle.describe(facts)
            if facts or run.bundle_id in quiet:
                assign(run, describe_at=None, asked=None)
            elif run.lazy and get_settings().github_token and run.bundle.on_github:
                assign(run, describe_at=now())  # The batch had no sure answer, so the metadata stage asks.
            if run.bundle_id not in quiet:
                run.move_to(order[0].name, order[0].actor(run.urgent).queue_name)
                continue
            if not facts:
                run.bundle.mark_gone()
            run.close(succeeded=not run.refused)
        # Those that go on are scored too, so that `clone` can end a run in which it finds nothing new.
        score_bundles(
            [run.bundle for run in runs if run.lazy and run.bundle.status in LISTED], get_settings().weights
        )
        save_all([*runs, *(run.bundle for run in runs)])
    for run in runs:
        if run.stage is not None:
            compose(run.ticket, urgent=run.urgent).run()


def _waiting(tickets: list[Ticket], *, lock: bool = False) -> list[Run]:
    """Only runs that are locked get written to, so only those need their bundles in full."""
    return [run for run in Run.current(tickets, lock=lock, brief=not lock) if run.stage == BEGIN]


def _is_quiet(
    run: Run, facts: GitHubRepository | None, checkout: Checkout | None, order: list[Stage]
) -> bool:
    """Whether GitHub's answer settles the matter, so that git need not be asked."""
    bundle = run.bundle
    if facts is None:
        # Asked by a name, "no" may only mean that the bundle has another one by now.
        by_id = bundle.node_id and not run.asked
        return bool(by_id or bundle.status == GONE or (bundle.status == PENDING and not bundle.trusted))
    if facts.refs is None or facts.pushed_at != bundle.pushed_at or bundle.status == GONE:
        return False
    if run.refused:
        return not _backstop_is_due(run.bundle_id, now() - run.last_error_at)
    if checkout is None:
        return facts.refs.head is None and bundle.status == REJECTED
    if not checkout.agrees_with(facts.refs):
        return False
    if bundle.rejection:
        return not run.needs("contents", checkout.fingerprint)
    return (
        bundle.status in LISTED
        and not owes_a_stage(run, checkout.fingerprint, order)
        and not _backstop_is_due(run.bundle_id, now() - checkout.checked_at)
    )


def _backstop_is_due(bundle_id: int, unchecked: timedelta) -> bool:
    """Each bundle has its own day of the week, and is checked anyway if that night was missed."""
    its_day = (bundle_id + now().toordinal()) % 7 == 0
    return unchecked > timedelta(days=2.5 if its_day else 9.5)


class _BeginActor(HubActor):
    def retrying(self, message: dramatiq.Message[Any], error: BaseException, seconds: float) -> None:
        super().retrying(message, error, seconds)
        if isinstance(error, DatabaseUnavailable):
            return
        with transaction():
            runs = _waiting(message.args[0], lock=True)
            for run in runs:
                run.delay(explain(error), seconds, counts=not isinstance(error, Postponed))
            save_all(runs)

    def set_aside(self, message: dramatiq.Message[Any], reason: str) -> None:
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


declare(begin, "begin", _BeginActor, queue_name=URGENT, priority=URGENT_PRIORITY)
declare(begin, "begin.bulk", _BeginActor, queue_name=BACKLOG, priority=BACKLOG_PRIORITY)
