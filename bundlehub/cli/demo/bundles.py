"""Sample bundles. Their repositories are real; with no GitHub to ask, their stars are made up."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from ...bundles.git.builder import RepositoryBuilder
from ...bundles.pipeline import add_update_remove
from ...clock import now
from ...composer.symfony import major_of, released
from ...models.bundles import identity
from ...models.bundles.bundle import Bundle
from ...models.bundles.references import github_reference
from ...models.database import transaction
from ...settings import get_settings

BUNDLE_CLASS = """<?php

namespace Acme\\{name};

use Symfony\\Component\\HttpKernel\\Bundle\\Bundle;

class {name} extends Bundle
{{
}}
"""
README = """# {name}

{description}.

## Installation

```bash
composer require {package}
```

Symfony Flex enables the bundle. Without Flex, list it in `config/bundles.php`:

```php
return [
    Acme\\{name}\\{name}::class => ['all' => true],
];
```

## Configuration

| Option | Default | Meaning |
|---|---|---|
| `enabled` | `true` | Whether the bundle's services are loaded |
| `cache` | `cache.app` | The pool in which results are kept |

This is a sample bundle, generated for the demo.
"""
POLISH = {
    "LICENSE": "MIT",
    "docs/index.md": "# Manual\n",
    "tests/SmokeTest.php": "<?php\n",
    ".github/workflows/ci.yml": "on: push\n",
}


@dataclass(frozen=True)
class Sample:
    name: str
    description: str
    stars: int
    releases: int
    idle_days: int = 3
    polished: bool = True
    replacement: str | None = None
    type: str = "symfony-bundle"

    @property
    def package(self) -> str:
        return self.name.replace("Bundle", "-bundle").lower()

    def dates(self) -> dict[str, datetime]:
        """When each version was released, the oldest first."""
        last = now() - timedelta(days=self.idle_days)
        return {
            f"{number // 3 + 1}.{number % 3}.0": last - timedelta(days=150 * (self.releases - 1 - number))
            for number in range(self.releases)
        }


SAMPLES = (
    Sample("acme/MenuBundle", "Builds and renders navigation menus", 1400, 9),
    Sample("acme/PdfBundle", "Turns Twig templates into PDF documents", 620, 7, idle_days=40),
    Sample("example/AuditBundle", "Keeps an audit trail of Doctrine entities", 50, 4, idle_days=9),
    Sample("example/SitemapBundle", "Generates XML sitemaps from routes", 210, 5, idle_days=420),
    Sample("example/CaptchaBundle", "Adds a captcha field to forms", 12, 1, idle_days=90, polished=False),
    Sample(
        "acme/UserBundle", "Manages user accounts", 3000, 6, idle_days=1900, replacement="acme/login-bundle"
    ),
    Sample("example/slugger", "Makes slugs, with no framework", 340, 2, type="library"),
)


def add_samples(folder: Path) -> list[str]:
    """Generate the repositories and queue them as `bundlehub add` does. Returns their keys."""
    references = []
    for sample in SAMPLES:
        path = folder / f"{sample.name}.git"
        _build(RepositoryBuilder(path), sample)
        references.append(github_reference(sample.name, get_settings()).served_from(path))
    with transaction():
        ids = identity.register(references, identity.BY_HAND).ids
        for sample, reference in zip(SAMPLES, references, strict=True):
            made_up = Bundle.update(stars=sample.stars, forks=sample.stars // 7, public=True)
            made_up.where(Bundle.id == ids[reference.key]).execute()
    add_update_remove.add(references)
    return [reference.key for reference in references]


def _build(repository: RepositoryBuilder, sample: Sample) -> None:
    name = sample.name.partition("/")[2]
    readme = README.format(name=name, description=sample.description, package=sample.package)
    files = {"README.md": readme, **(POLISH if sample.polished else {})}
    if sample.type != "library":
        files[f"src/{name}.php"] = BUNDLE_CLASS.format(name=name)
    for version, date in sample.dates().items():
        files |= {"composer.json": composer_json(sample, date), "CHANGELOG.md": f"## {version}\n"}
        repository.commit(files, "Follow the latest Symfony", date=date - timedelta(days=12))
        repository.commit({"VERSION": version}, f"Release {version}", date=date)
        repository.tag(f"v{version}", annotated=True, date=date)


def composer_json(sample: Sample, date: datetime) -> str:
    major = major_of(released(date.date())[-1])
    manifest = {
        "name": sample.package,
        "type": sample.type,
        "description": sample.description,
        "license": "MIT",
        "require": {"php": ">=8.1", "symfony/framework-bundle": f"^{major - 1}.4 || ^{major}.0"},
        **({"abandoned": sample.replacement} if sample.replacement else {}),
    }
    return json.dumps(manifest, indent=4)
