"""The peak memory of the commands that list or change a whole table."""

import subprocess
import sys

from .harness import Installation, wait_for
from .report import figure, verdict

# The peak that the system reports for a child can be its parent's, so the command reports its own.
MEASURED = """
import atexit, sys
from bundlehub.cli import main
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
main()
"""


def measure(hub, what, command, least_bytes=0):
    arguments = [sys.executable, "-c", MEASURED, *command.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(arguments, cwd=hub.folder, env=hub.environment, **pipes) as process:
        printed = sum(map(len, iter(lambda: process.stdout.read(65536), b"")))
        report = process.stderr.read().decode()
    assert process.returncode == 0 and printed >= least_bytes, report
    peak = int(report.partition("VmHWM:")[2].split()[0]) / 1024
    return f"`{command}`, {what}", peak


def multiply(hub, table, count, **changed):
    """Fill a table that has one row with copies of it. In the SQL of `changed`, n numbers them."""
    columns = [column[0] for column in hub.database.execute(f"SELECT * FROM {table}").description]
    columns = [name for name in columns if name != "id" or name in changed]
    numbers = f"WITH RECURSIVE numbers(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})"
    values = ", ".join(changed.get(name, name) for name in columns)
    hub.sql(f"{numbers} INSERT INTO {table} ({', '.join(columns)}) SELECT {values} FROM {table}, numbers")
    hub.settle()


def listings(hub, options):
    (queue,) = hub.add_locations(1)
    layout = f"locations: {{{hub.name}: [wh_0]}}\nchannels: [{hub.name}]\n"
    (hub.folder / "bundlehub.yml").write_text(layout)
    pricing, catalog = queue.replace("inventory", "pricing"), f"catalog.{hub.name}"
    hub.queues |= {pricing, catalog}

    def store(key, body):
        """Through a worker, so that the rows are as it makes them."""
        hub.run(sys.executable, "-c", f"import bundlehub; bundlehub.publish({key!r}, {body!r})")

    store(queue, {"sku": "A", "quantity": 5})
    store(queue, "x" * 10_000)
    store("misspelt", "x" * 10_000)
    store(pricing, {"sku": "A", "price": "12.50", "currency": "EUR"})
    store(catalog, {"sku": "A", "name": "Bolt"})
    tables = [f"bundlehub_{name}" for name in ("stock", "price", "product", "failure")]
    hub.run("bundlehub", "failures")  # Creates the tables.
    rows, products, failures = (options.size(full, full // 50) for full in (1_000_000, 20_000, 50_000))
    with hub.worker(processes=1):
        wait_for(lambda: all(hub.value(f"SELECT count(*) FROM {table}") for table in tables))
        wait_for(lambda: hub.value("SELECT count(*) FROM bundlehub_kept WHERE routing_key = 'misspelt'"))
        multiply(hub, "bundlehub_product", products, sku="'B' || n")
        store(catalog, {"sku": "C", "name": "x" * 100_000})
        wait_for(lambda: hub.value("SELECT count(*) FROM bundlehub_product") > products)
    for table in tables[:2]:
        multiply(hub, table, rows, sku="'B' || n")

    for command in ("stock", "stock --json", "prices"):
        yield measure(hub, f"{rows:,} rows", command, 40 * rows)
    for command in ("products", "products --json"):
        yield measure(hub, f"one name of 100 kB among {products:,}", command, 100_000 + 20 * products)
    what = f"{failures:,} of 10 kB"
    multiply(hub, "bundlehub_failure", failures, key="'k' || n")
    yield measure(hub, what, "failures", 40 * failures)
    yield measure(hub, what, "failures --json", 10_000 * failures)
    hub.sql("CREATE TABLE spare AS SELECT * FROM bundlehub_failure")
    for command in ("failures drop --all", "failures retry"):
        yield measure(hub, what, command)
        assert not hub.value("SELECT count(*) FROM bundlehub_failure")
        hub.sql("INSERT INTO bundlehub_failure SELECT * FROM spare")
    multiply(hub, "bundlehub_kept", failures, stamp="stamp + n")
    yield measure(hub, what, "queues --show-kept misspelt", 10_000 * failures)


def run(options):
    peaks = []
    for on_servers in (False, True):
        with Installation(on_servers) as hub:
            peaks.append(dict(listings(hub, options)))
    for work, embedded in peaks[0].items():
        servers = peaks[1][work]
        target = verdict(max(embedded, servers), " MB", at_most=150)
        yield {
            "Command": work,
            "Embedded": figure(embedded, "MB"),
            "Servers": figure(servers, "MB"),
            "Target": target,
        }
