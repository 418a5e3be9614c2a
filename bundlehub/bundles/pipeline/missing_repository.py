"""Decides what to do when git will not serve a repository. A bundle is marked gone only on proof.

Git answers alike for a repository that was deleted, one that was renamed, a bad token and a throttle.
Where the host has an API, that tells them apart. Elsewhere only git's own "not found" is proof.
"""

from ...clock import in_seconds
from ...errors import AccessDenied, QuotaSpent, RepositoryNotFound
from ...models.bundles.bundle import GONE, PENDING
from ...models.bundles.identity import owns_its_name
from ...runtime.actor import log
from ..hosts.registry import host_for
from . import github_metadata
from .entries import FolderGone
from .job import Job
from .renames import follow_package_name

Refusal = RepositoryNotFound | AccessDenied


def record_missing(job: Job, error: Refusal) -> None:
    bundle = job.bundle
    if bundle.folder:  # An entry asks no host, and any other error is its repository's to settle.
        if not isinstance(error, FolderGone):
            raise error
        with job.finishing() as run:
            run.mark_gone()
            job.end_pipeline()
        return
    if bundle.status != GONE and (doubt := _doubt(job, error)):
        if bundle.status != PENDING or bundle.trusted:
            raise doubt
        # Most likely a dead link that somebody posted. It shows nowhere, and the next night looks again.
        with job.finishing() as run:
            run.forget_refs()
            job.end_pipeline()
        return
    follow_package_name(job.run, job.settings)
    if bundle.status == PENDING and bundle.trusted:
        with job.run.holding(answer=True) as run:
            run.mark_gone()
        # Somebody asked for it by name, so it belongs among the failures.
        raise RepositoryNotFound(f"{bundle.url} does not exist, or we may not read it")
    with job.finishing() as run:
        run.mark_gone()
        job.end_pipeline()
    log.info("%s: gone: %s", bundle, error)


def _doubt(job: Job, error: Refusal) -> Exception | None:
    """Return None if the repository is surely gone, and otherwise the error that leaves it in doubt.

    Raise if it surely exists.
    """
    bundle, not_found = job.bundle, isinstance(error, RepositoryNotFound)
    host = host_for(bundle, job.settings)
    if bundle.on_github:
        try:
            exists = _is_known_to_github(job)
        except QuotaSpent as spent:
            if bundle.status == PENDING and not_found:
                return None
            if not job.settings.github_token:  # Git has shown that no public repository has the name.
                follow_package_name(job.run, job.settings)
            return QuotaSpent(f"{error}; only the API can say why, and {spent}", spent.until)
    elif host and host.has_api:
        exists = host.repository(host.path_of(bundle.name)) is not None
        # Without a token, a private repository looks like a missing one.
        private = not bundle.public and (bundle.status != PENDING or not bundle.url.startswith("http"))
        if private and not (exists or not_found or host.has_token):
            return error
        if bundle.may_be_hidden and not exists:
            return AccessDenied(github_metadata.HIDDEN)
    elif not_found and host and host.has_token and bundle.may_be_hidden:
        return AccessDenied(github_metadata.HIDDEN)
    else:
        return None if not_found else error
    if exists:
        raise AccessDenied(f"its host's API knows the repository, but git says: {error}")
    return None


def _is_known_to_github(job: Job) -> bool:
    bundle, run = job.bundle, job.run
    just_now = bundle.described_at and bundle.described_at >= max(run.requested_at, in_seconds(-300))
    if just_now and bundle.github_id and owns_its_name(bundle):
        return True  # GitHub has just described it, so a retry need not spend another request.
    return github_metadata.describe(run, job.settings, urgent=run.urgent)
