"""Losses that need an exact moment, which the suite's random ones seldom hit."""

import os
import signal
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from bundlehub.brokers import build_broker
from bundlehub.models.bundles.runs import Run
from bundlehub.settings import get_settings
from tests.faults.proxy import Proxy
from tests.support.amqp_proxy import AmqpProxy
from tests.support.hub import wait_for
from tests.support.servers import only_on_servers
from tests.support.shelves import stock_up
from tests.support.warehouse import Warehouse

NAME = "acme/FooBundle"
HOLD = """
    import pathlib, time
    from bundlehub import stage

    @stage(after="clone")
    def hold(bundle):
        while not pathlib.Path("go").exists():
            time.sleep(0.05)
"""
# The first call is slow. A blocking one stands for a request that cannot be taken back once it is sent.
MIRROR = """
    import os, subprocess, time, bundlehub
    from pathlib import Path
    from bundlehub.runtime.events import dispatcher
    dispatcher.LEASE_SECONDS, dispatcher.RENEW_SECONDS = 2, 0.3

    @bundlehub.on("stock.changed")
    def mirror(event):
        if not Path("called").exists():
            Path("called").touch()
            try:
                if os.environ["FIRST_CALL"] == "blocking":
                    os.system("until [ -e go ]; do sleep 0.1; done; printf 5 > mirror; touch ended")
                while not Path("go").exists():
                    time.sleep(0.05)
            finally:
                Path("ended").touch()
        Path("mirror").write_text(str(event.data["after"]))
"""
FORKING = """
    import multiprocessing, os, pathlib, time

    def handle(body, origin):
        child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(300,))
        child.start()
        pathlib.Path("worker").write_text(str(os.getpid()))
"""
SLOW_AT_FIRST = """
    import json, os, time

    def handle(body, origin):
        with open("orders.jsonl", "a") as calls:
            print(json.dumps([os.environ["WORKER"], body["n"]]), file=calls)
        while os.environ["WORKER"] == "slow" and not os.path.exists("go"):
            time.sleep(0.05)
"""


def test_a_bulk_update_is_not_dropped_for_a_run_that_has_fetched_already(hub, world):
    repo = world.bundle()
    hub.write("mine.py", HOLD)
    hub.worker("mine")
    hub.run("add", NAME, "--no-wait")
    wait_for(lambda: Run.get().stage == "hold")
    head = repo.commit({"README.md": "Newer"})

    hub.run("update", "--all", "--force", "--no-wait")
    hub.write("go", "")

    shown = wait_for(lambda: hub.json("list") and hub.json("show", NAME))
    assert shown["head"] == head


def test_a_message_stays_queued_if_its_failure_cannot_be_stored(hub):
    hub.write(
        "mine.py", "from bundlehub.models.queues.failures import Failure\nFailure.record = lambda **_: 1 / 0"
    )
    worker = hub.worker("mine")
    hub.python("from bundlehub.actors import update_bundle; update_bundle.send('not a reference')")
    wait_for(lambda: "ZeroDivisionError" in worker.log)

    worker.stop()

    broker = build_broker(get_settings())
    wait_for(lambda: broker.queue_states([f"{hub.namespace}.requests"])[0].depth == 1)


@only_on_servers
@pytest.mark.parametrize("first_call", ["blocking", pytest.param("waiting", marks=pytest.mark.long)])
def test_a_slow_call_in_a_worker_that_is_cut_off_does_not_undo_later_events(hub, first_call):
    hub.queues |= {f"{hub.namespace}.events{end}" for end in ("", ".DQ", ".XQ")}
    hub.write("mine.py", MIRROR)
    url, mirror = urlsplit(get_settings().database_url), hub.folder / "mirror"
    proxy = Proxy(url.port)
    through_proxy = url.geturl().replace(f":{url.port}/", f":{proxy.port}/")
    hub.worker("mine", env={"BUNDLEHUB_DATABASE_URL": through_proxy, "FIRST_CALL": first_call})
    for quantity in (5, 0):
        stock_up("paris.wh_1", A=quantity)
    wait_for((hub.folder / "called").exists)

    proxy.is_down = True
    proxy.cut()
    hub.worker("mine")
    wait_for(lambda: mirror.exists() and mirror.read_text() == "0")
    if first_call == "blocking":
        hub.write("go", "")
    wait_for((hub.folder / "ended").exists)

    if first_call == "blocking":
        assert mirror.read_text() == "5"
        proxy.is_down = False
    wait_for(lambda: mirror.read_text() == "0")
    proxy.close()


def test_a_handlers_child_process_does_not_hold_the_queues_of_its_killed_worker(hub):
    warehouse, pid = Warehouse(hub), hub.folder / "worker"
    hub.write("mine.py", FORKING)
    orders = {"per": "location", "handler": "mine:handle"}
    warehouse.configure("wh_1", builders={"inventory": None, "orders": orders})
    work = "import time; from bundlehub.actors import app\nwith app.local_worker(): time.sleep(300)"
    hub.run("queues")
    hub.start("-c", work)
    warehouse.drain()
    warehouse.send(warehouse.key(kind="orders"), {})

    os.kill(int(wait_for(lambda: pid.exists() and pid.read_text())), signal.SIGKILL)

    queues = [warehouse.key(), f"{hub.namespace}.requests"]
    wait_for(lambda: not any(warehouse.state(queue).consumers for queue in queues), 20)


@pytest.mark.long
@only_on_servers
def test_a_worker_whose_consumer_is_cancelled_leaves_its_messages_to_the_other(hub):
    warehouse = Warehouse(hub)
    hub.write("mine.py", SLOW_AT_FIRST)
    warehouse.configure("wh_1", builders={"orders": {"per": "location", "handler": "mine:handle"}})
    queue = warehouse.key(kind="orders")
    with closing(AmqpProxy()) as proxy:
        slow = hub.worker(env={"WORKER": "slow", "BUNDLEHUB_BROKER_URL": proxy.url})
        warehouse.send(queue, {"n": 1}, {"n": 2}, {"n": 3})
        warehouse.lines("orders.jsonl", 1)
        hub.worker(env={"WORKER": "other"})
        warehouse.wait_for_consumers(queue, 2)

        proxy.time_out(queue)
        warehouse.lines("orders.jsonl", 4)
        hub.write("go", "")
        wait_for(lambda: "cancelled its consumer" in slow.log)
        warehouse.wait_for_consumers(queue, 2)
        slow.stop()

    assert warehouse.lines("orders.jsonl", 4) == [["slow", 1], ["other", 1], ["other", 2], ["other", 3]]
