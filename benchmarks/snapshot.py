"""A whole warehouse in a CSV file, from the command to the last commit, with a worker running."""

import random
import subprocess
import time

from .harness import Installation, medians, memory_mb, timed, wait_for
from .peers.storing import SCHEMA
from .report import alone, versus

# The second night changes every quantity, and has lost one SKU in a hundred.
NIGHTS = ("into an empty location", "the next night")
COPY = """
BEGIN;
CREATE TEMPORARY TABLE export (sku text, quantity numeric);
\\copy export FROM '{}' CSV HEADER
INSERT INTO stock SELECT 'wh_0', * FROM export
ON CONFLICT (place, sku) DO UPDATE SET quantity = excluded.quantity;
COMMIT;
"""
PEAK = """
import atexit, runpy
atexit.register(lambda: print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]))
runpy.run_module("bundlehub", run_name="__main__")
"""


def write_export(path, size, night):
    """Returns the sum of its quantities."""
    chance, total = random.Random(night), 0
    with path.open("w") as file:
        file.write("sku,quantity\n")
        for number in range(size):
            if not night or number % 100:
                total += (quantity := chance.randrange(1, 500))
                file.write(f"SKU-{number:07},{quantity}\n")
    return total


def measure(size):
    figures = {}
    with Installation() as hub:
        (key,) = hub.add_locations(1)
        hub.sql(SCHEMA)
        path, swept = hub.folder / "export.csv", "SELECT coalesce(max(swept_at), 0) FROM bundlehub_place"

        def copy():
            command = ["psql", "--quiet", "--set", "ON_ERROR_STOP=1", hub.database_url]
            subprocess.run(command, input=COPY.format(path), text=True, check=True)

        with hub.worker(processes=1) as worker:
            for night, name in enumerate(NIGHTS):
                total, before = write_export(path, size, night), hub.value(swept)
                figures["psql", name] = timed(copy)
                started = time.perf_counter()
                printed = hub.run("python", "-c", PEAK, "publish", key, "--file", path, "--snapshot")
                wait_for(lambda: hub.value(swept) > before)  # noqa: B023
                figures["ours", name] = time.perf_counter() - started
                figures["command"] = max(figures.get("command", 0), int(printed.split()[-1]) / 1024)
                assert (
                    hub.value("SELECT sum(counted::numeric + moved::numeric) FROM bundlehub_stock") == total
                )
                hub.settle()
            figures["worker"] = memory_mb(worker, "VmHWM")
    return figures


def run(options):
    size = options.size(1_000_000, 50_000)
    figures = medians(measure(size) for _ in options.runs)
    for name in NIGHTS:
        peer = "psql's `\\copy` and one upsert"
        yield versus(
            f"{size:,} rows, {name}", figures["ours", name], peer, figures["psql", name], "s", at_most=5
        )
    for process in ("command", "worker"):
        yield alone(f"Peak memory of the {process}", figures[process], "MB", at_most=150)
