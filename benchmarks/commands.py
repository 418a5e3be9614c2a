"""Commands and searches on a large catalogue. A command's time includes its start-up; a query's does not."""

import json
from statistics import median

from .harness import Installation, medians, timed
from .report import alone, versus

QUERIES = ("pdf", "menu", "doctrine cache", "pagin", "user admin form", "config", "use the service class", "")
QUERIES += ("uploading", "captca", "doctrine translatoin", "pdf zzzzzz")
SEARCH = """
import json, sys, time
from bundlehub import find_bundles
from bundlehub.bundles.search.suggestions import suggest

for words, symfony in json.load(sys.stdin):
    started = time.perf_counter()
    found = find_bundles(words, symfony=symfony)[:20]
    found += suggest(words, len(found), symfony=symfony).bundles
    print(json.dumps([(time.perf_counter() - started) * 1000, [bundle.name for bundle in found]]))
"""


def search(hub, runs):
    """Each query's median time, and the names that it found."""
    queries = [(words, symfony) for words in QUERIES for symfony in (None, "7.4")]
    lines = hub.run("python", "-c", SEARCH, input=json.dumps(queries * runs)).splitlines()
    times, names = zip(*map(json.loads, lines), strict=True)
    assert all(names[:: len(queries)]), "nothing was found"
    return [median(times[first :: len(queries)]) for first in range(len(queries))], names


def run(options):
    count, runs, found = options.size(20_000, 500), options.size(7, 1), []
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
            times, names = search(hub, runs)
        found.append(names)
        peer, database = ms.pop("peer"), "PostgreSQL" if on_servers else "SQLite"
        for name, ours in ms.items():
            yield versus(
                f"`{name}`, {count:,} bundles, {database}", ours, "the imports", peer, "ms", at_most=3
            )
        yield alone(f"Search, {database}: median query", median(times), "ms", at_most=100)
        yield alone(f"Search, {database}: slowest of {len(times)}", max(times), "ms", at_most=100)
    assert found[0] == found[1], "the two databases found different bundles"
