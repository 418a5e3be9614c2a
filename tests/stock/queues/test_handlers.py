from bundlehub.models.queues.arrivals import Arrival
from tests.support.hub import wait_for


def configure(warehouse, *locations, **options):
    orders = {"per": "location", "handler": "handlers:record", **options}
    warehouse.configure(*locations, builders={"inventory": {}, "orders": orders})
    warehouse.hub.run("queues")
    return warehouse.key("wh_1", "orders")


def test_a_handler_gets_bodies_in_order_each_with_its_own_id(hub, warehouse):
    key = configure(warehouse, "wh_1")
    hub.worker(processes=2)
    warehouse.send(key, *({"n": n // 2, "total": 0.1} for n in range(60)))
    lines = warehouse.lines("orders.jsonl", 60)
    assert [line["body"] for line in lines] == [{"n": n // 2, "total": "Decimal('0.1')"} for n in range(60)]
    assert len({line["id"] for line in lines}) == 60
    assert (lines[0]["key"], lines[0]["location"]) == (key, "wh_1")


def test_a_failing_handler_is_retried_in_place_then_set_aside_and_replayed_under_one_id(hub, warehouse):
    key = configure(warehouse, "wh_1", max_retries=2)
    warehouse.send(key, {"do": "fail"}, {"do": "refuse"}, b"broken", {"do": "nothing"})
    hub.worker()
    lines = warehouse.lines("orders.jsonl", 5)
    assert [line["body"]["do"] for line in lines] == ["fail", "fail", "fail", "refuse", "nothing"]
    reasons = [failure.reason for failure in warehouse.failures(3)]
    assert reasons[:2] == ["RuntimeError: the ERP said no (tried 3 times)", "no such order"]
    assert reasons[2].startswith("the body is not valid JSON")
    assert ["the ERP said no" in (each["traceback"] or "") for each in hub.json("failures")] == [
        True,
        False,
        False,
    ]

    hub.write("mended", "")
    hub.python("""
        from bundlehub.operations.retrying import retry_failures
        from bundlehub.models.queues.failures import Failure
        retry_failures([next(Failure.oldest_first())])
    """)
    assert warehouse.lines("orders.jsonl", 6)[5] == lines[0] == lines[2]


def test_a_hanging_handler_holds_up_no_other_queue_and_meets_its_time_limit(hub, warehouse):
    key = configure(warehouse, "wh_1", "wh_2", time_limit=4)
    hub.worker()
    warehouse.send(key, {"do": "hang"}, {"n": 3})
    warehouse.lines("orders.jsonl", 1)
    warehouse.send(warehouse.key("wh_2", "orders"), {"n": 2})
    assert [line["body"].get("n") for line in warehouse.lines("orders.jsonl", 3)] == [None, 2, 3]
    assert "builders.orders.time_limit" in warehouse.failures(1)[0].reason


def test_a_message_that_kills_its_worker_keeps_its_id_and_is_set_aside(hub, warehouse):
    key = configure(warehouse, "wh_1")
    warehouse.send(key, {"do": "die"}, {"do": "nothing"})
    for _ in range(5):
        hub.worker(wait=False).popen.wait(60)
    hub.worker()
    lines = warehouse.lines("orders.jsonl", 6)
    assert [line["body"]["do"] for line in lines] == ["die"] * 5 + ["nothing"]
    assert len({line["id"] for line in lines}) == 2
    assert "died 5 times" in warehouse.failures(1)[0].reason


def test_a_handler_that_does_not_import_stops_the_worker_at_boot(hub, warehouse):
    warehouse.configure("wh_1", builders={"orders": {"per": "location", "handler": "handlers:recrod"}})
    worker = hub.worker(wait=False)
    wait_for(lambda: worker.popen.poll())
    assert "builders.orders.handler: cannot import handlers:recrod" in worker.log
    assert "builders.orders.handler" in hub.run("queues", status=2).stderr


def test_arrivals_are_forgotten_while_the_queue_is_never_empty(hub, warehouse):
    chain = (
        "def again(body, origin):\n    publish(origin.routing_key, {'n': body['n'] + 1})\n    time.sleep(0.1)"
    )
    hub.write("chain.py", f"import time\nfrom bundlehub import publish\n{chain}")
    key = configure(warehouse, "wh_1", handler="chain:again")
    hub.worker()
    warehouse.send(key, {"n": 0})
    arrivals = Arrival.select(Arrival.stamp).where(Arrival.queue == key).order_by(Arrival.stamp)
    first = wait_for(arrivals.scalar)
    wait_for(lambda: (arrivals.scalar() or 0) > first)


def test_a_handler_takes_the_place_of_storing_on_a_built_in_builder(hub, warehouse):
    own = {"handler": "handlers:record"}
    builders = {"inventory": own, "pricing": own, "catalog": own}
    warehouse.configure("wh_1", channels=[warehouse.channel], builders=builders)
    hub.worker()
    hub.run("publish", warehouse.key(), '{"item": "only their service knows this form"}')
    warehouse.send(warehouse.key(kind="pricing"), {"sku": "A", "price": 1, "currency": "USD"})
    warehouse.send(f"catalog.{warehouse.channel}", {"sku": "A", "name": "Mug"})

    assert [len(warehouse.lines(f"{kind}.jsonl", 1)) for kind in builders] == [1, 1, 1]
    assert [hub.json(command) for command in ("stock", "prices", "products", "failures")] == [[]] * 4
