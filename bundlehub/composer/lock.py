"""The packages that an application's composer.lock installs."""

from dataclasses import dataclass
from typing import Any

from ..errors import BadInput, LimitExceeded
from .manifest import load_object, one_line
from .releases import Release

MAX_BYTES = 20 * 1024 * 1024
MAX_PACKAGES = 5000


@dataclass(frozen=True)
class Lock:
    packages: dict[str, Release]  # In the file's order, with those for development last.
    dev: frozenset[str]
    fields: dict[str, Any]


def read_lock(data: bytes, max_depth: int) -> Lock:
    if len(data) > MAX_BYTES:
        raise LimitExceeded(f"the lock file is larger than {MAX_BYTES >> 20} MB")
    lock = load_object("the lock file", data, max_depth)
    if "packages" not in lock:
        if lock.keys() & {"require", "require-dev", "autoload"}:
            raise BadInput("this is a composer.json; give the composer.lock beside it")
        raise BadInput('this is no composer.lock: it has no "packages" list')
    packages = _section(lock, "packages", MAX_PACKAGES)
    dev = _section(lock, "packages-dev", MAX_PACKAGES - len(packages))
    return Lock(packages | dev, frozenset(dev.keys() - packages.keys()), lock)


def _section(lock: dict[str, Any], section: str, room: int) -> dict[str, Release]:
    entries = [] if lock.get(section) is None else lock[section]
    if not isinstance(entries, list):
        raise BadInput(f'this is no composer.lock: "{section}" is not a list')
    if len(entries) > room:
        raise LimitExceeded(f"the lock file has more than {MAX_PACKAGES} packages")
    releases = {}
    for place, entry in enumerate(entries, 1):
        name = one_line(entry.get("name")) if isinstance(entry, dict) else None
        if not name or not (release := Release.of(name.lower(), entry)):
            raise BadInput(
                f'entry {place} of "{section}" lacks a name or a valid version; run `composer update --lock`'
            )
        releases[release.name] = release
    return releases
