"""Lists the repositories at an address from sources.organisations, on any kind of host."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

from ...errors import BadReference, SettingsError
from ...models.bundles.references import Reference, host_of
from ...settings import Settings
from .host import Host
from .registry import find_host, kinds


def list_organisation(url: str, settings: Settings, *, uses_database: bool = True) -> Iterator[Reference]:
    """Yield every repository that our token may read, private ones included."""
    host = find_host(url, settings)
    if not (host and host.has_api):
        choices = " or ".join(kind for kind, each in kinds().items() if each.has_api)
        raise SettingsError(f"sources.organisations: give {host_of(url)} a kind in git_hosts: {choices}")
    if not (name := _name_at(url, host)):
        raise SettingsError(f"sources.organisations: add an organisation's name to {host.url}")
    for path in replace(host, uses_database=uses_database).organisation(name):
        with suppress(BadReference):
            yield host.reference(path)


def is_in_an_organisation(repository: Reference, settings: Settings) -> bool:
    """Whether its address lies under one from sources.organisations. No host is asked."""
    for url in settings.sources.organisations:
        if (host := find_host(url, settings)) and (name := _name_at(url, host)):
            with suppress(BadReference):
                if repository.key.startswith(host.reference(f"{name}/any").key.removesuffix("any")):
                    return True
    return False


def _name_at(url: str, host: Host) -> str:
    """An organisation's own pages lie under /orgs/ or /groups/, and people copy those addresses too."""
    return re.sub(r"^(orgs|groups)/|/-/.*", "", host.path_of(urlsplit(url).path))
