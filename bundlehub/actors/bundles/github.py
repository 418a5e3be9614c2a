"""Asks GitHub about bundles, and follows renames, transfers and names that pass to another repository."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ...clock import in_seconds, now
from ...errors import BadToken, QuotaSpent, Unavailable
from ...models.bundles.identity import exclusively, identify, owns_its_name
from ...models.bundles.quota import Ledger
from ...models.bundles.runs import Overtaken, Run
from ...models.bundles.scores import rescore
from ...models.rows import assign
from ...redaction import explain
from ...remotes.facts import GitHubRepository
from ...remotes.github import GitHub
from ...settings import get_settings
from ..base import log
from ..middleware.chores import chore
from ..wiring import actor
from .lanes import DISCOVERY, DISCOVERY_PRIORITY, among, announce, request

clients = {urgent: GitHub(Ledger(urgent=urgent)) for urgent in (True, False)}
SWEEP_SECONDS = get_settings().sweep_seconds


def describe(run: Run, *, urgent: bool) -> bool:
    """Store what GitHub says of one bundle, and tell whether it knows the repository at all."""
    github, bundle = clients[urgent], run.bundle
    name = run.asked or (bundle.name if owns_its_name(bundle) else None)
    facts = github.repository(name) if name else None
    if facts is None and bundle.github_id is not None:
        name, facts = None, github.repository_by_id(bundle.github_id)
    if facts is None:
        with run.holding() as held:
            assign(held, asked=None, describe_at=None)
            assign(held.bundle, described_at=now())  # Or it would be the stalest for ever.
    else:
        file_answer(run, facts, name)
    return facts is not None


def ask_about(runs: Sequence[Run], *, urgent: bool) -> Iterator[tuple[int, GitHubRepository | None]]:
    """GitHub's answers by bundle id, from one GraphQL request if all goes well. Some may be missing."""
    wanted = [(run.asked, None) if run.asked else (run.bundle.name, run.bundle.node_id) for run in runs]
    return ((runs[place].bundle_id, facts) for place, facts in clients[urgent].repositories(wanted))


def file_answer(run: Run, facts: GitHubRepository, asked: str | None) -> None:
    """Raises Overtaken if the answer puts the bundle at another address, where a new run takes over."""
    with exclusively(), run.holding() as held:
        other = identify(held, facts, asked, get_settings())
        assign(held, asked=None)
        if other is None or other.id == held.bundle_id:
            assign(held, describe_at=None)
        if other is not None:
            held.store()
            affected = among({other.id, held.bundle_id})
            request(affected, urgent=held.urgent, force=held.force and held.stage is not None, describe=False)
    if other is not None:
        log.info("%s: GitHub now calls this %s", asked or run.bundle, facts.name)
        announce(affected)
        raise Overtaken


@actor(queue_name=DISCOVERY, priority=DISCOVERY_PRIORITY)
def catch_up(until: float, idle: bool = True) -> None:
    """Spend the quota on the bundles whose facts are owed, stalest first, until this Unix time."""
    while time.time() < until and (run := Run.stalest_undescribed(idle=idle)):
        try:
            with suppress(Overtaken):
                _catch_up_on(run)
        except QuotaSpent:
            return
        except (Unavailable, BadToken) as error:
            log.warning("%s: metadata: %s", run.bundle, explain(error))
            with suppress(Overtaken), run.holding() as held:
                assign(held, describe_at=in_seconds(3 * SWEEP_SECONDS))  # Lets the others past.
            return


def _catch_up_on(run: Run) -> None:
    exists = describe(run, urgent=False)
    with run.holding() as held:
        if not exists and held.bundle.github_id is not None:
            held.bundle.mark_gone()
        if (held.problem or "").startswith("metadata: "):
            assign(held, problem=None)
    rescore([run.bundle_id], get_settings().weights)


@chore(SWEEP_SECONDS)
def send_catch_up() -> None:
    if Run.stalest_undescribed(idle=True) and Ledger(urgent=False).is_open("core"):
        catch_up.send(time.time() + SWEEP_SECONDS * 0.8)
