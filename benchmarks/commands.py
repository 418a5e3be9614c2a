"""Commands on a large catalogue. A command's time includes its start-up."""

from .harness import Installation, medians, timed
from .report import versus


def run(options):
    count, runs = options.size(20_000, 500), options.size(7, 1)
    for on_servers in (False, True):
        with Installation(on_servers) as hub:
            hub.run("python", "-m", "benchmarks.catalogue", count // 10)
            hub.run("python", "-m", "benchmarks.copies", 10, "readme", "search")
            hub.settle()
            listed = hub.json("list")
            assert len(listed) == count
            commands = {
                "peer": ("python", "-c", "import dramatiq, peewee"),
                "--help": ("bundlehub", "--help"),
                "list": ("bundlehub", "list"),
                "list --json": ("bundlehub", "list", "--json"),
                "show": ("bundlehub", "show", listed[count // 2]["name"]),
            }
            ms = medians(
                {name: timed(hub.run, *each) * 1000 for name, each in commands.items()} for _ in range(runs)
            )
        peer, database = ms.pop("peer"), "PostgreSQL" if on_servers else "SQLite"
        for name, ours in ms.items():
            yield versus(
                f"`{name}`, {count:,} bundles, {database}", ours, "the imports", peer, "ms", at_most=3
            )
