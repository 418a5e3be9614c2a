import tempfile
from pathlib import Path

import pytest

from bundlehub import find_bundles, get_totals
from bundlehub.models.database import engine
from bundlehub.settings import get_settings
from tests.faults.deployments import PgBouncer
from tests.faults.servers import find
from tests.support import servers
from tests.support.warehouse import Warehouse


@pytest.fixture
def pooled(database, configure):
    if not find("pgbouncer"):
        servers.skip_or_fail("cannot find pgbouncer")
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o711)
        pooler = PgBouncer(Path(name, "pgbouncer"), get_settings().database_url)
        try:
            pooler.start()
            configure(database_url=pooler.url())
            yield
        finally:
            pooler.close()


@servers.only_on_servers
def test_both_halves_work_through_pgbouncer_in_transaction_mode(pooled, hub, world):
    warehouse, names = Warehouse(hub), [f"acme/Bundle{number}" for number in range(3)]
    warehouse.configure("wh_1")
    for name in names:
        world.bundle(name)
    worker = hub.worker()

    assert [row["status"] for row in hub.json("add", *names)] == ["active"] * 3
    for number in range(10):
        warehouse.send(warehouse.key(), {"sku": "A", "change": 1, "id": str(number)})
        assert warehouse.drain() == {"A": number + 1}
    assert [get_totals("A").first().quantity for _ in range(10)] == [10] * 10
    assert sorted(each.name for each in find_bundles()) == names
    assert "prepared statement" not in worker.log


@servers.only_on_servers
def test_a_direct_connection_still_prepares_what_it_repeats(database):
    for number in range(10):
        engine().execute_sql("SELECT %s", (number,))
    assert engine().execute_sql("SELECT count(*) FROM pg_prepared_statements").fetchone()[0]
