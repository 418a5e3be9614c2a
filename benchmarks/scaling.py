"""Throughput by worker processes, without their start-up. The servers share the same cores."""

from statistics import median

from .consumers import Bundlehub, checked_rate, movements
from .harness import Installation, timed
from .outside import outside
from .report import figure


def bundles_a_second(world, names, processes):
    with Installation(**world.settings) as hub, hub.worker(processes):
        seconds = timed(hub.add, names)
        assert [row["latest"] for row in hub.json("list")] == ["v4.4.0"] * len(names)
        return len(names) / seconds


def run(options):
    messages = movements(options.size(100_000, 4000))
    with outside() as world:
        world.original()
        names = world.copies(options.size(100, 60))
        for title, measure in {
            "Stock messages a second": lambda processes: checked_rate(Bundlehub, messages, (processes,)),
            "New bundles a second, 50 ms a request": lambda processes: bundles_a_second(
                world, names, processes
            ),
        }.items():
            rates = {processes: median(measure(processes) for _ in options.runs) for processes in (1, 2, 4)}
            cells = {f"{n} of them": f"{figure(rate)} ({rate / rates[1]:.1f}×)" for n, rate in rates.items()}
            yield {"Worker processes": title, **cells}
