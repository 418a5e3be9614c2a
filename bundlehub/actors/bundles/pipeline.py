"""The five stages."""

from dataclasses import replace

from ...clock import in_seconds
from ...composer.bundles import rejection
from ...composer.manifest import parse_manifest
from ...errors import BadInput, BadToken, EmptyRepository, QuotaSpent, RepositoryNotFound, Unavailable
from ...models.bundles.bundle import GONE, LISTED, PENDING, REJECTED
from ...models.bundles.identity import owns_its_name
from ...models.bundles.repository import Checkout, known_commits, record_contents, record_history, record_refs
from ...models.bundles.runs import Run
from ...models.bundles.scores import score_bundles
from ...models.rows import assign
from ...redaction import explain
from ...remotes.facts import Contents, History
from ...remotes.git import trim_cache
from ...remotes.references import host_of
from ...scoring.rules import check_weights
from ...settings import PUBLIC_HOSTS, get_settings
from ..base import log
from ..middleware.boot import boot_checks
from ..middleware.chores import chore
from .github import describe
from .job import Job
from .registry import built_in, owes_a_stage, stages


@built_in(always=True)
def clone(job: Job) -> None:
    """Fetch what is new, and record where the default branch and the tags point."""
    try:
        if not owns_its_name(job.bundle):
            raise RepositoryNotFound("another repository has taken its name")
        refs = job.repository.fetch()
    except RepositoryNotFound as error:
        return _missing(job, error)
    except EmptyRepository:
        return _empty(job)
    with job.finishing() as run:
        record_refs(run.bundle, refs)
        assign(run, refused=False)
        if _is_fetched_openly(job):
            assign(run.bundle, public=True)
        if run.bundle.rejection and not run.needs("contents", refs.fingerprint):
            assign(run.bundle, status=REJECTED)
            job.end_run()
        elif _is_settled(run) and not owes_a_stage(run, refs.fingerprint, stages()):
            job.end_run()
    return None


@built_in(always=True)
def metadata(job: Job) -> None:
    """Record what GitHub knows of the repository, unless a batch has just told us."""
    if not (job.bundle.on_github and job.run.describe_at):
        return
    try:
        describe(job.run, urgent=job.run.urgent)
    except (QuotaSpent, Unavailable, BadToken) as error:
        moved = job.run.marks.get("contents") != job.fingerprint
        if job.bundle.github_id and (job.bundle.status == GONE or (moved and _looks_unrelated(job))):
            raise  # Only GitHub can say whether another repository has taken its name.
        # Git has all the rest. The facts stay owed, and `catch_up` fetches them when it can.
        with job.finishing() as run:
            if moved and not _is_fetched_openly(job):
                assign(run.bundle, public=False)  # For all we know, the new commits are private.
            if not isinstance(error, QuotaSpent):
                log.warning("%s: metadata: %s", job.bundle, explain(error))
                run.complain(f"metadata: {explain(error)}")


@built_in()
def contents(job: Job) -> None:
    """Read the README and composer.json, and decide whether this is a bundle."""
    found, manifest, broken = job.repository.contents(job.checkout.head), None, None
    if found.composer_json is not None:
        try:
            manifest = parse_manifest(found.composer_json, get_settings().limits.json_depth)
        except BadInput as error:
            broken = explain(error)
    # One bad commit to composer.json does not stop a bundle from being one.
    reason = None if broken and job.bundle.status in LISTED else rejection(manifest, found)
    with job.finishing() as run:
        record_contents(run.bundle, replace(found, readme=None) if reason else found, manifest)
        run.bundle.judge(reason)
        if broken:
            run.complain(f"contents: {broken}")
        if reason:
            job.end_run()


@built_in()
def history(job: Job) -> None:
    """Record the latest commits, the year's activity, and every tag with what it can be installed with."""
    found = job.repository.history(job.checkout.refs)
    with job.finishing() as run:
        record_history(run.bundle, found)


@built_in(always=True)
def score(job: Job) -> None:
    """Score the bundle from its stored facts, which also lists it."""
    with job.finishing() as run:
        score_bundles([run.bundle], get_settings().weights)
    log.info("%s: scored %s", run.bundle, run.bundle.score)


def _is_settled(run: Run) -> bool:
    """Whether the night's batch has given the bundle its facts and its score."""
    return bool(run.lazy and run.bundle.status in LISTED and not (run.bundle.on_github and run.describe_at))


def _missing(job: Job, error: RepositoryNotFound) -> None:
    bundle = job.bundle
    # Git answers alike for a deleted repository, a renamed one and a bad token. The API tells them apart.
    if bundle.on_github and bundle.status != GONE and _is_known_to_github(job):
        raise Unavailable(f"GitHub's API knows the repository, but git says: {error}")
    if bundle.status == PENDING and bundle.trusted:
        with job.run.holding() as run:
            run.bundle.mark_gone()
        raise error  # Somebody asked for it by name, so it belongs among the failures.
    with job.finishing() as run:
        run.bundle.mark_gone()
        job.end_run()
    log.info("%s: gone: %s", bundle, error)


def _is_known_to_github(job: Job) -> bool:
    bundle, run = job.bundle, job.run
    just_now = bundle.described_at and bundle.described_at >= max(run.requested_at, in_seconds(-300))
    if just_now and bundle.github_id and owns_its_name(bundle):
        return True  # Spares the quota a request for every try.
    try:
        return describe(run, urgent=run.urgent)
    except QuotaSpent:
        if bundle.status == PENDING and not get_settings().github_token:
            return False  # Nothing is at stake, and a typing mistake should not take an hour to show.
        raise


def _looks_unrelated(job: Job) -> bool:
    known = known_commits(job.bundle)
    found = job.repository.history(job.checkout.refs)
    seen = {commit.sha for commit in found.commits} | {tag.commit for tag in found.tags}
    return bool(known) and known.isdisjoint(seen)


def _empty(job: Job) -> None:
    with job.finishing() as run:
        Checkout.delete_by_id(run.bundle_id)
        record_contents(run.bundle, Contents(), None)
        record_history(run.bundle, History([], [], {}, 0, None))
        run.bundle.judge("the repository is empty")
        assign(run, marks={})
        if run.urgent or run.asked:
            run.complain("clone: the repository is empty")
        job.end_run()


def _is_fetched_openly(job: Job) -> bool:
    url = job.bundle.url
    with_token = job.bundle.on_github and get_settings().github_token
    return url.startswith("https://") and host_of(url) in PUBLIC_HOSTS and not with_token


@chore(300, everywhere=True)
def trim_git_cache() -> None:
    trim_cache()


boot_checks.append(lambda: check_weights(get_settings().weights))
