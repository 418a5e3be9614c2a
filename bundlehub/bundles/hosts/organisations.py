"""The repositories under an address from sources.organisations, on whichever kind of host."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from urllib.parse import urlsplit

from ...errors import BadReference, SettingsError
from ...models.bundles.references import Reference, github_reference, host_of, parse_remote_reference
from ...settings import Settings
from ..http.transport import Gate
from .forges import Forge
from .github import GitHub
from .host import Host, find_host, github_host


def list_organisation(
    url: str, settings: Settings, github: GitHub, gate_for: Callable[[Host], Gate]
) -> Iterator[Reference]:
    """All that our token may read, private repositories included."""
    if (host := github_host(settings)).holds(url):
        for name in github.organisation(_name_in(url, host).partition("/")[0]):
            yield github_reference(name, settings)
    elif (forge := find_host(url, settings)) and forge.has_api:
        for path in Forge(forge, settings, gate_for(forge)).organisation(_name_in(url, forge)):
            with suppress(BadReference):
                yield parse_remote_reference(f"{forge.url}/{path}.git", settings)
    else:
        raise SettingsError(
            f"sources.organisations: give {host_of(url)} a kind in git_hosts: gitlab or gitea"
        )


def _name_in(url: str, host: Host) -> str:
    # An organisation's own pages lie under /orgs/ or /groups/, and people copy those addresses too.
    if name := re.sub(r"^(orgs|groups)/|/-/.*", "", host.path_of(urlsplit(url).path)):
        return name
    raise SettingsError(f"sources.organisations: add an organisation's name to {host.url}")
