import pytest

from tests.support.hub import wait_for


@pytest.mark.parametrize("starter", ["worker", "command"])
def test_a_message_sent_before_the_first_location_exists_is_kept_for_it(hub, warehouse, starter):
    warehouse.configure()
    hub.worker() if starter == "worker" else hub.run("queues")
    warehouse.send(warehouse.key(), {"sku": "A", "quantity": 5})
    warehouse.configure("wh_1")
    if starter == "command":
        hub.worker()
    warehouse.wait_for_consumers(warehouse.key())
    assert warehouse.drain() == {"A": 5}


def test_a_worker_that_consumes_no_location_declares_them_and_names_a_queue_that_is_unknown(hub, warehouse):
    warehouse.configure("wh_1")
    worker = hub.worker("--queues", f"{hub.namespace}.pipeline", warehouse.key("typo"))
    warehouse.send(warehouse.key(), {"sku": "A", "quantity": 5})
    wait_for(lambda: warehouse.state(warehouse.key()).depth == 1)
    assert worker.log.count("there is no queue") == worker.log.count(f"no queue {warehouse.key('typo')}") == 1


def test_an_edit_that_needs_a_restart_says_so_and_its_locations_still_start(hub, warehouse):
    warehouse.configure("wh_1")
    worker = hub.worker()
    warehouse.configure("wh_1", "wh_2", timezone="Europe/Paris")
    warehouse.wait_for_consumers(warehouse.key("wh_2"))
    assert "the change to timezone needs a restart" in worker.log


def test_the_queue_of_a_removed_builder_is_reported_until_it_is_dropped(hub, warehouse):
    name = f"audit.{warehouse.city}"
    audit = {"per": "once", "handler": "handlers:record", "queue": name, "bindings": ["inventory.#"]}
    warehouse.configure("wh_1", builders={"inventory": {}, "audit": audit})
    hub.run("queues")
    assert "is in use" in hub.run("queues", "--drop-queue", name, status=1).stderr
    assert "never made" in hub.run("queues", "--drop-queue", f"{hub.namespace}.pipeline", status=1).stderr

    warehouse.configure("wh_1", builders={"inventory": {}})
    warehouse.send(warehouse.key(), {"sku": "A", "quantity": 5})
    assert f"{name} has left the settings and still collects (1 waiting)" in hub.run("queues").stderr
    assert any(name in problem for problem in hub.json("status", status=1)["problems"])

    assert hub.run("queues", "--drop-queue", name).stderr == f"Deleted {name} and its messages.\n"
    warehouse.send(warehouse.key(), {"sku": "A", "quantity": 6})
    assert (warehouse.state(name).depth, warehouse.state(warehouse.key()).depth) == (0, 2)
