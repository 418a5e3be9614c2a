"""The stock backlog with a subscriber to every change, beside the same with none."""

import json
from contextlib import contextmanager
from decimal import Decimal

from .consumers import Bundlehub, checked_rate, movements
from .harness import medians, wait_for
from .report import versus

SUBSCRIBER = """
import json, pathlib, bundlehub

copy = {}

@bundlehub.on("stock.changed")
def keep_a_copy(event):
    data = event.data
    if data["sku"] == "the end":
        pathlib.Path("draft").write_text(json.dumps([[*key, str(each)] for key, each in copy.items()]))
        pathlib.Path("draft").rename("copy.json")
    copy[data["location"], data["sku"]] = data["after"]
"""


class Subscribed(Bundlehub):
    """Its clock runs until the last event is delivered, and its stock is what the subscriber has heard."""

    def __init__(self):
        super().__init__()
        (self.folder / "subscriber.py").write_text(SUBSCRIBER)
        self.configure(modules="subscriber")
        self.own_queues([f"{self.name}.events"])

    def stored(self):
        """One short while any event waits."""
        return super().stored() - bool(self.sql("SELECT id FROM bundlehub_event_batch LIMIT 1"))

    @contextmanager
    def consuming(self, setting):
        with super().consuming(setting) as processes:
            yield processes
            self.publish([(0, {"sku": "the end", "quantity": 1})])
            wait_for((self.folder / "copy.json").exists)

    def stock(self):
        rows = json.loads((self.folder / "copy.json").read_text())
        return {(location, sku): Decimal(quantity) for location, sku, quantity in rows}


def run(options):
    messages = movements(options.size(100_000, 10_000))
    rates = medians(
        {kind: checked_rate(kind, messages, (1,)) for kind in (Bundlehub, Subscribed)} for _ in options.runs
    )
    title = f"{len(messages):,} messages and their events, 1 process"
    yield versus(title, rates[Subscribed], "no subscriber", rates[Bundlehub], "a second", at_least=2 / 3)
