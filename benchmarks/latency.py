"""One stock message at a time, from its publication until PostgreSQL announces the commit."""

import time
from statistics import median, quantiles

from .consumers import Bundlehub, Celery, Dramatiq, distinct, expected_stock, movements
from .harness import medians
from .report import alone, versus

WARM_UP = 100
# One consumer with one thread is each peer's quickest here: nothing is handed on, and caches stay warm.
SETTINGS = {Bundlehub: (1,), Dramatiq: (1, 1, 16), Celery: (1, "solo", 1, 16)}
ANNOUNCE = """
CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NOTIFY committed; RETURN NULL; END';
CREATE TRIGGER announce AFTER INSERT ON {} FOR EACH ROW EXECUTE FUNCTION announce();
LISTEN committed
"""


def measure(kind, messages):
    """The median and the 99th percentile, in milliseconds."""
    times = []
    counts = {(f"wh_{n}", body["sku"]): body["quantity"] for n, body in messages if "quantity" in body}
    with kind() as consumer, consumer.consuming(SETTINGS[kind]):
        consumer.sql(ANNOUNCE.format("bundlehub_stock" if counts else consumer.movement_table))
        for message in messages:
            letter = consumer.letter(*message)
            started = time.perf_counter()
            consumer.channel.basic_publish(*letter)
            assert list(consumer.database.notifies(timeout=30, stop_after=1))
            times.append((time.perf_counter() - started) * 1000)
            time.sleep(0.005)
        assert consumer.stock() == (counts or expected_stock(messages))
    return {"median": median(times[WARM_UP:]), "p99": quantiles(times[WARM_UP:], n=100)[-1]}


def run(options):
    unique = distinct(movements(WARM_UP + options.size(2000, 200)))
    moves = [(location, body) for (location, _), body in unique.items()]
    counts = [(location, {"sku": body["id"], "quantity": 7, "at": body["at"]}) for location, body in moves]
    work = {"movement": (Bundlehub, moves), "count": (Bundlehub, counts)}
    work |= {peer.__name__: (peer, moves) for peer in (Dramatiq, Celery)}
    runs = [{name: measure(*each) for name, each in work.items()} for _ in range(options.size(7, 1))]
    times = {name: medians(each[name] for each in runs) for name in work}
    for name in ("movement", "count"):
        yield alone(f"One {name}, median", times[name]["median"], "ms", at_most=5)
        for which, ours in times[name].items():
            for peer in ("Dramatiq", "Celery"):
                yield versus(f"One {name}, {which}", ours, peer, times[peer][which], "ms")
