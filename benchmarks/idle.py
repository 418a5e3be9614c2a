"""One worker process that consumes many empty queues, with its `dramatiq` parent."""

import resource
import time
from contextlib import closing, contextmanager

from tests.faults.servers import RabbitMQ

from .harness import Installation, family, medians, scratch, wait_for
from .report import versus


@contextmanager
def own_rabbitmq():
    """Dramatiq's thousand connections could take every socket that a shared server has."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 8192), most_files))
    with scratch() as folder, closing(RabbitMQ(folder / "rabbitmq")) as node:
        folder.chmod(0o755)
        node.start()
        yield node


def watch(node, worker, queues, options):
    with node.connect() as connection:
        channel = connection.channel()
        for queue in queues:
            wait_for(lambda: channel.queue_declare(queue, passive=True).method.consumer_count)  # noqa: B023
    time.sleep(options.size(5, 0))  # For the last connections to open.
    processes, seconds = family(worker), options.size(8, 3)

    def cpu_seconds():
        return sum(sum(each.cpu_times()[:2]) for each in processes)

    def sample():
        before = cpu_seconds()
        time.sleep(seconds)
        return {
            "CPU": (cpu_seconds() - before) / seconds * 100,
            "connections": sum(len(each.net_connections("tcp")) for each in processes),
            "threads": sum(each.num_threads() for each in processes),
        }

    return medians(sample() for _ in options.runs)


def run(options):
    count = options.size(500, 20)
    with own_rabbitmq() as node, Installation() as hub:
        hub.configure(broker_url=node.url())
        queues = hub.add_locations(count)
        with hub.worker(processes=1) as worker:
            ours = watch(node, worker, queues, options)
        queues = [f"wh_{number}" for number in range(count)]
        hub.environment["QUEUES"] = " ".join(queues)
        hub.run("python", "-m", "benchmarks.peers.dramatiq_app")
        with hub.running("dramatiq", "benchmarks.peers.dramatiq_app", "--processes", 1) as worker:
            theirs = watch(node, worker, queues, options)
    for what, unit, target in (("connections", "", 40), ("threads", "", 20), ("CPU", "% of a core", 3)):
        title = f"{count} idle queues: {what}"
        yield versus(title, ours[what], "Dramatiq", theirs[what], unit, inverse=True, at_least=target)
