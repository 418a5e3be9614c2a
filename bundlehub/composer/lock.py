"""The packages that an application's composer.lock installs."""

import json
import re
from dataclasses import dataclass
from hashlib import md5
from typing import Any

from ..errors import BadInput, LimitExceeded
from .manifest import dig, load_object, one_line
from .releases import Release

MAX_BYTES = 20 * 1024 * 1024
MAX_PACKAGES = 5000

_HASHED = """
    name version require require-dev conflict replace provide minimum-stability prefer-stable
    repositories extra
"""


@dataclass(frozen=True)
class Lock:
    packages: dict[str, Release]  # In the file's order, with those for development last.
    dev: frozenset[str]
    fields: dict[str, Any]

    def was_written_for(self, manifest: dict[str, Any]) -> bool | None:
        """Whether its `content-hash` is that of this composer.json. None if it has no such hash."""
        written = str(self.fields.get("content-hash"))
        return written == content_hash(manifest) if re.fullmatch("[0-9a-f]{32}", written) else None


def content_hash(manifest: dict[str, Any]) -> str:
    """What Composer writes into a lock file, to recognise the composer.json that it was made for."""
    hashed = {key: manifest[key] for key in _HASHED.split() if key in manifest}
    if (platform := dig(manifest, "config", "platform")) is not None:
        hashed["config"] = {"platform": platform}
    text = json.dumps(_as_in_php(dict(sorted(hashed.items()))), separators=(",", ":")).replace("/", "\\/")
    return md5(text.encode(), usedforsecurity=False).hexdigest()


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


def _as_in_php(value: Any) -> Any:
    """PHP cannot tell an empty object from an empty list."""
    if isinstance(value, dict):
        return {key: _as_in_php(each) for key, each in value.items()} or []
    return list(map(_as_in_php, value)) if isinstance(value, list) else value
