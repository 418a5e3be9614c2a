"""Outages with every setting at its default: of a few seconds, and with `-m long` of a whole minute."""

import tempfile
import time
from pathlib import Path

import pytest

from bundlehub.models.bundles.bundle import Bundle
from bundlehub.models.database import close_database
from tests.faults.servers import Postgres, missing_programs
from tests.support.hub import wait_for
from tests.support.servers import only_on_servers, skip_or_fail
from tests.support.warehouse import Warehouse

pytestmark = pytest.mark.parametrize("outage", [4, pytest.param(60, marks=pytest.mark.long)])


@pytest.fixture
def postgres(hub, configure):
    if missing := missing_programs():
        skip_or_fail(f"cannot find {', '.join(missing)}")
    with tempfile.TemporaryDirectory(prefix="bundlehub-faults-") as folder:
        Path(folder).chmod(0o711)
        server = Postgres(Path(folder, "postgres"))
        try:
            server.start()
            configure(database_url=server.url())
            yield server
        finally:
            server.close()


def scored_stars():
    return [bundle.stars for bundle in Bundle.select() if bundle.score is not None]


@only_on_servers
def test_bundles_are_picked_up_within_two_minutes_of_a_github_outage(hub, world, outage):
    names = [f"acme/Number{number}Bundle" for number in range(5)]
    for name in names:
        world.bundle(name, facts={"stars": 7})
    hub.worker()
    world.git.fault, world.github.down = "down", True
    hub.run("add", *names, "--no-wait")
    wait_for(lambda: hub.json("show", names[0])["next_attempt"])
    time.sleep(outage)
    assert hub.json("show", names[0])["next_attempt"] and not scored_stars()

    world.git.fault, world.github.down = None, False

    wait_for(lambda: scored_stars() == [7] * 5, seconds=120)
    assert hub.json("failures") == []


@only_on_servers
def test_a_database_outage_sets_nothing_aside(hub, world, postgres, outage):
    for name in ("acme/UnderWayBundle", "acme/LaterBundle"):
        world.bundle(name, facts={"stars": 7})
    warehouse = Warehouse(hub)
    warehouse.configure("wh_1")
    worker = hub.worker()
    world.git.fault, world.git.slow_seconds = "slow", 2
    hub.run("add", "acme/UnderWayBundle", "--no-wait")
    wait_for(lambda: world.git.requests)

    close_database()
    postgres.stop(postgres.IMMEDIATE)
    world.git.fault = None
    hub.python("from bundlehub.actors import update_bundle; update_bundle.send('acme/LaterBundle')")
    warehouse.send(warehouse.key(), {"sku": "A", "quantity": 10}, {"sku": "A", "change": -3, "id": "pick"})
    wait_for(lambda: "the database is unavailable" in worker.log)
    time.sleep(outage)
    postgres.start()

    wait_for(lambda: scored_stars() == [7, 7], seconds=120)
    assert warehouse.drain() == {"A": 7}
    assert hub.json("failures") == []
    assert "the database is unavailable" in worker.log and worker.popen.poll() is None
