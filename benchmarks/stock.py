"""A backlog of stock movements, from RabbitMQ to PostgreSQL, without start-up."""

import time

import yaml

from .consumers import LOCATIONS, Bundlehub, Celery, Consumer, Dramatiq, checked_rate, movements
from .harness import medians, wait_for
from .peers.storing import SCHEMA
from .report import versus


class Mapped(Bundlehub):
    """The same movements as an ERP writes them: four mapped fields, a warehouse and four ignored fields."""

    FIELDS = {"sku": "ItemCode", "change": "Delta", "id": "DocEntry", "at": "PostedAt"}
    IGNORED = {"Company": "ACME", "DocType": "goods movement", "UserSign": 17, "Terminal": "T-04"}

    def __init__(self):
        super().__init__()
        settings = yaml.safe_load((path := self.folder / "bundlehub.yml").read_text())
        settings["builders"]["inventory"] |= {"fields": self.FIELDS, "ignore": list(self.IGNORED)}
        path.write_text(yaml.safe_dump(settings))

    def letter(self, location, body):
        theirs = {self.FIELDS[name]: value for name, value in body.items()}
        return super().letter(location, theirs | {"Warehouse": f"wh_{location}"} | self.IGNORED)


class BarePika(Bundlehub):
    """The same queues and messages as ours."""

    SETTINGS = {"1 process": (1,), "2 processes": (2,)}

    def commands(self, processes, count):
        shares = (self.inboxes[first::processes] for first in range(processes))
        return [
            ("python", "-m", "benchmarks.peers.bare_pika", count // processes, *share) for share in shares
        ]

    def rate(self, messages, setting):
        assert len(messages) % LOCATIONS == 0
        self.publish(messages)
        with self.consuming((*setting, len(messages))) as processes:
            started = time.time()
            wait_for(lambda: all("ended at" in each.log for each in processes))
            return len(messages) / (max(float(each.log.split()[-1]) for each in processes) - started)


class BatchingPika(Bundlehub):
    """The same queues and messages as ours, into the peers' tables."""

    SETTINGS = {
        f"{label}, batches of {batch:,}": (processes, batch)
        for label, (processes,) in Bundlehub.SETTINGS.items()
        for batch in (1000, 2500, 5000)
    }
    movement_table = "movement"
    stock = Consumer.stock

    def __init__(self):
        super().__init__()
        self.sql(SCHEMA)

    def commands(self, processes, batch):
        shares = (self.inboxes[first::processes] for first in range(processes))
        return [("python", "-m", "benchmarks.peers.batching_pika", batch, *share) for share in shares]


NAMES = {BarePika: "bare pika", BatchingPika: "pika with batches"}


def measure(kind, messages, label):
    if kind is not BarePika:
        return checked_rate(kind, messages, kind.SETTINGS[label])
    with BarePika() as ceiling:
        return ceiling.rate(messages, kind.SETTINGS[label])


def run(options):
    messages = movements(options.size(100_000, 10_000))
    # The peers take a transaction for each message, at one pace throughout, so a part shows their rate.
    work = {Bundlehub: messages, Mapped: messages, BarePika: messages, BatchingPika: messages}
    work |= dict.fromkeys((Dramatiq, Celery), messages[: len(messages) // 5])
    best = {}
    for kind, own in work.items():
        labels = list(kind.SETTINGS)[-options.size(len(kind.SETTINGS), 1) :]
        best[kind] = max(labels, key=lambda label: measure(kind, own[: len(own) // 4], label))  # noqa: B023
    rates = medians({kind: measure(kind, work[kind], best[kind]) for kind in work} for _ in options.runs)
    title = f"{len(messages):,} messages, {best[Bundlehub]}"
    for kind, target in ((Dramatiq, 5), (Celery, 5), (BatchingPika, 0.8), (BarePika, 1 / 3)):
        peer = f"{NAMES.get(kind, kind.__name__)} ({best[kind]})"
        yield versus(title, rates[Bundlehub], peer, rates[kind], "a second", at_least=target)
    title = f"The same with an ERP's field names, {best[Mapped]}"
    yield versus(title, rates[Mapped], "our own form", rates[Bundlehub], "a second", at_least=0.8)
