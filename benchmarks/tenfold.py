"""The time for each item at ten times the usual size, beside that at the usual size."""

from datetime import UTC, datetime
from statistics import median

from .consumers import LOCATIONS, Bundlehub, distinct, movements
from .harness import Installation, memory_mb, timed, wait_for
from .night import catalogue_of, refresh
from .outside import outside
from .report import versus

STAMP = 1_767_225_600_000_000  # 2026-01-01, in microseconds.
STOCK_COLUMNS = "place, sku, counted, moved, baseline, counted_at, moved_at, folded_until"


def quiet_night(count, runs):
    """Microseconds a bundle, and the workers' peak memory."""
    with catalogue_of(count) as (world, hub, _), hub.worker() as worker:
        seconds = median(refresh(world, hub, stars=number + 1) for number in runs)
        return seconds / count * 1e6, memory_mb(worker, "VmHWM")


def discovery(count):
    """Microseconds for each new package on Packagist's list, and the peak memory. Nothing is indexed."""
    with outside() as world, Installation(**world.settings) as hub:
        for name in (f"owner{number // 5}/sample{number}-bundle" for number in range(count)):
            world.packagist.add(name, f"{world.git.url}/{name}")
        only = ("--processes", 1, "--queues", f"{hub.name}.discovery")
        with hub.running("dramatiq", "bundlehub.actors", *only) as worker:
            wait_for(lambda: "Worker process is ready" in worker.log, seconds=120)
            hub.run("bundlehub", "discover", "--source", "packagist", "--no-wait")
            seconds = timed(wait_for, lambda: hub.value("SELECT sum(found) FROM bundlehub_source") == count)
            assert hub.value("SELECT count(*) FROM bundlehub_bundle") == count
            return seconds / count * 1e6, memory_mb(worker, "VmHWM")


def among_rows(rows, count, runs):
    """Microseconds a message, spread over all the rows."""
    with Bundlehub() as hub:
        hub.sql(
            f"INSERT INTO bundlehub_stock ({STOCK_COLUMNS})"
            f" SELECT '{hub.name}.wh_' || n % {LOCATIONS}, 'A-' || n / {LOCATIONS}, 0, 0, 0, {STAMP}, -1, -1"
            f" FROM generate_series(0, {rows - 1}) n"
        )
        hub.settle()
        batches = [movements(count, skus=rows // LOCATIONS, seed=number) for number in runs]
        rate = median(hub.rate(messages, (1,)) for messages in batches)
        moved = sum(body["change"] for messages in batches for body in distinct(messages).values())
        assert hub.value("SELECT sum(moved::numeric) FROM bundlehub_stock") == moved
        return 1e6 / rate


def on_one_sku(history, count, runs):
    """Microseconds a message for a SKU with a history. Every hundredth is a count within that history."""

    def moment(second):
        return datetime.fromtimestamp(STAMP // 10**6 + second, UTC).isoformat()

    def once(sku):
        place = f"'{hub.name}.wh_0', '{sku}'"
        hub.sql(
            f"INSERT INTO bundlehub_stock ({STOCK_COLUMNS})"
            f" VALUES ({place}, 0, {history}, 0, {STAMP}, {STAMP + history * 10**6}, -1);"
            "INSERT INTO bundlehub_movement (place, sku, id, change, stamp, dated, received)"
            f" SELECT {place}, 'old-' || n, 1, {STAMP} + n * 1000000::bigint, 1,"
            f" extract(epoch FROM now()) * 1000000 FROM generate_series(1, {history}) n"
        )
        messages = [
            (0, {"sku": sku, "change": 1, "id": f"new-{n}", "at": moment(history + n + 1)})
            if n % 100
            else (0, {"sku": sku, "quantity": 0, "at": moment(n // 100 + 1)})
            for n in range(count)
        ]
        rate = hub.rate(messages, (1,))
        assert hub.stock()["wh_0", sku] == history + count - 2 * (count // 100)
        return 1e6 / rate

    with Bundlehub() as hub:
        return median(once(f"A-{number}") for number in runs)


def run(options):
    count = options.size(20_000, 500)
    (usual, usual_mb), (large, large_mb) = quiet_night(count, options.runs), quiet_night(10 * count, [0])
    yield versus(f"A quiet night, {10 * count:,} bundles", large, f"{count:,}", usual, "µs each", at_most=1.5)
    yield versus("Its workers' peak memory", large_mb, f"{count:,}", usual_mb, "MB")
    (usual, usual_mb), (large, large_mb) = discovery(count), discovery(10 * count)
    yield versus(f"Discovering {10 * count:,} bundles", large, f"{count:,}", usual, "µs each", at_most=1.5)
    yield versus("Its worker's peak memory", large_mb, f"{count:,}", usual_mb, "MB")

    count = options.size(20_000, 2000)
    for title, measure, size in (
        ("Movements among {:,} stock rows", among_rows, options.size(100_000, 5000)),
        ("One SKU with {:,} movements", on_one_sku, options.size(10_000, 500)),
    ):
        usual, large = (measure(each, count, options.runs) for each in (size, 10 * size))
        yield versus(title.format(10 * size), large, f"{size:,}", usual, "µs each", at_most=1.5)
