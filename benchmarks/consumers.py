"""The systems that take stock movements from RabbitMQ, behind one face, and the work that they get."""

import json
import random
import time
import uuid
from collections import Counter
from contextlib import ExitStack, contextmanager

import dramatiq
import pika

from tests.support import servers

from .harness import Installation, wait_for
from .peers.storing import SCHEMA

LOCATIONS = 10


def movements(count, skus=1000, seed=0):
    """(location's number, body) for each message. One in fifty repeats an earlier one."""
    chance, messages = random.Random(seed), []
    for number in range(count):
        body = {
            "sku": f"A-{chance.randrange(skus)}",
            "change": chance.randint(-9, 9),
            "id": f"pick-{seed}-{number}",
            "at": f"2026-01-01T08:{number // 60 % 60:02}:{number % 60:02}Z",
        }
        messages.append(messages[-LOCATIONS] if number % 50 == 25 else (number % LOCATIONS, body))
    return messages


def distinct(messages):
    return {(location, body["id"]): body for location, body in messages if "id" in body}


def expected_stock(messages):
    stock = Counter()
    for (location, _), body in distinct(messages).items():
        stock[f"wh_{location}", body["sku"]] += body["change"]
    return dict(stock)


class Consumer(Installation):
    """Subclasses give `inboxes`, `letter`, `commands` and `SETTINGS`, the ones that are worth a try."""

    movement_table = "movement"

    def __init__(self):
        super().__init__()
        self.channel = self.enter_context(servers.connect_to_rabbitmq()).channel()

    def publish(self, messages):
        """Persistent, and on RabbitMQ's disk when this returns."""
        with self.channel.connection.channel() as channel:
            channel.tx_select()
            for number, message in enumerate(messages, 1):
                channel.basic_publish(*self.letter(*message))
                if number % 5000 == 0:
                    channel.tx_commit()
            channel.tx_commit()

    def is_consuming(self):
        return any(
            self.channel.queue_declare(each, passive=True).method.consumer_count for each in self.inboxes
        )

    @contextmanager
    def consuming(self, setting):
        """From the moment at which the first consumer is attached, which leaves out start-up."""
        wait_for(lambda: not self.is_consuming())
        with ExitStack() as stack:
            processes = [stack.enter_context(self.running(*command)) for command in self.commands(*setting)]
            wait_for(self.is_consuming, pause=0.01, seconds=120)
            yield processes

    def rate(self, messages, setting):
        """Messages a second, through a backlog."""
        before, new = self.stored(), len(distinct(messages))
        self.publish(messages)
        with self.consuming(setting):
            started = time.perf_counter()
            while (done := self.stored() - before) < new:
                elapsed = time.perf_counter() - started
                assert elapsed < 900, "the backlog never emptied"
                # Counting takes the database's time, so it is rare until the end, where it must be exact.
                left = elapsed * (new - done) / max(done, 1)
                time.sleep(max(min(left / 3, elapsed / 3, 1), 0.01))
            return len(messages) / (time.perf_counter() - started)

    def stored(self):
        return self.value(f"SELECT count(*) FROM {self.movement_table}")

    def stock(self):
        return {(place, sku): quantity for place, sku, quantity in self.sql("SELECT * FROM stock")}


class Bundlehub(Consumer):
    SETTINGS = {"1 process": (1,), "2 processes": (2,)}
    movement_table = "bundlehub_movement"

    def __init__(self):
        super().__init__()
        self.inboxes = self.add_locations(LOCATIONS)

    def letter(self, location, body):
        return self.name, self.inboxes[location], json.dumps(body), pika.BasicProperties(delivery_mode=2)

    def commands(self, processes):
        return [("dramatiq", "bundlehub.actors", "--processes", processes)]

    def stock(self):
        return {(row["location"], row["sku"]): row["quantity"] for row in self.json("stock")}


class Peer(Consumer):
    """A peer keeps no order, so it has one queue for all locations, which is its cheapest."""

    def __init__(self):
        super().__init__()
        self.queue = self.environment["QUEUES"] = f"{self.name}.stock"
        self.inboxes = [self.queue]
        self.own_queues(self.inboxes)
        self.sql(SCHEMA)


class Dramatiq(Peer):
    SETTINGS = {
        f"{processes}×{threads} threads, prefetch {prefetch}": (processes, threads, prefetch)
        for processes, threads, prefetch in ((2, 8, 16), (2, 1, 500), (2, 4, 500), (4, 2, 500))
    }

    def __init__(self):
        super().__init__()
        self.run("python", "-m", "benchmarks.peers.dramatiq_app")

    def letter(self, location, body):
        message = dramatiq.Message(self.queue, self.queue, (f"wh_{location}", body), {}, {})
        return "", self.queue, message.encode(), pika.BasicProperties(delivery_mode=2)

    def commands(self, processes, threads, prefetch):
        self.environment["dramatiq_queue_prefetch"] = str(prefetch)
        return [("dramatiq", "benchmarks.peers.dramatiq_app", "--processes", processes, "--threads", threads)]


class Celery(Peer):
    SETTINGS = {
        "prefork 4, prefetch 500": (1, "prefork", 4, 125),
        "2×4 threads, prefetch 500": (2, "threads", 4, 125),
        "2 solo, prefetch 500": (2, "solo", 1, 500),
        "4 solo, prefetch 500": (4, "solo", 1, 500),
    }

    def __init__(self):
        super().__init__()
        self.channel.queue_declare(self.queue, durable=True)
        self.callback(servers.delete_queues, [], [self.queue])

    def letter(self, location, body):
        headers = {"lang": "py", "task": "store", "id": str(uuid.uuid4())}
        properties = pika.BasicProperties("application/json", "utf-8", headers, delivery_mode=2)
        return "", self.queue, json.dumps([[f"wh_{location}", body], {}, {}]), properties

    def commands(self, workers, pool, concurrency, prefetch):
        sizes = ("--pool", pool, "--concurrency", concurrency, "--prefetch-multiplier", prefetch)
        quiet = ("--without-gossip", "--without-mingle", "--without-heartbeat")
        return [("celery", "--app", "benchmarks.peers.celery_app", "worker", *sizes, *quiet)] * workers


def checked_rate(kind, messages, setting):
    with kind() as consumer:
        rate = consumer.rate(messages, setting)
        assert consumer.stock() == expected_stock(messages), f"{kind.__name__} stored other stock"
    return rate
