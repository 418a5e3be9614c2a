"""One stock movement at a time, from its publication until PostgreSQL announces the commit."""

import time
from statistics import median, quantiles

from .consumers import Bundlehub, Celery, Dramatiq, distinct, expected_stock, movements
from .harness import medians
from .report import versus

WARM_UP = 100
# One consumer with one thread is each peer's quickest here: nothing is handed on, and caches stay warm.
SETTINGS = {Bundlehub: (1,), Dramatiq: (1, 1, 16), Celery: (1, "solo", 1, 16)}
ANNOUNCE = """
CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NOTIFY committed; RETURN NULL; END';
CREATE TRIGGER announce AFTER INSERT ON {} FOR EACH ROW EXECUTE FUNCTION announce();
LISTEN committed
"""


def measure(kind, messages):
    times = []
    with kind() as consumer, consumer.consuming(SETTINGS[kind]):
        consumer.sql(ANNOUNCE.format(consumer.movement_table))
        for message in messages:
            letter = consumer.letter(*message)
            started = time.perf_counter()
            consumer.channel.basic_publish(*letter)
            assert list(consumer.database.notifies(timeout=30, stop_after=1))
            times.append((time.perf_counter() - started) * 1000)
            time.sleep(0.005)
        assert consumer.stock() == expected_stock(messages)
    return {(kind, "median"): median(times[WARM_UP:]), (kind, "p99"): quantiles(times[WARM_UP:], n=100)[-1]}


def run(options):
    unique = distinct(movements(WARM_UP + options.size(600, 200)))
    messages = [(location, body) for (location, _), body in unique.items()]
    times = medians(
        {name: ms for kind in SETTINGS for name, ms in measure(kind, messages).items()} for _ in options.runs
    )
    for which in ("median", "p99"):
        for peer in (Dramatiq, Celery):
            ours, theirs = times[Bundlehub, which], times[peer, which]
            yield versus(f"One message, {which}", ours, peer.__name__, theirs, "ms", at_most=1.5)
