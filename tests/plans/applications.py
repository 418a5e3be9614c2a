"""Plans for real applications, whose files the project does not hold."""

import gzip
import json
import time

from bundlehub.upgrade import plan_upgrade
from tests.support.composer_repository import ComposerRepository

from .judge import Judge, taken_back

_KEPT = ("require", "conflict", "replace", "provide", "type", "time", "abandoned", "extra", "default-branch")


def snapshots(folder):
    return sorted(lock.parent for lock in folder.glob("*/composer.lock"))


def repository_for(folder):
    """It serves the folder's universe.json.gz and every locked release. Returns it, and the components."""
    repository = ComposerRepository()
    universe = json.loads(gzip.decompress((folder / "universe.json.gz").read_bytes()))
    for name, releases in universe["packages"].items():
        for version, fields in releases.items():
            repository.publish(name, version, **fields)
    for snapshot in snapshots(folder):
        lock = json.loads((snapshot / "composer.lock").read_text())
        for entry in lock["packages"] + lock["packages-dev"]:
            fields = {key: entry[key] for key in (*_KEPT, "source") if key in entry}
            repository.publish(entry["name"].lower(), entry["version"], **fields)
    return repository, universe["components"]


def held(repository, components, target):
    return [
        name
        for name in components
        if any(version.lstrip("v").startswith(f"{target}.") for version in repository.releases.get(name, ()))
    ]


def check(snapshot, target, components, settings, scratch):
    """Prints one line, and returns what is wrong with the plan."""
    lock, manifest = ((snapshot / name).read_bytes() for name in ("composer.lock", "composer.json"))
    started = time.process_time()
    plan = plan_upgrade(lock, manifest, target, settings, folder=snapshot)
    seconds = time.process_time() - started
    if plan.composer_json is None:
        print(f"{snapshot.name} to {target}: Symfony cannot move, so no plan is written", flush=True)
        return []
    judge = Judge(scratch, settings.packagist_url, components, target, plan.php)
    before, after = json.loads(manifest), json.loads(plan.composer_json)

    faults = [] if judge.accepts(after) else [f"Composer refuses the plan: {judge.said[:2000]}"]
    faults += [f"the change to {name} is not needed" for name in judge.needless_changes(before, after)]
    if plan.commands and judge.installs(before, lock, plan.commands) is None:
        faults.append(f"a command fails: {judge.said[:2000]}")
    faults += [f"{row.package} is unknown: {row.reason}" for row in plan.rows if row.verdict == "unknown"]
    blocked = sum(row.verdict == "blocked" and row.direct for row in plan.rows)
    changes = len(list(taken_back(before, after)))
    print(f"{snapshot.name} to {target}: {changes} changes, {blocked} blocked, {seconds:.2f} s", flush=True)
    return faults
