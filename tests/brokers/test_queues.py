"""Both brokers, through Dramatiq's own interface."""

import dramatiq
import pytest

from bundlehub.brokers import build_broker
from bundlehub.settings import get_settings
from tests.support import servers
from tests.support.hub import wait_for
from tests.support.servers import only_on_servers


@pytest.fixture
def broker(hub):
    broker = build_broker(get_settings())
    broker.queue = f"{hub.namespace}.pipeline"
    broker.declare_queue(broker.queue)
    broker.put = lambda n, **more: broker.enqueue(dramatiq.Message(broker.queue, "a", (n,), {}, {}), **more)
    yield broker
    broker.close()


def take(consumer):
    return wait_for(lambda: next(consumer))


def test_messages_come_in_order_and_no_more_than_the_prefetch(broker):
    for number in range(3):
        broker.put(number)
    consumer = broker.consume(broker.queue, prefetch=2, timeout=100)

    first, second = take(consumer), take(consumer)
    assert (first.args, second.args, next(consumer)) == ((0,), (1,), None)
    consumer.ack(first)
    assert take(consumer).args == (2,)
    consumer.close()


def test_what_a_killed_process_held_is_delivered_again(hub, broker):
    for number in range(20):
        broker.put(number)
    code = f"""if True:
        from bundlehub.actors import broker
        consumer = broker.consume({broker.queue!r}, prefetch=20, timeout=100)
        held = [next(filter(None, consumer)) for _ in range(20)]
        print("holding", flush=True)
        __import__("time").sleep(600)
    """
    holder = hub.start("-c", code)
    wait_for(lambda: "holding" in holder.log)
    consumer = broker.consume(broker.queue, prefetch=20, timeout=100)
    assert next(consumer) is None

    holder.kill()

    again = [take(consumer) for _ in range(20)]
    assert [(message.args[0], message.redelivered) for message in again] == [(n, True) for n in range(20)]
    consumer.close()


def test_a_late_acknowledgement_hits_no_other_message(broker):
    broker.put("old")
    old = broker.consume(broker.queue, timeout=100)
    late = take(old)
    old.ack(late)
    old.close()
    broker.put("new")
    new = broker.consume(broker.queue, timeout=100)
    take(new)

    new.ack(late)
    new.close()

    last = broker.consume(broker.queue, timeout=100)
    assert take(last).args == ("new",)
    last.close()


def test_a_delayed_message_is_held_back_and_counted(broker):
    broker.put(1, delay=600_000)
    consumer = broker.consume(broker.queue, timeout=200)

    assert next(consumer) is None
    assert [(state.depth, state.consumers) for state in broker.queue_states([broker.queue])] == [(1, 1)]
    consumer.close()


@only_on_servers
def test_a_publish_to_a_deleted_queue_makes_it_again(broker):
    broker.put("before")
    servers.delete_queues([broker.queue])

    broker.put("after")

    consumer = broker.consume(broker.queue, timeout=100)
    assert take(consumer).args == ("after",)
    consumer.close()


def test_status_is_unwell_while_messages_wait_for_a_consumer_that_shows_no_life(hub, broker):
    def stalled():
        return any("no worker has written" in each for each in hub.json("status", status=None)["problems"])

    broker.put(1, delay=600_000)
    frozen = broker.consume(broker.queue, timeout=100)
    assert next(frozen) is None and stalled()

    hub.worker("--queues", f"{hub.namespace}.backlog")

    wait_for(lambda: not stalled())
    frozen.close()
