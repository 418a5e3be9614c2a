"""The resident memory of one worker process with 8 threads."""

from statistics import median

from . import real
from .harness import Installation, memory_mb
from .outside import outside
from .report import alone, versus


def peak_on_largest(world):
    with Installation(**world.settings) as hub, hub.worker(processes=1) as worker:
        hub.add([real.LARGEST])
        assert hub.json("show", real.LARGEST)["tags"]
        return memory_mb(worker, "VmHWM")


def run(options):
    if real.are_mirrored(options):
        with outside(options.repositories, latency=0) as world:
            world.github.add(real.LARGEST)
            peak = median(peak_on_largest(world) for _ in options.runs)
        yield alone(f"Peak on {real.LARGEST}", peak, "MB", at_most=200)
    else:
        yield real.HOW_TO_MIRROR

    count = options.size(1000, 60)
    with (
        outside(latency=0) as world,
        Installation(**world.settings) as hub,
        hub.worker(processes=1) as worker,
    ):
        world.original()
        hub.add(world.copies(count))
        early = memory_mb(worker)
        for _ in range(9):
            world.reset_counts()
            assert hub.json("update", "--all", "--force") == {"refreshed": count, "failed": []}
        late = memory_mb(worker)
    yield versus(f"After {10 * count:,} full updates", late, f"after {count:,}", early, "MB", at_most=1.1)
