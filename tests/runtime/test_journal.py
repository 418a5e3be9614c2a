"""What RabbitMQ does only when it crashes or a connection is cut, played from a list."""

import pytest
from dramatiq.errors import ConnectionFailed

from bundlehub.brokers.exchange import Delivery, Subscription
from bundlehub.models.database import transaction
from bundlehub.models.queues.arrivals import Arrival
from bundlehub.runtime.ordered.journal import Journal, LeaseLost

pytestmark = pytest.mark.usefixtures("database")


class ListSubscription(Subscription):
    def __init__(self, bodies, *, redelivered=True, prefetch=100):
        self.deliveries = [Delivery("key", body.encode(), redelivered=redelivered) for body in bodies]
        self.prefetch = prefetch

    def peek(self, limit):
        return self.deliveries[: min(limit, self.prefetch)]

    def ack(self, count):
        del self.deliveries[:count]

    def probe(self):
        if not self.alive:
            raise ConnectionFailed("cut")
        return max(len(self.deliveries) - self.prefetch, 0), 0

    def close(self):
        self.alive = False


def stamp(book, count):
    with transaction():
        return book.stamp(book.subscription.peek(count), "queue")


def consume(subscription):
    book, stamps = Journal("queue", subscription, singly=False), []
    book.claim()
    while subscription.deliveries:
        stamps += (batch := stamp(book, 2))
        book.ack(len(batch))
    return stamps


def test_old_batches_that_come_back_get_their_old_stamps():
    first = consume(ListSubscription("abacad", redelivered=False))
    *again, new = consume(ListSubscription("acada"))
    assert again == first[2:]
    assert new > first[-1]


def test_a_replay_longer_than_the_prefetch_is_known_by_its_ids():
    bodies = [body for n in range(10) for body in ("count", f'"id": {n}')]
    first = consume(ListSubscription(bodies, redelivered=False, prefetch=4))
    assert consume(ListSubscription(bodies[2:], prefetch=4)) == first[2:]


def test_the_record_outlasts_a_backlog_whose_acknowledgements_a_crash_would_undo(monkeypatch):
    monkeypatch.setattr("bundlehub.runtime.ordered.journal.UNWRITTEN_ACKS", 6)
    book = Journal("queue", ListSubscription("abcdefghijkl", redelivered=False, prefetch=2), singly=False)
    book.claim()
    remembered = []
    for step in range(8):
        if step < 6:
            book.ack(len(stamp(book, 2)))
        book.settle()
        remembered.append(len(Arrival.recent("queue")[0]))
    assert remembered == [2, 4, 6, 6, 6, 2, 0, 0]


def test_a_snapshot_sent_again_after_a_movement_is_new():
    first = consume(ListSubscription("abcdefm", redelivered=False, prefetch=4))
    assert min(consume(ListSubscription("abcdef", prefetch=4))) > first[-1]


def test_a_commit_whose_answer_was_lost_keeps_its_stamps():
    book = Journal("queue", ListSubscription("abc", redelivered=False), singly=False)
    book.claim()
    first = stamp(book, 2)
    book.claim()
    assert stamp(book, 3)[:2] == first


def test_a_consumer_that_was_cut_off_can_write_no_more():
    old = Journal("queue", ListSubscription("ab", redelivered=False), singly=False)
    old.claim()
    old.subscription.close()
    consume(ListSubscription("abc"))
    with pytest.raises(LeaseLost):
        stamp(old, 2)
    with pytest.raises(ConnectionFailed):
        old.claim()
