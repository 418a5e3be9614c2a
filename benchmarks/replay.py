"""A replay of the stock to a mirror, while stock changes and with its worker killed half way."""

import time

from .harness import Installation, memory_mb, wait_for
from .listings import multiply
from .report import alone

# The mirror is a file, so that it outlasts the kill and is no part of the worker's memory.
SUBSCRIBER = """
import os, bundlehub

notes = os.open("mirror.txt", os.O_WRONLY | os.O_CREAT | os.O_APPEND)

@bundlehub.on("stock.changed", replay=True)
def mirror(event):
    os.write(notes, f"{event.data['sku']} {event.data['after']}\\n".encode())
"""
CHANGE = """
import bundlehub
for number in range(2, {size}, {size} // 200):
    bundlehub.publish("{queue}", dict(sku=f"S{{number}}", quantity={quantity}))
bundlehub.publish("{queue}", dict(sku="last", quantity={quantity}))
"""


def run(options):
    size = options.size(1_000_000, 50_000)
    with Installation() as hub:
        (queue,) = hub.add_locations(1)
        hub.run("python", "-c", f"import bundlehub; bundlehub.publish({queue!r}, dict(sku='S1', quantity=5))")
        with hub.worker(processes=1):
            wait_for(lambda: hub.sql("SELECT sku FROM bundlehub_stock"))
        multiply(hub, "bundlehub_stock", size, sku="'S' || n")
        (hub.folder / "subscriber.py").write_text(SUBSCRIBER)
        hub.configure(modules="subscriber")
        hub.own_queues([f"{hub.name}.events"])
        notes, peaks, started = hub.folder / "mirror.txt", [], time.perf_counter()

        def change(quantity):
            hub.run("python", "-c", CHANGE.format(size=size, queue=queue, quantity=quantity))
            last = f"SELECT sku FROM bundlehub_stock WHERE sku = 'last' AND counted = '{quantity}'"
            wait_for(lambda: hub.sql(last))

        def waiting():
            return hub.sql("SELECT id FROM bundlehub_event_batch LIMIT 1")

        with hub.worker(processes=1) as worker:
            change(6)
            wait_for(lambda: notes.stat().st_size > size * 4)
            peaks.append(memory_mb(worker, "VmHWM"))
        was_cut_short = bool(waiting())
        with hub.worker(processes=1) as worker:
            change(7)
            wait_for(lambda: not waiting())
            peaks.append(memory_mb(worker, "VmHWM"))
        seconds = time.perf_counter() - started
        with notes.open() as lines:
            assert dict(map(str.split, lines)) == dict(hub.sql("SELECT sku, counted FROM bundlehub_stock"))
    if not was_cut_short:
        yield "The replay had ended before the kill."
    yield alone(f"{size:,} rows, with a kill and the wait for its lease", seconds, "s")
    yield alone("Peak memory of the worker", max(peaks), "MB", at_most=150)
