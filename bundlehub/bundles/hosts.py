"""Asks the hosts other than GitHub about their bundles, and any host about an organisation."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from ..errors import BadReference
from ..models.bundles.bundle import Bundle
from ..models.bundles.services import calling
from ..models.rows import assign
from ..remotes.facts import HostedRepository
from ..remotes.forges import Forge
from ..remotes.hosts import Host, find_host, github_host
from ..remotes.organisations import list_organisation
from ..remotes.references import Reference, host_of, parse_remote_reference
from ..remotes.transport import Gate
from ..settings import PUBLIC_HOSTS, Settings
from . import github
from .job import Job
from .moving import move


def host_for(bundle: Bundle, settings: Settings) -> Host | None:
    """None for a local path, and for a host of which nothing is known."""
    return github_host(settings) if bundle.on_github else find_host(bundle.url, settings)


def ask(host: Host, bundle: Bundle, settings: Settings) -> HostedRepository | None:
    return Forge(host, settings, _gate(host)).repository(host.path_of(bundle.name))


def describe(job: Job, host: Host) -> None:
    """Store what the host says of the bundle, and whether visitors may see it."""
    facts = ask(host, job.bundle, job.settings) if host.has_api else None
    if facts and facts.name != (path := host.path_of(job.bundle.name)):
        # The address keeps its form, so that one over ssh stays one.
        url = re.sub(rf"{re.escape(path)}(?=(\.git)?/?$)", lambda _: facts.name, job.bundle.url)
        with suppress(BadReference):
            if (reference := parse_remote_reference(url, job.settings)).name != job.bundle.name:
                move(job.run, reference)
    # A host that makes everybody sign in still calls its repositories public, so git has the last word.
    public = (not facts.private if facts else host.name in PUBLIC_HOSTS) and is_open(job)
    with job.finishing() as run:
        if facts:
            run.bundle.describe(facts)
        assign(run.bundle, public=public)


def is_open(job: Job) -> bool:
    """Whether anybody may read what `clone` has just fetched."""
    return _was_fetched_as_a_stranger(job) or job.repository.is_open()


def is_on_a_public_host(job: Job) -> bool:
    """Whether `clone` has shown, with no API, that the whole world may read it."""
    url = job.bundle.url
    return url.startswith("https://") and host_of(url) in PUBLIC_HOSTS and _was_fetched_as_a_stranger(job)


def repositories_of(organisation: str, settings: Settings) -> Iterator[Reference]:
    return list_organisation(organisation, settings, github.client(settings, urgent=False), _gate)


def _was_fetched_as_a_stranger(job: Job) -> bool:
    host = host_for(job.bundle, job.settings)
    return job.bundle.url.startswith(("http://", "https://")) and not (host and host.has_token)


def _gate(host: Host) -> Gate:
    return partial(calling, f"the API of {host.name}")
