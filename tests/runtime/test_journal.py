"""What RabbitMQ does only when it crashes or a connection is cut, played from a list."""

import pytest
from dramatiq.errors import ConnectionFailed

from bundlehub.brokers.exchange import Delivery, Receiver
from bundlehub.models.database import transaction
from bundlehub.models.queues.arrivals import Arrival
from bundlehub.runtime.ordered.journal import ClaimLost, Journal

pytestmark = pytest.mark.usefixtures("database")


class ListReceiver(Receiver):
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
        return book.stamp(book.receiver.peek(count), "queue")


def consume(receiver):
    book, stamps = Journal("queue", receiver, singly=False), []
    book.claim()
    while receiver.deliveries:
        stamps += (batch := stamp(book, 2))
        book.ack(len(batch))
    return stamps


def test_old_batches_that_come_back_get_their_old_stamps():
    first = consume(ListReceiver("abacad", redelivered=False))
    *again, new = consume(ListReceiver("acada"))
    assert again == first[2:]
    assert new > first[-1]


def test_a_replay_longer_than_the_prefetch_is_known_by_its_ids():
    bodies = [body for n in range(10) for body in ("count", f'"id": {n}')]
    first = consume(ListReceiver(bodies, redelivered=False, prefetch=4))
    assert consume(ListReceiver(bodies[2:], prefetch=4)) == first[2:]


def test_the_record_outlasts_a_backlog_whose_acknowledgements_a_crash_would_undo(monkeypatch):
    monkeypatch.setattr("bundlehub.runtime.ordered.journal.UNWRITTEN_ACKS", 6)
    book = Journal("queue", ListReceiver("abcdefghijkl", redelivered=False, prefetch=2), singly=False)
    book.claim()
    remembered = []
    for step in range(8):
        if step < 6:
            book.ack(len(stamp(book, 2)))
        book.settle()
        remembered.append(len(Arrival.recent("queue")[0]))
    assert remembered == [2, 4, 6, 6, 6, 2, 0, 0]


def test_a_snapshot_sent_again_after_a_movement_is_new():
    first = consume(ListReceiver("abcdefm", redelivered=False, prefetch=4))
    assert min(consume(ListReceiver("abcdef", prefetch=4))) > first[-1]


def test_a_commit_whose_answer_was_lost_keeps_its_stamps():
    book = Journal("queue", ListReceiver("abc", redelivered=False), singly=False)
    book.claim()
    first = stamp(book, 2)
    book.claim()
    assert stamp(book, 3)[:2] == first


def test_a_consumer_that_was_cut_off_can_write_no_more():
    old = Journal("queue", ListReceiver("ab", redelivered=False), singly=False)
    old.claim()
    old.receiver.close()
    consume(ListReceiver("abc"))
    with pytest.raises(ClaimLost):
        stamp(old, 2)
    with pytest.raises(ConnectionFailed):
        old.claim()


def test_messages_that_were_stamped_for_an_adapter_count_as_applied_only_once_they_are():
    book = Journal("queue", ListReceiver("abc", redelivered=False), singly=False)
    book.claim()
    with transaction():
        stamps = book.stamp(book.receiver.peek(3), "queue", applying=False)

    for applied in range(4):  # Each consumer applies one more, and dies before it acknowledges any.
        book = Journal("queue", ListReceiver("abc"), singly=False)
        book.claim()
        assert book.was_interrupted
        assert [each for each in stamps if each <= book.committed] == stamps[:applied]
        assert stamp(book, applied + 1) == stamps[: applied + 1]
