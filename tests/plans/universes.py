"""Small random worlds of packages, each with an application, on which we and Composer must agree."""

import json
import random
import re
from contextlib import ExitStack

from msgspec import structs

from bundlehub.upgrade import plan_upgrade
from tests.support.composer import composer_version
from tests.support.http import serve

from .judge import Judge
from .private_repository import LAYOUTS, PrivateRepository

TARGET, PHP = "7.4", "8.2.0"
_VERSIONS = ("1.0.0", "1.1.0", "1.2.0-beta1", "2.0.0", "2.1.0", "3.0.0-RC1", "3.300.0", "dev-main")
_CONSTRAINTS = (
    "^1.0",
    "^2.0",
    "^1.1 || ^2.1",
    ">=2.0",
    "<2.0",
    "~2.0.0",
    "*",
    "!=2.1.0",
    "1.1 - 2.0",
    "^3.0",
)
_SYMFONY = ("^6.4", "^7.0", "^6.4 || ^7.0", "^6.4 || ^7.0", "~7.4.1")


def generate(seed, repository, url, private):
    """Publishes a world under a vendor of its own, and returns its lock, composer.json and components.

    `repository`, at `url`, stands for Packagist. Those in `private` get other releases of some packages.
    """
    dice = random.Random(seed)
    names = [f"seed{seed}/{letter}" for letter in "abcdef"]
    components, virtual = ["symfony/config", "symfony/yaml"], f"seed{seed}/virtual"
    locked = []
    for name in components:
        locked.append(repository.publish(name, "v6.4.0"))
        for version in ("v7.4.0", "v7.4.1", "v8.0.0"):
            repository.publish(name, version)

    def some(chance, targets, texts):
        return {target: dice.choice(texts) for target in targets if dice.random() < chance}

    def publish(repository, name):
        others, releases = [other for other in names if other != name], []
        for version in ("1.0.0", *dice.sample(_VERSIONS[1:], dice.randint(2, 5))):
            links = {
                "require": some(0.15, [*others, virtual], _CONSTRAINTS)
                | some(0.3, components, _SYMFONY)
                | some(0.2, ["php"], (">=8.1", "^7.4", ">=8.3")),
                "conflict": some(0.05, [*others, virtual], _CONSTRAINTS) | some(0.05, components, (">=7",)),
                "replace": some(0.03, others, ("self.version", "*", "^1.0")),
                "provide": some(0.15, [virtual], ("1.0", "2.1.0", "1.0|2.0")),
                "extra": {"branch-alias": {"dev-main": "2.x-dev"}} if dice.random() < 0.5 else {},
            }
            releases.append(repository.publish(name, version, **{k: v for k, v in links.items() if v}))
        return releases[0]

    first = {(url, name): publish(repository, name) for name in names}
    repositories = [{"type": "composer", "url": url}]
    for each in private:
        each.layout = dice.choice(LAYOUTS)
        first |= {(each.url, name): publish(each, name) for name in dice.sample(names, 3)}
        options = dice.choice(({}, {}, {"canonical": False}, {"only": names[:4]}, {"exclude": names[:2]}))
        repositories.insert(dice.randint(0, 2) % 2, {"type": "composer", "url": each.url, **options})
    for name in names:
        allowed = (
            r for r in repositories if name in r.get("only", names) and name not in r.get("exclude", ())
        )
        locked.append(next(first[r["url"], name] for r in allowed if (r["url"], name) in first))

    direct = {name: dice.choice(("^1.0", "^1.0", "1.0.0", "^1.0 || ^2.0")) for name in dice.sample(names, 3)}
    manifest = {
        "minimum-stability": dice.choice(("stable", "stable", "RC", "dev")),
        "repositories": repositories,
        "require": {"symfony/config": "6.4.*", **direct},
        "conflict": some(0.1, names, _CONSTRAINTS[:6]),
        "provide": some(0.1, [virtual], ("1.0",)),
    }
    if composer_version() >= (2, 9):  # An older one refuses nothing for an advisory.
        # Whether a replaced package's advisory counts depends on which releases Composer happens to load.
        entries = [entry for name in names for entry in _entries(name, [repository, *private])]
        plain = [name for name in names if not any(name in entry.get("replace", ()) for entry in entries)]
        for name, affected in some(0.3, plain, _CONSTRAINTS).items():
            repository.advise(name, f"PKSA-{name}", affected)
    return {"packages": locked, "packages-dev": []}, manifest, components


def disagreements(seed, repository, settings, scratch):
    """Returns whether the plan is complete, and where Composer says otherwise.

    Two seeds in three have private repositories as well.
    """
    with ExitStack() as servers:
        private = [PrivateRepository() for _ in range(seed % 3)]
        for each in private:
            each.url = servers.enter_context(serve(each))
        settings = structs.replace(settings, composer_repositories=tuple(each.url for each in private))
        return _disagreements(seed, repository, private, settings, scratch)


def _disagreements(seed, repository, private, settings, scratch):
    lock, before, components = generate(seed, repository, settings.packagist_url, private)
    judge = Judge(scratch, settings.packagist_url, components, TARGET, PHP, before["repositories"])

    def plan_for(manifest):
        return plan_upgrade(
            json.dumps(lock).encode(), json.dumps(manifest).encode(), TARGET, settings, php=PHP
        )

    plan = plan_for(before)
    can_be_carried_out = plan.composer_json and not any(row.refused for row in plan.rows)
    is_good = judge.accepts(json.loads(plan.composer_json)) if can_be_carried_out else not plan.complete
    faults = [] if is_good else [f"Composer refuses the plan: {judge.said}"]
    faults += [f"needlessly unknown: {row.reason}" for row in plan.rows if row.verdict == "unknown"]
    anything = {**before, "require": dict.fromkeys(before["require"], "*")}
    if not plan.complete and judge.accepts(anything):
        strays = dict.fromkeys(_strays(judge.said, before, [repository, *private]), "*")
        if not (strays and plan_for({**before, "require": before["require"] | strays}).complete):
            faults.append(f"Composer finds a solution: {judge.said}")
    return plan.complete, faults


def _entries(name, repositories):
    return [entry for each in repositories for entry in each.releases.get(name, {}).values()]


def _strays(said, manifest, repositories):
    """The providers that Composer installs though only some release which it did not choose asks for them.

    Whether it comes across one depends on how wide the constraints are, so no plan counts on it. Once the
    application requires them, there must be a plan.
    """
    chosen = dict(re.findall(r"Locking (\S+) \(([^ )]+)", said))
    asked = set(manifest["require"])
    for name, version in chosen.items():
        # The output does not say which repository a release is from, so only what all ask for counts.
        same = [entry for entry in _entries(name, repositories) if entry["version"] == version]
        asked |= set.intersection(*(set(entry.get("require", ())) for entry in same))
    return chosen.keys() - asked
