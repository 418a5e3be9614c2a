"""What nights ask of stand-ins that page, cap, rate-limit, time out and fail, on both set-ups."""

import random
from collections import Counter
from contextlib import ExitStack

from tests.support.github_state import Quota
from tests.support.repos import make_bundle, make_repo

from .harness import SETUPS, Installation, wait_for
from .outside import outside
from .report import alone

FAILING = 0.02
UNFINISHED = """
SELECT (SELECT count(*) FROM bundlehub_night WHERE refreshing_at IS NULL)
    + (SELECT count(*) FROM bundlehub_source WHERE due_at IS NOT NULL)
    + (SELECT count(*) FROM bundlehub_run WHERE stage IS NOT NULL)
"""


class Bundles:
    """Real repositories on the stand-ins, and what the catalogue should say of each."""

    def __init__(self, world, count):
        self.world, self.expected = world, {}
        for number in range(count):
            self.create(f"vendor{number % 97}/Example{number}Bundle", on_packagist=number % 2 == 0)
        self.names = list(self.expected)

    def create(self, name, on_packagist=False):
        repo = make_bundle(self.world.git.root, name)
        self.world.github.add(name, stars=len(self.expected) % 50)
        if on_packagist:
            self.world.packagist.add(
                name.lower().replace("bundle", "-bundle"), f"{self.world.git.url}/{name}"
            )
        self.expected[name] = ("active", repo.head, "v1.1.0")

    def release(self, name, tag):
        repo = make_repo(self.world.git.root, name)
        repo.commit({"CHANGELOG.md": tag})
        repo.tag(tag)
        self.world.github.push(name)
        self.world.git.replies.clear()
        self.expected[name] = ("active", repo.head, tag)

    def change_some(self):
        """2% get a release; one is renamed, one deleted and one new."""
        for name in self.names[::50]:
            self.release(name, "v2.0.0")
        renamed, deleted = self.names[1], self.names[3]
        self.world.github.rename(renamed, "elsewhere/RenamedBundle")
        self.expected["elsewhere/RenamedBundle"] = self.expected.pop(renamed)
        self.world.github.delete(deleted)
        self.expected[deleted] = ("gone", *self.expected[deleted][1:])
        self.create("vendor1/NewBundle")

    def check(self, hub):
        rows = hub.sql(
            "SELECT name, status, head, latest, stars FROM bundlehub_bundle"
            " LEFT JOIN bundlehub_checkout ON bundle_id = id WHERE status <> 'rejected'"
        )
        found = {name: tuple(facts) for name, *facts in rows}
        expected = {name: (*facts, self.world.github[name].stars) for name, facts in self.expected.items()}
        assert len(rows) == len(found) and found == expected, found.items() ^ expected.items()
        assert hub.json("failures") == []


def make_awkward(world, libraries):
    """GitHub's windows are seconds long here, so that a run meets its rate limits and soon goes on."""
    for number in range(libraries):
        make_bundle(
            world.git.root, f"libs/library{number}", type="library", files={f"src/library{number}.php": None}
        )
        world.github.add(f"libs/library{number}")
    github, chance = world.github, random.Random(0)
    github.max_batch = 30
    github.quotas |= {"graphql": Quota(60, 10), "search": Quota(10, 2)}
    github.anonymous_quotas["search"] = Quota(10, 2)
    world.git.fault = lambda _: "down" if chance.random() < FAILING else None
    for service in (github, world.packagist):
        service.script(*(503 if chance.random() < FAILING else None for _ in range(20_000)))


def night(world, hub):
    world.reset_counts()
    world.github.anonymous_quotas["core"].reset = 0
    with hub.worker():
        hub.run("bundlehub", "schedule", "--once", "--no-wait")
        wait_for(lambda: not hub.value(UNFINISHED), pause=0.2)
    api, statuses = world.github.counts, Counter(request.status for request in world.github.requests)
    return {
        "GraphQL": api["graphql"],
        "REST": api["core"],
        "Search": api["search"],
        "Of those, failed": statuses[502] + statuses[503],
        "Packagist": len(world.packagist.requests),
        "git": len(world.git.requests),
    }


def nights(count):
    with outside(latency=0) as world, ExitStack() as stack:
        bundles = Bundles(world, count)
        make_awkward(world, libraries=count // 20)
        hubs = {name: stack.enter_context(Installation(on, **world.settings)) for name, on in SETUPS.items()}

        def lose_the_token():
            for name in bundles.names[10::50]:
                bundles.release(name, "v3.0.0")
            for hub in hubs.values():
                hub.configure(github_token="")

        for title, prepare in (
            ("First", None),
            ("Quiet", None),
            ("With changes", bundles.change_some),
            ("With changes, no token", lose_the_token),
        ):
            if prepare:
                prepare()
            for setup, hub in hubs.items():
                counts = night(world, hub)
                bundles.check(hub)
                yield {f"Night, {count:,} bundles": title, "Set-up": setup, **counts}


def budgets(count):
    with outside(latency=0) as world, Installation(on_servers=False, **world.settings) as hub:
        bundles = Bundles(world, count)
        hub.add(bundles.names)
        yield alone(f"Index {count} bundles: API requests", len(world.github.requests), at_most=30)
        for name in bundles.names[:3]:
            bundles.release(name, "v2.0.0")
        world.reset_counts()
        hub.run("bundlehub", "update", "--all")
        bundles.check(hub)
        yield alone("Refresh them, 3 changed: API requests", len(world.github.requests), at_most=12)
        yield alone("Refresh them, 3 changed: git requests", len(world.git.requests), at_most=30)


def run(options):
    yield from nights(options.size(1000, 60))
    yield from budgets(options.size(300, 60))
