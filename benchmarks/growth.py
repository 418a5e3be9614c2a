"""Work whose cost could grow with the number of locations, or with the length of a history."""

import random
import time

from .consumers import Bundlehub, Consumer
from .harness import SETUPS, Installation, timed, wait_for
from .listings import measure, multiply
from .report import alone, versus

SKUS = 50
PAGE = """
from bundlehub.web import create_app
site = create_app().test_client()
page = site.get("/operations/sku?sku=A&page=2", auth=("operator", "secret-for-a-benchmark"))
assert page.text.count("movement m-") == 100, page.text
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


def store_one(hub, key, body):
    """By the queue's own actor, so that the rows are as a worker makes them."""
    find = f"next(each for each in app.broker.actors.values() if each.queue_name == {key!r})"
    hub.run("python", "-c", f"from bundlehub.actors import app; {find}({body!r})")


def snapshots(on_servers, locations):
    """Seconds for a snapshot of every location, when each holds the SKUs of the night before."""
    with Installation(on_servers) as hub:
        store_one(hub, hub.add_locations(locations)[0], {"sku": "SKU-0", "quantity": 1})
        place = f"'{hub.name}.wh_' || ((n - 1) / {SKUS})"
        multiply(hub, "bundlehub_stock", locations * SKUS, place=place, sku=f"'SKU-' || ((n - 1) % {SKUS})")
        rows = (f"wh_{place},SKU-{sku},2\n" for place in range(locations) for sku in range(SKUS))
        (hub.folder / "export.csv").write_text("location,sku,quantity\n" + "".join(rows))
        command = ("bundlehub", "publish", "inventory", "--file", "export.csv", "--snapshot")
        figures = {
            "`--dry-run`": timed(hub.run, *command, "--dry-run"),
            "`publish`": timed(hub.run, *command),
        }

        def apply():
            with hub.worker(processes=1):
                swept = "SELECT count(*) FROM bundlehub_place WHERE swept_at > 0"
                wait_for(lambda: hub.value(swept) == locations, 0.2)

        figures["a worker starts and applies it"] = timed(apply)
        assert hub.value("SELECT count(*) FROM bundlehub_stock WHERE counted = '2'") == locations * SKUS
        return figures


class ManyLocations(Bundlehub):
    def __init__(self, locations):
        Consumer.__init__(self)
        self.inboxes = self.add_locations(locations)
        self.configure(sweep_seconds=2)

    def rate_of_emptying(self, table, count):
        """Rows a second that a running worker deletes, from when its first round has ended."""
        left = f"SELECT count(*) FROM {table}"
        wait_for(lambda: self.value(left) < count, 0.1)
        count, started = self.value(left), time.perf_counter()
        wait_for(lambda: not self.value(left), 0.1)
        return count / (time.perf_counter() - started)


def folding(locations, count):
    """Rows a second that one worker process takes in, folds and forgets."""
    chance, at = random.Random(0), "2026-01-01T08:00:00Z"
    messages = [
        (n % locations, {"sku": f"A-{chance.randrange(SKUS)}", "change": 1, "id": f"m-{n}", "at": at})
        for n in range(count)
    ]
    with ManyLocations(locations) as hub:
        hub.publish(messages)
        with hub.worker(processes=1):
            wait_for(hub.stored)
            first, started = hub.stored(), time.perf_counter()
            wait_for(lambda: hub.stored() == count, 0.1)
            rates = {"intake": (count - first) / (time.perf_counter() - started)}
            # The worst case: every movement came alone, and from another location than the one before.
            hub.sql("UPDATE bundlehub_movement SET received = substr(id, 3)::bigint")
            rates["Folding movements"] = hub.rate_of_emptying("bundlehub_movement", count)
            assert hub.value("SELECT sum(baseline::numeric) FROM bundlehub_stock") == count
            numbers = f"generate_series(1, {count}) n"
            hub.sql(f"INSERT INTO bundlehub_receipt (key, stamp) SELECT md5(n::text), n FROM {numbers}")
            rates["Forgetting receipts"] = hub.rate_of_emptying("bundlehub_receipt", count)
    return rates


def history(on_servers, count):
    """Peak megabytes."""
    with Installation(on_servers, web_operator_password="secret-for-a-benchmark") as hub:
        store_one(
            hub, hub.add_locations(1)[0], {"sku": "A", "change": 1, "id": "m-1", "at": "2026-01-01T08:00Z"}
        )
        multiply(hub, "bundlehub_movement", count, id="'m-' || n", stamp="stamp + n")
        yield measure(hub, f"{count:,} movements", "stock A --history", 40 * count)
        yield f"A SKU's page, {count:,} movements", int(hub.run("python", "-c", PAGE)) / 1024


def run(options):
    many = options.size(2000, 200)
    rates = folding(many, options.size(200_000, 40_000))
    intake = rates.pop("intake")
    for work, rate in rates.items():
        yield versus(f"{work}, {many:,} locations", rate, "intake", intake, "a second", at_least=1)
    for setup, on_servers in SETUPS.items():
        small, large = snapshots(on_servers, many // 10), snapshots(on_servers, many)
        for name, seconds in large.items():
            work = f"A snapshot of {many:,} locations, {setup}: {name}"
            yield versus(work, seconds, f"{many // 10:,} locations", small[name], "s", at_most=10)
        for work, peak in history(on_servers, options.size(500_000, 50_000)):
            yield alone(f"{work}, {setup}", peak, "MB", at_most=150)
