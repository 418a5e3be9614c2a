"""Random companies, each with packages of its own and applications, on which Composer judges the waves."""

import json
import random
import re
from contextlib import contextmanager

from msgspec import structs

from bundlehub.upgrade import ApplicationFiles, plan_upgrades
from tests.support.http import serve

from .judge import Judge
from .private_repository import PrivateRepository
from .universes import PHP, TARGET

APPLICATIONS = 4
_COMPONENT = "symfony/config"
_ADMITS_THE_FIRST = ("^1.0", "^1.0", "^1.0 || ^2.0", "~1.0.0", "1.0.0")


class Estate:
    """Our own packages are in `private`, and other people's in `public`, which stands for Packagist."""

    def __init__(self, seed, public, private, repositories):
        dice = random.Random(seed)
        self.ours = [f"ours{seed}/{letter}" for letter in "abcdefg"]
        theirs = [f"theirs{seed}/{letter}" for letter in "xyz"]
        self.homes = dict.fromkeys(self.ours, private) | dict.fromkeys(theirs, public)
        locked = {_COMPONENT: public.publish(_COMPONENT, "v6.4.0")}
        public.publish(_COMPONENT, "v7.4.0")
        for place, (name, home) in enumerate(self.homes.items()):
            # Most requirements point down the list. The others make circles.
            chances = {
                other: 0.25 if at > place else 0.05 for at, other in enumerate(self.homes) if at != place
            }
            needs = [
                other for other in chances if dice.random() < chances[other] * (1 if home is private else 0.3)
            ]
            require = {other: dice.choice(_ADMITS_THE_FIRST) for other in needs}
            for version in ("1.0.0", *sorted(dice.sample(("1.1.0", "2.0.0"), dice.randint(0, 2)))):
                is_ready = dice.random() < (0.45 if home is private else 0.7)
                links = {"require": {**require, _COMPONENT: "^6.4 || ^7.0"}}
                if not is_ready:
                    obstacles = [{"require": {**require, _COMPONENT: "^6.4"}}] * 3
                    obstacles += [{"conflict": {_COMPONENT: ">=7"}}, {"require": {**require, "php": "<8.2"}}]
                    links |= dice.choice(obstacles)
                kind = dice.choice(("library", "symfony-bundle"))
                locked.setdefault(name, home.publish(name, version, type=kind, **links))
                require = {
                    other: dice.choice((text, text, "^1.0 || ^2.0", ">=1.0"))
                    for other, text in require.items()
                    if dice.random() < 0.85
                }

        self.manifests, self.files = {}, []
        for number in range(APPLICATIONS):
            direct = [_COMPONENT, *dice.sample(list(self.homes), dice.randint(1, 3))]
            require = dict.fromkeys(direct, "^1.0") | {_COMPONENT: "6.4.*"}
            manifest = self.manifests[f"app{number}"] = {"require": require, "repositories": repositories}
            for name in direct:
                direct += sorted(locked[name].get("require", {}).keys() - {"php", *direct})
            lock = {"packages": [locked[name] for name in direct]}
            self.files.append(
                ApplicationFiles(f"app{number}", json.dumps(lock).encode(), json.dumps(manifest).encode())
            )

    @contextmanager
    def released(self, names):
        """For a while, each has one more patch release, as a maintainer would widen it."""
        versions = {}
        for name in names:
            latest = self.homes[name].releases[name][max(self.homes[name].releases[name])]
            require = {other: _wider(text) for other, text in latest["require"].items()}
            versions[name] = latest["version"].removesuffix("0") + "1"
            self.homes[name].publish(name, versions[name], type=latest["type"], require=require)
        yield
        for name, version in versions.items():
            self.homes[name].withdraw(name, version)


def _wider(text):
    return "*" if text.startswith("<") else ">=" + re.search(r"\d[\d.]*", text)[0]


def disagreements(seed, repository, settings, scratch):
    """Returns the plan, and where Composer says otherwise."""
    private = PrivateRepository()
    with serve(private) as url:
        repositories = [{"type": "composer", "url": each} for each in (url, settings.packagist_url)]
        estate = Estate(seed, repository, private, repositories)
        plan = plan_upgrades(
            estate.files, TARGET, structs.replace(settings, composer_repositories=(url,)), php=PHP
        )
        judge = Judge(scratch, settings.packagist_url, [_COMPONENT], TARGET, PHP, repositories)
        return plan, list(_faults(plan, estate, judge))


def _faults(plan, estate, judge):
    def can_move(application, released):
        """The application may change any of its own constraints."""
        manifest = estate.manifests[application.name]
        with estate.released(released):
            return judge.accepts({**manifest, "require": dict.fromkeys(manifest["require"], "*")})

    planned = [each.package for each in plan.releases]
    yield from (f"{name} is not ours" for name in planned if name not in estate.ours)
    for application in plan.applications:
        name, promised = application.name, 0 if application.complete else application.wave
        if application.state == "unknown":
            yield f"{name} is needlessly unknown"
        # A further release never takes a solution away, so the waves on both sides of a promise settle all.
        for wave in {promised, max(promised - 1, 0)} if promised is not None else ():
            if can_move(application, [r.package for r in plan.releases if r.wave <= wave]) != (
                wave == promised
            ):
                yield f"{name} was promised for wave {promised}, and Composer disagrees after wave {wave}"
        if promised is None and can_move(application, estate.ours):
            yield f"our own releases would free {name}"
        if promised is None and not can_move(application, {*planned, *application.blockers}):
            yield f"{name} has more blockers than {application.blockers}: {judge.said}"
    for release in plan.releases:
        users = (each for each in plan.applications if each.name in release.needed_by)
        if all(can_move(each, {*planned, *each.blockers} - {release.package}) for each in users):
            yield f"the release of {release.package} is needless"
        home = estate.homes[release.package].releases[release.package]
        for other in plan.releases:
            is_late = other.wave >= release.wave and other.package not in release.circle
            if is_late and other.package in home[max(home)]["require"]:
                yield f"{release.package} requires {other.package}, which is not released before it"
