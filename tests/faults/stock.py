"""The stream of stock messages, and a model of what they must leave behind."""

import json
import random
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pika

from bundlehub import get_stock
from bundlehub.brokers import build_exchange
from bundlehub.brokers.exchange import Delivery
from bundlehub.settings import get_settings

from .rig import insist

BATCH = 100
PLACES = ("stamped", "unstamped", "bare")  # What goes to "bare" has neither `at` nor a message_id.
BROKEN = (
    b'{"sku": "cut-%d", "quant',
    b'{"sku": "lacking-%d"}',
    b"\xff\xfe\x00%d",
    b'{"sku": "%d", "quantity": "x"}',
)
EPOCH = datetime(2025, 1, 1, tzinfo=UTC)


@dataclass(eq=False)
class Message:
    key: str
    body: bytes
    id: str | None
    sent: int = 0


class StockStream:
    def __init__(self, rig, rng, size):
        self.rig, self.rng = rig, rng
        self.skus = [f"{number:04}" for number in range(max(size // 25, BATCH))]
        self.paused = threading.Lock()
        self.history = defaultdict(
            list
        )  # For each routing key and SKU, its bodies in order, without repeats.
        self.broken, self.orders, self.messages, self.marks = [], {}, [], 0
        while len(self.messages) < size:
            # A count with no id that is sent again applies again, so no batch may move its SKU after it.
            for sku in rng.sample(self.skus, BATCH):
                self.messages.append(self._next(sku))

    def run(self, seconds):
        began = time.monotonic()
        for start in range(0, len(self.messages), BATCH):
            self.rig.sleep_until(began + seconds * start / len(self.messages))
            with self.paused:
                self.publish(self.messages[start : start + BATCH])

    def publish(self, messages):
        waiting = list(messages)

        def all_confirmed():
            for message in waiting:
                message.sent += 1
            confirmed = (_to_rabbitmq if self.rig.on_servers else _to_embedded)(self.rig, waiting)
            waiting[:] = [message for number, message in enumerate(waiting, 1) if number not in confirmed]
            return not waiting

        insist(all_confirmed)

    def drain(self, place):
        """Return once all that was sent to a location's inventory is in the database."""
        self.marks += 1
        sku = f"mark-{self.marks}"
        self.publish([self._message(f"inventory.city.{place}", {"sku": sku, "quantity": 0}, sku)])
        insist(lambda: list(get_stock(sku)))

    def probe(self):
        """A new price that the audit must hear of."""
        self.marks += 1
        body = {"sku": f"mark-{self.marks}", "price": "1", "currency": "EUR"}
        return self._message("pricing.city.stamped", body, body["sku"])

    def was_audited(self, message):
        path = self.rig.folder / "audit.jsonl"
        return path.exists() and f'["{message.id}",' in path.read_text()

    def expected(self, kind):
        """A body's time is its `at`, or else its place in the stream."""
        found = {}
        for (key, sku), bodies in self.history.items():
            if not key.startswith(kind):
                continue
            timed = [(body.get("at", number), body) for number, body in enumerate(bodies)]
            value = "price" if kind == "pricing" else "quantity"
            levels = [(at, Decimal(body[value])) for at, body in timed if value in body]
            since = max((at for at, _ in levels), default=None)
            # Of those with one time, the last that repeats no earlier one stands.
            *_, level = [0, *dict.fromkeys(number for at, number in levels if at == since)]
            later = [body for at, body in timed if "change" in body and (since is None or at > since)]
            found[key.rpartition(".")[2], sku] = sum(Decimal(body["change"]) for body in later) + level
        return found

    def expected_failures(self):
        return Counter((message.key, message.body) for message in self.broken)

    def _next(self, sku):
        rng, number = self.rng, len(self.messages)
        place, dice, id = rng.choice(PLACES), rng.random(), f"m{number}"
        anonymous = None if self.rig.on_servers else id  # The embedded broker takes nothing without an id.
        if dice < 0.05 and number and (earlier := rng.choice(self.messages)).id:
            return earlier
        if dice < 0.055 and dice >= 0.05:
            self.broken.append(Message(f"inventory.city.{place}", rng.choice(BROKEN) % number, id))
            return self.broken[-1]
        if dice < 0.075:
            order = len(self.orders)
            self.orders[order] = Message("orders", b'{"order": %d}' % order, rng.choice([id, anonymous]))
            return self.orders[order]
        body = {"sku": sku}
        if dice < 0.2:
            body |= {"price": f"{rng.randrange(10_000) / 100:.2f}", "currency": "EUR"}
        elif dice < 0.35:
            body |= {"quantity": rng.randrange(500)}
        else:
            body |= {"change": f"{rng.choice([-1, 1]) * rng.randrange(1, 200) / 10:.1f}", "id": id}
        if place == "stamped":
            body["at"] = (EPOCH + timedelta(seconds=rng.randrange(1000))).isoformat()
        key = f"{'pricing' if 'price' in body else 'inventory'}.city.{place}"
        return self._message(key, body, anonymous if place == "bare" else id)

    def _message(self, key, body, id):
        self.history[key, body["sku"]].append(body)
        return Message(key, json.dumps(body).encode(), id)


def _to_embedded(rig, messages):
    exchange = build_exchange(get_settings())
    exchange.publish([Delivery(each.key, each.body, each.id) for each in messages], [])
    return range(1, len(messages) + 1)


def _to_rabbitmq(rig, messages):
    """Publish as an ERP would, with pika alone. Returns the numbers, from 1, of the confirmed messages."""
    confirmed, answered = set(), set()

    def send(channel):
        channel.add_on_close_callback(lambda *_: connection.is_open and connection.close())
        channel.confirm_delivery(hear)
        for each in messages:
            properties = pika.BasicProperties(delivery_mode=2, message_id=each.id)
            channel.basic_publish("bundlehub", each.key, each.body, properties)

    def hear(frame):
        last = frame.method.delivery_tag
        numbers = set(range(1 if frame.method.multiple else last, last + 1)) - answered
        answered.update(numbers)
        if isinstance(frame.method, pika.spec.Basic.Ack):
            confirmed.update(numbers)
        if len(answered) == len(messages):
            connection.close()

    connection = pika.SelectConnection(
        pika.URLParameters(random.choice(rig.broker_urls)),
        on_open_callback=lambda _: connection.channel(on_open_callback=send),
        on_open_error_callback=lambda *_: connection.ioloop.stop(),
        on_close_callback=lambda *_: connection.ioloop.stop(),
    )
    connection.ioloop.start()
    connection.ioloop.close()
    return confirmed
