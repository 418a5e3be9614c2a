"""A night's refresh, with 50 ms a request: `bundlehub update --all` beside two running worker processes."""

import json
import os
import shutil
from contextlib import contextmanager

from bundlehub.bundles.git.cache import name_for
from tests.support.github import TOKEN
from tests.support.repos import GIT_ENV, Repo, git

from .harness import Installation, medians, timed
from .outside import ORIGINAL, outside
from .report import alone, versus

BUSY = "acme/BusyBundle"


@contextmanager
def catalogue_of(count):
    """The original bundle, really indexed, and copies of its rows and repository."""
    with outside() as world, Installation(**world.settings) as hub:
        world.original()
        with hub.worker(processes=1):
            hub.add([ORIGINAL])
        names = world.copies(count - 1)
        hub.run("python", "-m", "benchmarks.copies", count)
        hub.settle()
        world.github.set_quota("graphql", 10**6)
        yield world, hub, [ORIGINAL, *names]


def refresh(world, hub, stars):
    """Every bundle has new stars, and must end up with them."""
    for repository in world.github.by_node_id.values():
        repository.stars = stars
    world.reset_counts()
    seconds = timed(hub.run, "bundlehub", "update", "--all")
    assert hub.sql("SELECT DISTINCT stars, status FROM bundlehub_bundle") == [(stars, "active")]
    return seconds


def share_cache(hub):
    """Each bundle has been fetched on an earlier night."""
    cache = hub.home / "git/repositories"
    (original,) = cache.iterdir()
    for (url,) in hub.sql("SELECT url FROM bundlehub_bundle WHERE id > 1"):
        shutil.copytree(original, cache / name_for(url), copy_function=link_packs)


def link_packs(source, target):
    (os.link if source.endswith((".pack", ".idx")) else shutil.copy)(source, target)


def run(options):
    count = options.size(20_000, 1000)
    with catalogue_of(count) as (world, hub, names), Installation(on_servers=False) as peer:
        share_cache(hub)
        changed, sample = names[1::50], names[: options.size(200, 50)]
        peer.environment |= GIT_ENV
        git(peer.folder, "clone", "--bare", "--template=", f"{world.git.url}/{ORIGINAL}", "clone")
        for name in sample:
            shutil.copytree(peer.folder / "clone", peer.folder / "clones" / name)
        busy = Repo(shutil.copytree(world.git.root / f"{ORIGINAL}.git", world.git.root / f"{BUSY}.git"))
        world.github.add(BUSY)
        world.git.copies |= dict.fromkeys(changed, BUSY)

        def night(number):
            head = busy.commit({"README.md": f"# Original\n\nChanged on night {number}.\n"})
            busy.tag(f"v9.{number}.0")
            world.git.replies.clear()
            for name in (BUSY, *changed):
                world.github.push(name)
            # As on any night but the first ones, a seventh are due for their weekly look at the refs.
            hub.sql("UPDATE bundlehub_checkout SET checked_at = now() - interval '7 days'")
            hub.settle()
            figures = {"ours": refresh(world, hub, stars=number + 1)}
            figures |= {"api": len(world.github.requests), "git": len(world.git.requests)}
            released = (
                f"bundlehub_checkout c ON c.bundle_id = id WHERE head = '{head}' AND latest = 'v9.{number}.0'"
            )
            assert {name for (name,) in hub.sql(f"SELECT name FROM bundlehub_bundle JOIN {released}")} == {
                *changed
            }

            done = json.loads(
                peer.run("python", "-m", "benchmarks.peers.git_night", world.git.url, TOKEN, *sample)
            )
            assert set(done["stars"]) == {number + 1}
            assert git(peer.folder / "clones" / changed[0], "rev-parse", "HEAD") == head
            return figures | {"peer": done["seconds"] * count / len(sample)}

        with hub.worker():
            found = medians(night(number) for number in options.runs)
    title, rival = f"{count:,} bundles, 2% changed", f"`git fetch` and REST (from {len(sample)})"
    yield versus(title, found["ours"], rival, found["peer"], "s", inverse=True, at_least=10)
    yield alone("Its API requests", found["api"], at_most=1000)
    yield alone("Its git requests", found["git"])
