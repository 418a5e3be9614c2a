import json
from collections import defaultdict
from datetime import date
from types import SimpleNamespace

import pytest

from bundlehub.composer.advisories import PublishedAdvisory
from bundlehub.composer.application import read_application
from bundlehub.composer.lock import read_lock
from bundlehub.composer.releases import Release
from bundlehub.upgrade.plan.goal import Deadline, Goal, PackageInfo, parse_php
from bundlehub.upgrade.plan.planning import make_plan


class Application:
    """An application on Symfony 6.4, and every release that there is."""

    def __init__(self):
        self.releases, self.advisories = defaultdict(dict), defaultdict(list)
        self.lock = {"packages": [], "packages-dev": []}
        self.manifest = {"require": {}, "extra": {"symfony": {"require": "6.4.*"}}}
        for name in ("symfony/framework-bundle", "symfony/serializer"):
            for version, php in (("v6.4.0", "8.1"), ("v7.4.0", "8.2"), ("v7.4.3", "8.2"), ("v8.0.0", "8.4")):
                self.publish(name, version, require={"php": f">={php}"})
        self.install("symfony/framework-bundle", "v6.4.0", "6.4.*")

    def use_flex(self):
        self.has("symfony/flex", "^2.0", v2_0=None)

    def publish(self, name, version, symfony=None, *, require=None, **fields):
        require = {**(require or {}), **({"symfony/framework-bundle": symfony} if symfony else {})}
        kind = "symfony-bundle" if name.endswith("bundle") else "library"
        self.releases[name][version] = {
            "name": name,
            "version": version,
            "type": kind,
            "require": require,
            **fields,
        }

    def install(self, name, version, constraint=None, *, dev=False):
        """Without a constraint, only another package needs it."""
        self.lock["packages-dev" if dev else "packages"].append(self.releases[name][version])
        if constraint:
            self.manifest.setdefault("require-dev" if dev else "require", {})[name] = constraint

    def has(self, name, constraint="^1.0", *, dev=False, **releases):
        """Publish `v1_0="^6.4"` as 1.0.0 for that Symfony, and install the first."""
        versions = [f"{key[1:].replace('_', '.')}.0" for key in releases]
        for version, symfony in zip(versions, releases.values(), strict=True):
            self.publish(name, version, symfony)
        self.install(name, versions[0], constraint, dev=dev)

    def advise(self, name, id, affected, **fields):
        self.advisories[name].append(PublishedAdvisory(id, affected, **fields))

    def plan(self, target="7.4", *, php=None, alone=False, dev=True, seconds=60):
        manifest = None if alone else json.dumps(self.manifest, indent=4).encode()
        application = read_application(read_lock(json.dumps(self.lock).encode(), 64), manifest, 64)
        goal = Goal(target, date(2026, 12, 31), Deadline(seconds), php and parse_php(php), dev)
        sources = SimpleNamespace(
            lookup=lambda names: {name: self._package(name) for name in names},
            merged_files=lambda: application.merges,
            obstacles=lambda needs_details: [],
            notes=list,
            alternatives=lambda package, symfony: [],
        )
        return make_plan(application, manifest, goal, sources)

    def rows(self, *arguments, **options):
        return {row.package: row for row in self.plan(*arguments, **options).rows}

    def moves(self, *arguments, **options):
        """The verdict, version and constraint of all but Symfony and PHP."""
        rows = self.rows(*arguments, **options).values()
        return {
            row.package: (row.verdict, row.version, row.constraint)
            for row in rows
            if row.package.startswith("a/")
        }

    def _package(self, name):
        return PackageInfo(
            [Release.of(name, each) for each in self.releases[name].values()], self.advisories[name]
        )


@pytest.fixture
def app():
    return Application()
