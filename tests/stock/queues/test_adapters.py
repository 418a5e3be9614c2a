"""An adapter is user code, which may hang or kill its worker."""

from bundlehub import get_prices
from tests.support.hub import wait_for

ADAPTER = """
    import os, signal, time
    from bundlehub.runtime import guards
    from bundlehub.runtime.ordered import thread_pool
    guards.MOST_CRASHES, thread_pool.HUNG_SECONDS = 2, 0.2

    def prices(data, origin):
        sku = data.decode()
        with open("calls.jsonl", "a") as calls:
            print(f'["{sku}", "{origin.id}"]', file=calls)
        if sku == "die":
            os.killpg(0, signal.SIGKILL)
        while sku == "hang" and not os.path.exists("mended"):
            time.sleep(0.02)
        yield {"sku": sku, "price": 1, "currency": "USD"}
"""


def configure(warehouse, *locations, **options):
    warehouse.hub.write("erp.py", ADAPTER)
    builders = {"inventory": {}, "pricing": {"adapter": "erp:prices", **options}}
    warehouse.configure(*locations, builders=builders)
    warehouse.hub.run("queues")
    return warehouse.key(kind="pricing")


def priced():
    return [price.sku for price in get_prices()]


def test_a_message_whose_adapter_kills_the_worker_is_set_aside_and_the_rest_of_its_batch_is_stored(
    hub, warehouse
):
    warehouse.send(configure(warehouse, "wh_1"), b"A", b"die", b"B")
    for _ in range(2):
        hub.worker(wait=False).popen.wait(60)
    hub.worker()

    wait_for(lambda: priced() == ["A", "B"])
    (failure,) = warehouse.failures(1)
    assert (bytes(failure.body), failure.reason) == (b"die", "its worker died 2 times while working on it")
    assert len(set(map(tuple, warehouse.lines("calls.jsonl", 4)))) == 3  # Each kept its id.


def test_adapters_that_hang_hold_up_no_other_queue(hub, warehouse):
    locations = [f"wh_{number}" for number in range(10)]  # More than a builder has threads.
    configure(warehouse, *locations, "well", time_limit=600)
    hub.worker()
    warehouse.send_all([(warehouse.key(location, "pricing"), b"hang") for location in locations])
    warehouse.lines("calls.jsonl", 10)

    warehouse.send(warehouse.key(), {"sku": "A", "quantity": 1})
    assert warehouse.drain() == {"A": 1}
    warehouse.send(warehouse.key("well", "pricing"), b"A")
    wait_for(lambda: priced() == ["A"])
    hub.write("mended", "")
    wait_for(lambda: priced() == ["A"] + ["hang"] * 10)


def test_a_message_whose_adapter_runs_past_its_time_limit_is_set_aside(hub, warehouse):
    warehouse.send(configure(warehouse, "wh_1", time_limit=0.2), b"A", b"hang", b"B")
    hub.worker()

    assert "builders.pricing.time_limit" in warehouse.failures(1)[0].reason
    wait_for(lambda: priced() == ["A", "B"])
