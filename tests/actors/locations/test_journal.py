"""What RabbitMQ does only when it crashes or a connection is cut, played from a list."""

import importlib
import sys

import dramatiq
import pytest
from dramatiq.errors import ConnectionFailed

import bundlehub
from bundlehub.brokers.exchange import Feed, Letter
from bundlehub.models.database import transaction

pytestmark = pytest.mark.usefixtures("database")


@pytest.fixture
def journal():
    """Importing the actors binds them to this test's settings, so no later test may inherit them."""
    before, broker = set(sys.modules), dramatiq.broker.global_broker
    yield importlib.import_module("bundlehub.actors.locations.journal")
    for name in set(sys.modules) - before:
        if name.startswith("bundlehub.actors"):
            del sys.modules[name]
    if "bundlehub.actors" not in before:
        del bundlehub.actors
    dramatiq.set_broker(broker)


class ListFeed(Feed):
    def __init__(self, bodies, *, redelivered=True, prefetch=100):
        self.letters = [Letter("key", body.encode(), redelivered=redelivered) for body in bodies]
        self.prefetch = prefetch

    def peek(self, limit):
        return self.letters[: min(limit, self.prefetch)]

    def ack(self, count):
        del self.letters[:count]

    def probe(self):
        if not self.alive:
            raise ConnectionFailed("cut")
        return max(len(self.letters) - self.prefetch, 0), 0

    def close(self):
        self.alive = False


def stamp(book, count):
    with transaction():
        return book.stamp(book.feed.peek(count), 0)


def consume(journal, feed):
    book, stamps = journal.Journal("queue", feed, singly=False), []
    book.claim()
    while feed.letters:
        stamps += (batch := stamp(book, 2))
        book.ack(len(batch))
    return stamps


def test_old_batches_that_come_back_get_their_old_stamps(journal):
    first = consume(journal, ListFeed("abacad", redelivered=False))
    *again, new = consume(journal, ListFeed("acada"))
    assert again == first[2:]
    assert new > first[-1]


def test_a_replay_longer_than_the_prefetch_is_known_by_its_ids(journal):
    bodies = [body for n in range(10) for body in ("count", f'"id": {n}')]
    first = consume(journal, ListFeed(bodies, redelivered=False, prefetch=4))
    assert consume(journal, ListFeed(bodies[2:], prefetch=4)) == first[2:]


def test_a_snapshot_sent_again_after_a_movement_is_new(journal):
    first = consume(journal, ListFeed("abcdefm", redelivered=False, prefetch=4))
    assert min(consume(journal, ListFeed("abcdef", prefetch=4))) > first[-1]


def test_a_commit_whose_answer_was_lost_keeps_its_stamps(journal):
    book = journal.Journal("queue", ListFeed("abc", redelivered=False), singly=False)
    book.claim()
    first = stamp(book, 2)
    book.claim()
    assert stamp(book, 3)[:2] == first


def test_a_consumer_that_was_cut_off_can_write_no_more(journal):
    old = journal.Journal("queue", ListFeed("ab", redelivered=False), singly=False)
    old.claim()
    old.feed.close()
    consume(journal, ListFeed("abc"))
    with pytest.raises(journal.Overtaken):
        stamp(old, 2)
    with pytest.raises(ConnectionFailed):
        old.claim()
