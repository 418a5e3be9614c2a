"""Real bundles, indexed from nothing over HTTP with 50 ms a request. Whole commands, with start-up."""

import json
import re
import shutil
import subprocess
import time

from tests.support.repos import GIT_ENV

from . import real
from .harness import Installation, medians, timed
from .outside import outside
from .report import versus


def megabytes(folder):
    return int(subprocess.check_output(["du", "-sk", folder]).split()[0]) / 1024


def ours(world, names, truth=None):
    with Installation(on_servers=False, **world.settings) as hub:
        seconds = timed(hub.add, names)
        for name in truth or ():
            found = hub.json("show", name)
            assert found["readme"] == truth[name]["readme"], name
            assert [commit["sha"] for commit in found["commits"]] == truth[name]["commits"], name
            assert {tag["name"]: tag["php"] for tag in found["tags"]} == truth[name]["tags"], name
        assert len(hub.json("list")) == len(names)
        return seconds, megabytes(hub.home)


def git(world, names, threads, truth):
    with Installation(on_servers=False) as peer:
        peer.environment |= GIT_ENV
        started = time.perf_counter()
        found = json.loads(
            peer.run("python", "-m", "benchmarks.peers.git_index", world.git.url, threads, *names)
        )
        seconds = time.perf_counter() - started
        assert not truth or found == truth
        truth.update(found)
        return seconds, megabytes(peer.folder)


def composer(world, names, truth):
    names = [name for name in names if name != real.WITHOUT_MANIFEST]  # Composer would stop at it.
    with Installation(on_servers=False) as peer:
        repositories = [{"type": "git", "url": f"{world.git.url}/{name}.git"} for name in names]
        project = {
            "repositories": [*repositories, {"packagist.org": False}],
            "config": {"secure-http": False},
        }
        (peer.folder / "composer.json").write_text(json.dumps(project))
        command = ["composer", "show", "--all", "--no-interaction", "--no-plugins", "--no-ansi", "-vv"]
        environment = {**GIT_ENV, "COMPOSER_HOME": peer.home, "COMPOSER_ALLOW_SUPERUSER": "1"}
        started = time.perf_counter()
        done = subprocess.run(command, cwd=peer.folder, env=environment, capture_output=True, text=True)
        seconds = time.perf_counter() - started
        seen = re.findall(r"(?:Importing|Skipped) tag ([^\s,]+)", done.stderr)
        assert sorted(seen) == sorted(tag for name in names for tag in truth[name]["tags"]), done.stderr[
            -2000:
        ]
        return seconds, megabytes(peer.folder)


def run(options):
    if not real.are_mirrored(options):
        yield real.HOW_TO_MIRROR
        return
    names, truth = options.size(real.NAMES, real.NAMES[1:5]), {}
    with outside(options.repositories) as world:
        for name in names:
            world.github.add(name)
        # These two fill the server's memory of its replies, and check our results against git's.
        git(world, names, 8, truth)
        ours(world, names, truth)
        rivals = {
            "bundlehub": lambda: ours(world, names),
            "git": lambda: git(world, names, 1, truth),
            "git, 8 at a time": lambda: git(world, names, 8, truth),
        }
        if shutil.which("composer"):
            rivals["Composer"] = lambda: composer(world, names, truth)
        else:
            yield "Composer is not installed, so it is left out."

        def measure(rival):
            world.reset_counts()
            seconds, disk = rivals[rival]()
            return {"time": seconds, "bytes": world.git.bytes_sent / 2**20, "disk": disk}

        runs = [{rival: measure(rival) for rival in rivals} for _ in options.runs]
    found = {rival: medians(each[rival] for each in runs) for rival in rivals}
    own = found.pop("bundlehub")
    for what, unit, target in (("time", "s", 3), ("bytes", "MB", 8), ("disk", "MB", 8)):
        for peer, theirs in found.items():
            if what == "time" or "," not in peer:
                goal = None if "," in peer else target
                title = f"Index {len(names)} bundles: {what}"
                yield versus(title, own[what], peer, theirs[what], unit, inverse=True, at_least=goal)
