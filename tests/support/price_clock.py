"""Moves the time by which prices begin and end, and collects what subscribers would be told."""

from datetime import datetime

from bundlehub.clock import DAY, to_stamp
from bundlehub.models.stock import dated_prices, prices, reads
from bundlehub.stock.queues import storing


class PriceClock:
    def __init__(self, monkeypatch, start):
        self.now, self.told = to_stamp(datetime.fromisoformat(start)), []
        for module in (dated_prices, prices, reads):
            monkeypatch.setattr(module, "stamp_now", lambda: self.now)
        monkeypatch.setattr(storing, "watcher", self.watcher)

    def watcher(self, kind):
        return self.told.extend

    def go_to(self, moment, *, worker_runs=True):
        self.now = to_stamp(datetime.fromisoformat(moment))
        if worker_runs:
            dated_prices.announce_changes(self.watcher)
            dated_prices.forget_ended(self.now - 30 * DAY, self.watcher)

    def prices_told(self):
        return [(change.before, change.after) for change in self.told]
