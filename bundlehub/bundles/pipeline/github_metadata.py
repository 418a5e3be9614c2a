"""Asks GitHub about bundles, and follows renames, transfers and names that pass to another repository."""

import time
from contextlib import suppress

from ...clock import in_seconds, now
from ...errors import AccessDenied, BadToken, QuotaSpent, Unavailable
from ...models.bundles.bundle import GONE, PENDING
from ...models.bundles.fetched import GitHubRepository
from ...models.bundles.identity import exclusively, identify, owns_its_name
from ...models.bundles.lookups import stalest_undescribed
from ...models.bundles.monorepos import entries_of
from ...models.bundles.quota import SharedLedger
from ...models.bundles.runs import Depth, Run, Superseded
from ...models.bundles.scores import rescore
from ...models.rows import assign
from ...redaction import explain
from ...runtime.actor import log
from ...settings import Settings
from ..hosts.github.client import shared_client
from .run_queues import enqueue_runs, open_runs

HIDDEN = "it is private, and we have lost access or it was deleted; restore access, or `bundlehub remove` it"


def describe(run: Run, settings: Settings, *, urgent: bool) -> bool:
    """Store what GitHub says of one bundle, and tell whether it knows the repository at all."""
    github, bundle = shared_client(settings, urgent=urgent), run.bundle
    name = run.given_name or (bundle.name if owns_its_name(bundle) else None)
    facts = github.repository(name) if name else None
    if facts is None and bundle.github_id is not None:
        name, facts = None, github.repository(bundle.github_id)
        if facts is None and not (settings.github_token or bundle.public or bundle.status == GONE):
            raise AccessDenied("it is private, and GITHUB_TOKEN is not set in this process")
        if facts is None and bundle.may_be_hidden:
            raise AccessDenied(HIDDEN)
    elif facts is None and name and name.lower() != bundle.name.lower():  # It was given by package name.
        name, facts = None, github.repository(bundle.name)
    if facts is None:
        with run.holding(answer=True) as held:
            assign(held, given_name=None, describe_at=None)
            assign(held.bundle, described_at=now())  # Otherwise it would always be the first to catch up.
    else:
        file_answer(run, facts, name, settings)
    return facts is not None


def file_answer(run: Run, facts: GitHubRepository, asked: str | None, settings: Settings) -> None:
    """Store GitHub's answer.

    If it moves the bundle to another address, open a new run there and raise `Superseded`.
    """
    with exclusively(), run.holding(answer=True) as held:
        other = identify(held, facts, asked, settings)
        assign(held, given_name=None)
        if other is None or other.id == held.bundle_id:
            assign(held, describe_at=None)
        if other is not None:
            held.store()
            affected = Run.among({other.id, held.bundle_id})
            forced = held.depth == Depth.FORCED and held.stage is not None
            open_runs(affected, Depth.FORCED if forced else Depth.NORMAL, urgent=run.urgent, describe=False)
    if other is not None:
        log.info("%s: GitHub now calls this %s", asked or run.bundle, facts.name)
        enqueue_runs(affected)
        raise Superseded


def can_catch_up(settings: Settings) -> bool:
    return bool(stalest_undescribed(idle=True)) and SharedLedger(settings, urgent=False).is_open("core")


def describe_stalest(until: float, settings: Settings, *, idle: bool) -> None:
    """Spend the quota on the bundles that lack GitHub's facts, stalest first, until this Unix time."""
    while time.time() < until and (run := stalest_undescribed(idle=idle)):
        try:
            with suppress(Superseded):
                _catch_up_on(run, settings)
        except QuotaSpent:
            return
        except (Unavailable, BadToken) as error:
            log.warning("%s: metadata: %s", run.bundle, explain(error))
            with suppress(Superseded), run.holding() as held:
                # Put it off, so that the other bundles get their turn.
                assign(held, describe_at=in_seconds(3 * settings.sweep_seconds))
            return


def _catch_up_on(run: Run, settings: Settings) -> None:
    exists = describe(run, settings, urgent=False)
    with run.holding(answer=True) as held:
        if not exists and (held.bundle.github_id is not None or held.bundle.status == PENDING):
            held.mark_gone()
        held.withdraw_complaint("metadata")
    rescore([run.bundle_id, *(entry.id for entry in entries_of(held.bundle))], settings.weights)
