"""A company's applications on Symfony 6.4, and the packages that they use."""

import json

from bundlehub.settings import get_settings
from bundlehub.upgrade import ApplicationFiles, plan_upgrades

CONFIG = "symfony/config"
OLD, BOTH = "^6.4", "^6.4 || ^7.0"


class Company:
    def __init__(self, repository):
        self.repository, self.files = repository, []
        self.locked = {CONFIG: repository.publish(CONFIG, "v6.4.0")}
        repository.publish(CONFIG, "v7.4.0", require={"php": ">=8.2"})

    def package(self, name, symfony, *needs, version="1.0.0", home=None, **fields):
        """Each need is a name, or a name and a constraint. The first version is the one that is locked."""
        require = {CONFIG: symfony, **dict((*need.split(" ", 1), "^1.0")[:2] for need in needs)}
        self.locked.setdefault(
            name, (home or self.repository).publish(name, version, require=require, **fields)
        )

    def application(self, name, *direct, dev=(), folder=None, **manifest):
        needed = [CONFIG, *direct, *dev]
        for each in needed:
            needed += sorted(self.locked[each].get("require", {}).keys() & self.locked.keys() - {*needed})
        manifest["require"] = {CONFIG: "6.4.*", **dict.fromkeys(direct, "^1.0")}
        manifest["require-dev"] = dict.fromkeys(dev, "^1.0")
        lock = {
            "packages": [self.locked[each] for each in needed if each not in dev],
            "packages-dev": [self.locked[each] for each in dev],
        }
        files = json.dumps(lock).encode(), json.dumps({"name": name, **manifest}).encode()
        self.files.append(ApplicationFiles(name, *files, folder))

    def plan(self, target="7.4", **options):
        return plan_upgrades(self.files, target, get_settings(), **options)

    def of_four_applications(self):
        """One can move, two wait for waves of our own, and one waits for someone else."""
        self.package("acme/core-bundle", OLD)
        self.package("acme/money", OLD)
        self.package("acme/auth-bundle", OLD, "acme/core-bundle")
        self.package("other/old-bundle", OLD, abandoned="other/new-bundle")
        self.application("acme/blog")
        self.application("acme/till", "acme/money")
        self.application("acme/shop", "acme/auth-bundle")
        self.application("acme/legacy", "acme/money", "other/old-bundle")
        return self
