"""The metadata stage for hosts other than GitHub, and what any run does when its host's API fails."""

import re
from contextlib import suppress

from ...errors import BadReference, BundlehubError, QuotaSpent, Unavailable
from ...models.bundles.bundle import GONE
from ...models.bundles.git_data import known_commits
from ...models.bundles.references import host_of, parse_remote_reference
from ...models.rows import assign
from ...redaction import explain
from ...runtime.actor import log
from ...settings import PUBLIC_HOSTS
from ..hosts.host import Host
from ..hosts.registry import host_for
from .job import Job
from .renames import move


def describe(job: Job, host: Host) -> None:
    """Store what the host says of the bundle, and whether visitors may see it."""
    facts = host.repository(host.path_of(job.bundle.name)) if host.has_api else None
    if facts and facts.name != (path := host.path_of(job.bundle.name)):
        # Replace only the path, so that an SSH URL stays an SSH URL.
        url = re.sub(rf"{re.escape(path)}(?=(\.git)?/?$)", lambda _: facts.name, job.bundle.url)
        with suppress(BadReference):
            if (reference := parse_remote_reference(url, job.settings)).name != job.bundle.name:
                move(job.run, reference)
    # A host that requires signing in still calls repositories public, so also try git anonymously.
    public = (not facts.private if facts else host.name in PUBLIC_HOSTS) and _is_open(job)
    with job.finishing() as run:
        if facts:
            run.bundle.describe(facts)
        assign(run.bundle, public=public)


def go_on_without_api(job: Job, error: BundlehubError) -> None:
    """Finish the stage without the API, since the later stages need only git.

    `catch_up` fetches GitHub's facts later, and the next night fetches those of other hosts.
    """
    moved = not job.run.has_mark("contents", job.run.fingerprint)
    if job.bundle.github_id and (job.bundle.status == GONE or (moved and _looks_unrelated(job))):
        raise error  # Only GitHub can say whether another repository has taken its name.
    hide = moved and job.bundle.public and not _is_surely_open(job)
    with job.finishing() as run:
        if job.bundle.on_github:
            assign(run, describe_at=run.describe_at or job.run.describe_at)
        if hide:
            assign(run.bundle, public=False)  # For all we know, the new commits are private.
        if not isinstance(error, QuotaSpent):
            log.warning("%s: metadata: %s", job.bundle, explain(error))
            run.complain(f"metadata: {explain(error)}")


def is_on_a_public_host(job: Job) -> bool:
    """Whether `clone` fetched it anonymously from a public host, which proves that it is public."""
    url = job.bundle.url
    return url.startswith("https://") and host_of(url) in PUBLIC_HOSTS and _was_fetched_as_a_stranger(job)


def _is_open(job: Job) -> bool:
    """Whether anybody may read what `clone` has just fetched."""
    return _was_fetched_as_a_stranger(job) or job.repository.is_open()


def _is_surely_open(job: Job) -> bool:
    try:
        return _is_open(job)
    except (QuotaSpent, Unavailable):
        return False


def _looks_unrelated(job: Job) -> bool:
    known = known_commits(job.bundle)
    found = job.repository.history(job.refs.as_fetched)
    seen = {commit.sha for commit in found.commits} | {tag.commit for tag in found.tags}
    return bool(known) and known.isdisjoint(seen)


def _was_fetched_as_a_stranger(job: Job) -> bool:
    host = host_for(job.bundle, job.settings)
    return job.bundle.url.startswith(("http://", "https://")) and not (host and host.has_token)
