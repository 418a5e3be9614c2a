import sqlite3
from contextlib import closing

import dramatiq
import pytest

from bundlehub.brokers import build_exchange
from bundlehub.clock import now
from bundlehub.models.database import transaction
from bundlehub.models.queues.failures import Failure
from bundlehub.settings import get_settings
from tests.support.hub import wait_for
from tests.support.servers import embedded_only
from tests.support.warehouse import Warehouse


def test_many_failures_return_to_their_queues_in_order_and_those_that_cannot_stay(hub):
    warehouse = Warehouse(hub)
    warehouse.configure("wh_1", "wh_2")
    queues = [warehouse.key("wh_1"), warehouse.key("wh_2")]
    rows = [("location", queues[n % 2], b"%d" % n, {"routing_key": "key"}) for n in range(1200)]
    rows.insert(500, ("message", "theirs", b"no envelope", {}))
    rows.insert(700, ("event", "theirs", b"{}", {"subscriber": "removed"}))
    fields = [Failure.key, Failure.kind, Failure.queue, Failure.body, Failure.details]
    with transaction():
        numbered = [(str(n), *row, "it failed", now()) for n, row in enumerate(rows)]
        Failure.insert_many(numbered, [*fields, Failure.reason, Failure.failed_at]).execute()

    assert len(hub.json("failures", "retry", status=1)["retried"]) == 1200

    assert [failure.kind for failure in Failure.oldest_first()] == ["message", "event"]
    exchange = build_exchange(get_settings())
    subscription = exchange.open(queues[1], 1000, lambda: None)
    wait_for(lambda: len(subscription.peek(1000)) >= 600)
    assert [int(each.body) for each in subscription.peek(1000)] == list(range(1, 1200, 2))
    assert warehouse.state(queues[0]).depth == 600
    exchange.close()


@embedded_only
@pytest.mark.parametrize("kind", ["location", "message"])
def test_a_retry_that_breaks_off_keeps_only_the_failures_that_it_has_not_queued(hub, kind):
    Warehouse(hub).configure("wh_1")
    hub.run("queues")
    for queue in ("open", "full"):
        body = dramatiq.Message(queue, "theirs", (), {}, {}).encode()
        details = {"routing_key": "key"}
        Failure.record(key=queue, kind=kind, queue=queue, reason="it failed", body=body, details=details)
    with closing(sqlite3.connect(get_settings().home / "broker.sqlite3")) as broker:
        broker.execute(  # SQLite takes this for a fault of operation, as it does a full disk.
            "CREATE TRIGGER full BEFORE INSERT ON message WHEN new.queue = 'full'"
            " BEGIN SELECT json('no room'); END"
        )
        assert "malformed JSON" in hub.run("failures", "retry", status=1).stderr
        assert broker.execute("SELECT queue FROM message").fetchall() == [("open",)]
    assert [failure.queue for failure in Failure.oldest_first()] == ["full"]


def test_work_that_fails_again_while_it_is_retried_stays(database):
    def fail(key):
        Failure.record(key=key, kind="message", queue="theirs", reason="it failed", body=b"")

    fail("once")
    fail("twice")
    read = list(Failure.oldest_first())
    fail("twice")
    Failure.drop_as_read(read)
    assert [failure.key for failure in Failure.oldest_first()] == ["twice"]
