"""The five stages."""

from contextlib import suppress
from dataclasses import replace

from ..bundles.git import trim_cache
from ..bundles.hosts.registry import host_for
from ..bundles.pipeline import (
    entries,
    github_metadata,
    host_metadata,
    is_bundle,
    missing_repository,
    packagist_facts,
)
from ..bundles.pipeline.applications import LockReading
from ..bundles.pipeline.decorators import built_in
from ..bundles.pipeline.job import Job
from ..bundles.pipeline.stages import stage_named
from ..bundles.pipeline.unchanged import is_settled_by_its_batch
from ..errors import (
    AccessDenied,
    BadToken,
    DatabaseUnavailable,
    EmptyRepository,
    QuotaSpent,
    RepositoryNotFound,
    Unavailable,
)
from ..models.bundles.fetched import Outline
from ..models.bundles.git_data import record_contents, record_history, record_outline, record_refs
from ..models.bundles.identity import owns_its_name
from ..models.bundles.known_rules import KnownRule
from ..models.bundles.monorepos import has_outdated_verdict
from ..models.bundles.runs import Depth
from ..models.bundles.scores import score_runs
from ..models.rows import assign
from ..runtime.actor import log
from ..runtime.app import app
from ..scoring.registry import RULES
from ..scoring.total import Scorer


@built_in(always=True, asks_remote=True)
def clone(job: Job) -> None:
    """Fetch what is new, and record where the default branch and the tags point."""
    try:
        if not owns_its_name(job.bundle):
            raise RepositoryNotFound("another repository has taken its name")
        refs = entries.refs_of_repository(job) if job.bundle.folder else job.repository.fetch()
    except (RepositoryNotFound, AccessDenied) as error:
        return missing_repository.record_missing(job, error)
    except EmptyRepository:
        return is_bundle.record_empty(job)
    with job.finishing() as run:
        record_refs(run, refs)
        assign(run, broken_until_push=False)
        if run.bundle.folder:
            entries.check_refs(job, refs)
            if has_outdated_verdict(run.bundle):
                run.invalidate("contents")
        else:
            assign(run.bundle, public=run.bundle.public or host_metadata.is_on_a_public_host(job))
        if run.bundle.rejection and job.run.depth != Depth.FORCED and not stage_named("contents").is_due(run):
            assign(run.bundle, status=run.bundle.status_if_no_bundle)
            if not run.bundle.folders:  # A monorepo's entries need the host's facts.
                job.end_pipeline()
        elif job.moves_run and is_settled_by_its_batch(run, job.settings):
            job.end_pipeline()
    return None


@built_in(always=True, asks_remote=True)
def metadata(job: Job) -> None:
    """Record what its host knows of the repository, unless a batch has just told us."""
    packagist_facts.refresh_package(job)
    if job.bundle.folder:
        return  # An entry is given its repository's facts.
    try:
        if job.bundle.on_github:
            if job.run.describe_at or not job.moves_run:
                github_metadata.describe(job.run, job.settings, urgent=job.run.urgent)
        elif host := host_for(job.bundle, job.settings):
            host_metadata.describe(job, host)
    except (QuotaSpent, Unavailable, BadToken) as error:
        host_metadata.go_on_without_api(job, error)


@built_in()
def contents(job: Job) -> None:
    """Read the README, outline and composer.json, or an application's lock. Decide if this is a bundle."""
    found = job.repository.contents(job.refs.head, job.bundle.folder)
    manifest, broken, rejection = is_bundle.judge(job, found)
    # An upgrade plan judges a forked or private library by its tags, and its run ends here.
    is_library = rejection and manifest and manifest.name and not found.application
    tags = job.repository.history(job.refs.as_fetched, job.bundle.folder) if is_library else None
    outline = Outline() if rejection else job.repository.outline(job.refs.head, job.bundle.folder)
    lock = LockReading(job, found, manifest, rejection)
    with job.finishing() as run:
        record_contents(run.bundle, replace(found, readme=None) if rejection else found, manifest)
        record_outline(run.bundle, outline)
        run.record_folders(is_bundle.bundle_folders(job, found))
        run.bundle.judge(rejection)
        if tags:
            record_history(run.bundle, tags)
        lock.record(run)
        if broken:
            run.complain(f"contents: {broken}")
        if rejection:
            job.end_pipeline()


@built_in()
def history(job: Job) -> None:
    """Record the latest commits, the year's activity, and every tag with what it can be installed with."""
    found = job.repository.history(job.refs.as_fetched, job.bundle.folder)
    with job.finishing() as run:
        record_history(run.bundle, found)


@built_in(always=True)
def score(job: Job) -> None:
    """Score the bundle from its stored facts, which also lists it."""
    with job.finishing() as run:
        score_runs([run], job.settings.weights)
        if not job.moves_run:  # No run is closed in this case, so record here how fresh the scored facts are.
            assign(run, succeeded_at=max(job.refs.checked_at, run.succeeded_at or job.refs.checked_at))
    log.info("%s: scored %s", run.bundle, run.bundle.score)


@app.periodic(300, everywhere=True)
def trim_git_cache() -> None:
    trim_cache(app.settings)


def enrol_rules() -> None:
    """Record this worker's scoring rules, so that a worker that lacks one of them refuses to score."""
    with suppress(DatabaseUnavailable):  # The worker also enrols them when it first scores.
        if not all(each.built_in for each in RULES.values()):
            KnownRule.enrol()


app.check(lambda: Scorer(app.settings.weights))
app.boot_checks.append(enrol_rules)
