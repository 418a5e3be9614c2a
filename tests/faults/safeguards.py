"""Ways to take a safeguard out of a worker, to show that the suite notices."""

from unittest.mock import patch

from bundlehub.models.queues.events import EventBatch


def _replace(target, substitute):
    patch(f"bundlehub.{target}", substitute).start()  # Fails if the target is no longer there.


def sweep():
    _replace("models.bundles.runs.Run.overdue_queues", lambda before: [])


def receipts():
    _replace("models.queues.arrivals.Receipt.firsts", dict)


def failures():
    _replace("models.queues.failures.Failure.record", lambda **_: None)


def outbox():
    """Events are deleted as they are read, and not once they are delivered."""
    oldest = EventBatch.oldest

    def take(subscriber):
        if batch := oldest(subscriber):
            batch.advance(batch.size)
        return batch

    _replace("models.queues.events.EventBatch.oldest", take)


def outages():
    for engine in ("Sqlite", "Postgres"):
        _replace(f"models.engines.{engine}.is_outage", lambda self, error: False)


REMOVALS = {each.__name__: each for each in (sweep, receipts, failures, outbox, outages)}
