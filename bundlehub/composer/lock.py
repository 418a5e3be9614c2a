"""The packages that an application's composer.lock installs."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from ..errors import BadInput, LimitExceeded
from .bundles import BUNDLE_TYPES
from .components import component
from .manifest import load_object, manifest_from, one_line
from .symfony import Requirements

MAX_BYTES = 20 * 1024 * 1024
MAX_PACKAGES = 5000


@dataclass(frozen=True, slots=True)
class Installed:
    name: str
    version: str  # As the lock file spells it: "v3.7.0", "dev-main", "2.x-dev".
    type: str = "library"
    source_url: str | None = None  # Of a git source. It may hold credentials.
    symfony: Requirements = Requirements()
    time: datetime | None = None
    abandoned: bool = False
    replacement: str | None = None
    dev: bool = False

    @property
    def is_symfony(self) -> bool:
        """A part of the framework, which is what an upgrade replaces."""
        return bool(component(self.name, self.version))

    @property
    def is_named_bundle(self) -> bool:
        """Many older bundles set no type, and only their code tells them from composer/ca-bundle."""
        return self.type == "library" and self.name.endswith("bundle")

    @property
    def is_bundle(self) -> bool:
        """By its type. The framework's own bundles are left out."""
        return self.type in BUNDLE_TYPES and not self.is_symfony


def read_lock(data: bytes, max_depth: int) -> list[Installed]:
    """Every package, in the file's order, with those for development last."""
    if len(data) > MAX_BYTES:
        raise LimitExceeded(f"the lock file is larger than {MAX_BYTES >> 20} MB")
    lock = load_object("the lock file", data, max_depth)
    if "packages" not in lock:
        if lock.keys() & {"require", "require-dev", "autoload"}:
            raise BadInput("this is a composer.json; give the composer.lock beside it")
        raise BadInput('this is no composer.lock: it has no "packages" list')
    installed: list[Installed] = []
    for section in ("packages", "packages-dev"):
        entries = [] if lock.get(section) is None else lock[section]
        if not isinstance(entries, list):
            raise BadInput(f'this is no composer.lock: "{section}" is not a list')
        if len(installed) + len(entries) > MAX_PACKAGES:
            raise LimitExceeded(f"the lock file has more than {MAX_PACKAGES} packages")
        installed += [_installed(entry, section, place) for place, entry in enumerate(entries, 1)]
    return installed


def _installed(entry: Any, section: str, place: int) -> Installed:
    fields = entry if isinstance(entry, dict) else {}
    name, version = one_line(fields.get("name")), one_line(fields.get("version"))
    if not name or not version:
        raise BadInput(
            f'entry {place} of "{section}" lacks a name or a version; run `composer update --lock`'
        )
    manifest, source = manifest_from(fields), fields.get("source")
    from_git = isinstance(source, dict) and source.get("type", "git") == "git"
    return Installed(
        name=name.lower(),
        version=version,
        type=manifest.type or "library",
        source_url=one_line(fields["source"].get("url"), 2000) if from_git else None,
        symfony=manifest.symfony,
        time=_time(fields.get("time")),
        abandoned=manifest.abandoned,
        replacement=manifest.replacement,
        dev=section == "packages-dev",
    )


def _time(value: Any) -> datetime | None:
    try:
        time = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)  # Old lock files give UTC without saying so.
