"""Sample applications that use the sample bundles. With no Packagist to ask, their advisory is made up."""

import json
from pathlib import Path

from ...bundles.git.builder import RepositoryBuilder
from ...bundles.pipeline import add_update_remove, packagist_facts
from ...clock import now
from ...composer.advisories import PublishedAdvisory
from ...composer.symfony import major_of, released
from ...models.bundles import identity
from ...models.bundles.advisories import Advisory
from ...models.bundles.bundle import Bundle
from ...models.bundles.references import github_reference
from ...models.database import transaction
from ...models.leases import Lease
from ...settings import get_settings
from .composer_repository import FRAMEWORK, published

FOR_EVER = 10 * 365 * 24 * 3600
ADVISORY = PublishedAdvisory(
    "DEMO-1", "<2.1", title="A made-up flaw: crafted input gives an empty slug", severity="high"
)
# Each has its PHP, how many majors its Symfony is behind, and the packages that it requires.
APPLICATIONS = {
    "acme/shop": (
        "8.2",
        2,
        {"acme/menu-bundle": "2.2.0", "acme/auth-bundle": "1.0.0", "acme/billing": "1.0.0"},
    ),
    "acme/intranet": ("8.1", 3, {"acme/user-bundle": "2.2.0", "example/slugger": "1.0.0"}),
    "acme/blog": (
        "8.3",
        1,
        {"acme/pdf-bundle": "3.0.0", "acme/menu-bundle": "3.1.0", "example/slugger": "1.1.0"},
    ),
}


def add_applications(folder: Path) -> list[str]:
    """Generate the repositories and queue them. Returns their keys."""
    Advisory.store({"example/slugger": [ADVISORY]}, now(), whole=True)
    for lease in (packagist_facts.ADVISORIES_ARE_FRESH, packagist_facts.ABANDONMENT_IS_FRESH):
        Lease.renew(lease, FOR_EVER)
    references = []
    for name, (php, behind, packages) in APPLICATIONS.items():
        path = folder / f"{name}.git"
        symfony = f"{major_of(released(now().date())[-1]) - behind}.4.0"
        RepositoryBuilder(path).commit(_files(name, php, {FRAMEWORK: symfony, **packages}))
        references.append(github_reference(name, get_settings()).served_from(path))
    with transaction():
        ids = identity.register(references, identity.BY_HAND).ids
        Bundle.update(is_application=True).where(Bundle.id.in_(list(ids.values()))).execute()
    add_update_remove.add(references)
    return [reference.key for reference in references]


def _files(name: str, php: str, packages: dict[str, str]) -> dict[str, str]:
    require = {"php": f">={php}"} | {package: f"^{version}" for package, version in packages.items()}
    entries = published()
    locked = [entries[package][version] for package, version in packages.items()]
    for entry in locked:
        needed = entry["require"].keys() - {"php", *(each["name"] for each in locked)}
        locked += [entries[package]["1.0.0"] for package in sorted(needed)]
    repositories = [
        {"type": "composer", "url": get_settings().composer_repositories[0]},
        {"packagist.org": False},
    ]
    manifest = {"name": name, "type": "project", "require": require, "repositories": repositories}
    return {
        "composer.json": json.dumps(manifest, indent=4),
        "composer.lock": json.dumps({"packages": locked, "packages-dev": []}, indent=4),
    }
