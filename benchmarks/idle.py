"""One worker process that consumes many empty queues, with its `dramatiq` parent."""

import time

from tests.support import servers

from .harness import Installation, family, medians, wait_for
from .report import versus


def watch(worker, queues, seconds):
    with servers.connect_to_rabbitmq() as connection:
        channel = connection.channel()
        for queue in queues:
            wait_for(lambda: channel.queue_declare(queue, passive=True).method.consumer_count)  # noqa: B023
    processes = family(worker)

    def cpu_seconds():
        return sum(sum(each.cpu_times()[:2]) for each in processes)

    before = cpu_seconds()
    time.sleep(seconds)
    return {
        "CPU": (cpu_seconds() - before) / seconds * 100,
        "connections": sum(len(each.net_connections("tcp")) for each in processes),
        "threads": sum(each.num_threads() for each in processes),
    }


def run(options):
    count, seconds = options.size(500, 20), options.size(10, 3)
    with Installation() as hub:
        queues = hub.add_locations(count)
        with hub.worker(processes=1) as worker:
            ours = medians(watch(worker, queues, seconds) for _ in options.runs)
    with Installation() as peer:
        queues = [f"{peer.name}.wh_{number}" for number in range(count)]
        peer.own_queues(queues)
        peer.environment["QUEUES"] = " ".join(queues)
        peer.run("python", "-m", "benchmarks.peers.dramatiq_app")
        with peer.running("dramatiq", "benchmarks.peers.dramatiq_app", "--processes", 1) as worker:
            wait_for(lambda: "Worker process is ready" in worker.log)
            theirs = medians(watch(worker, queues, seconds) for _ in options.runs)
    for what, unit, target in (("connections", "", 40), ("threads", "", 20), ("CPU", "% of a core", 3)):
        title = f"{count} idle queues: {what}"
        yield versus(title, ours[what], "Dramatiq", theirs[what], unit, inverse=True, at_least=target)
