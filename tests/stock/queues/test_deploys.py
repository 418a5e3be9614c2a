"""What operators do: rolling deploys, a second installation, and deleting things."""

import shutil
import socket
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from bundlehub.brokers import QueueState
from bundlehub.models.database import close_database
from bundlehub.models.installation import Alert
from bundlehub.operations.health import report
from bundlehub.settings import get_settings
from tests.faults.servers import Postgres, find
from tests.support import servers
from tests.support.hub import wait_for
from tests.support.servers import embedded_only, only_on_servers

COUNT = {"sku": "A", "quantity": 5}
HASTY = "from bundlehub.stock.queues import supervisor; supervisor.REPAIR_SECONDS = 1"


def problems(part):
    return [problem for problem in report()["problems"] if part in problem]


def on_broker(action):
    with servers.connect_to_rabbitmq() as connection:
        return action(connection.channel())


@pytest.fixture
def other_database():
    servers.require_servers()
    with servers.new_database() as url:
        yield {"BUNDLEHUB_DATABASE_URL": url}


def test_an_old_file_removes_no_binding_until_it_is_pruned(hub, warehouse):
    queue, everywhere = warehouse.key(), warehouse.key("all")
    warehouse.configure("wh_1", builders={"inventory": {}})
    old = {"BUNDLEHUB_CONFIG": str(hub.write("old.yml", (hub.folder / "bundlehub.yml").read_text()))}
    warehouse.configure("wh_1", builders={"inventory": {"bindings": ["inventory.{city}.all"]}})
    hub.run("queues")

    assert "until you give --prune" in hub.run("queues", env=old).stderr
    hub.worker(env=old)
    warehouse.send(everywhere, COUNT)
    assert warehouse.drain() == {"A": 5}
    status = hub.json("status", env=old, status=1)
    assert status["left_over"] == [{"queue": queue, "binding": everywhere}]
    assert any(everywhere in problem and "--prune" in problem for problem in status["problems"])
    assert report()["left_over"] == []

    hub.run("queues", "--prune", env=old)
    warehouse.send(everywhere, {"sku": "B", "quantity": 5})
    assert warehouse.drain() == {"A": 5}
    assert hub.json("status", env=old, status=None)["left_over"] == []


@embedded_only
def test_a_half_written_file_is_not_taken_up_and_a_refused_edit_is_reported(hub, warehouse):
    builders = {"inventory": {"handler": "handlers:record"}}
    warehouse.configure("wh_1", builders=builders)
    worker = hub.worker()
    warehouse.configure("wh_1", timezone="UTC")  # Without its builders, the stock would be stored.
    wait_for(lambda: "needs a restart" in worker.log)
    warehouse.configure("wh_1", builders={"inventory": {"handler": "handlers:misspelt"}})
    warehouse.send(warehouse.key(), COUNT)
    assert warehouse.lines("inventory.jsonl", 1)[0]["body"] == COUNT

    (problem,) = wait_for(lambda: problems("has refused an edit"))
    assert "handlers:misspelt" in problem and socket.gethostname() in problem
    warehouse.configure("wh_1", builders=builders)
    wait_for(lambda: not Alert.standing())
    assert "the settings changed" not in worker.log


@embedded_only
def test_a_queue_behind_a_retrying_handler_is_reported_until_it_moves(hub, warehouse):
    warehouse.configure("wh_1", builders={"inventory": {"handler": "handlers:record", "max_retries": 100}})
    hub.worker()
    warehouse.send(warehouse.key(), {"do": "fail"})
    (problem,) = wait_for(lambda: problems("is blocked"))
    assert problem.startswith(warehouse.key()) and "the ERP said no" in problem
    hub.write("mended", "")
    wait_for(lambda: not Alert.standing())


@only_on_servers
def test_another_installation_is_refused_by_name_until_it_takes_over(hub, warehouse, other_database):
    hub.write("hasty.py", HASTY)
    warehouse.configure("wh_1", modules=["hasty"])
    prod = hub.worker()
    name = f"{hub.namespace}_staging"
    hub.queues |= {queue.replace(hub.namespace, name) for queue in hub.queues}
    hub.exchanges |= {exchange.replace(hub.namespace, name) for exchange in hub.exchanges}
    own_namespace = other_database | {"BUNDLEHUB_NAMESPACE": name}
    own_exchange = own_namespace | {"BUNDLEHUB_EXCHANGE": name}

    staging = hub.worker(env=own_namespace, wait=False)
    wait_for(lambda: staging.popen.poll() is not None)
    assert f"owns the exchange {hub.namespace}." in staging.log and "--take-over" in staging.log
    for env, what in [(own_namespace, f"exchange {hub.namespace}"), (own_exchange, warehouse.key())]:
        assert what in hub.run("queues", env=env, status=2).stderr
        assert (
            what
            in hub.run("publish", warehouse.key(), '{"sku": "B", "quantity": 1}', env=env, status=2).stderr
        )
    assert f"namespace {hub.namespace}" in hub.run("queues", env=other_database, status=2).stderr
    assert "another installation" in hub.run("status", env=other_database, status=1).stdout
    warehouse.send(warehouse.key(), COUNT)
    assert warehouse.drain() == {"A": 5}

    # An index with no locations shares the virtual host by its namespace alone.
    hub.run("queues", env=own_namespace | {"BUNDLEHUB_CONFIG": str(hub.write("index.yml", "timezone: UTC"))})

    hub.run("queues", "--take-over", env=other_database)
    wait_for(lambda: problems("has stopped consuming"))
    for queue in (warehouse.key(), f"{hub.namespace}.requests"):
        warehouse.wait_for_consumers(queue, 0)
    assert prod.stop() == 0 and "Traceback" not in prod.log
    hub.run("queues", status=2)
    servers.delete_queues(hub.queues)  # A claim goes with its queue.
    hub.run("queues")


@only_on_servers
def test_a_dump_that_is_restored_under_its_name_on_another_server_is_another_installation(hub, warehouse):
    if not find("initdb"):
        servers.skip_or_fail("PostgreSQL's server programs are not installed")
    warehouse.configure("wh_1")
    hub.run("queues")
    url = get_settings().database_url
    subprocess.run([find("pg_dump"), "--format=custom", "--file=production.dump", url], check=True)
    with tempfile.TemporaryDirectory() as folder, closing(Postgres(Path(folder, "staging"))) as server:
        Path(folder).chmod(0o711)
        server.start()
        options = ["--create", "--no-owner", "--dbname", server.url()]
        subprocess.run([find("pg_restore"), *options, "production.dump"], check=True)
        copy = {"BUNDLEHUB_DATABASE_URL": f"{server.url().rpartition('/')[0]}/{url.rpartition('/')[2]}"}

        assert "another installation" in hub.run("queues", env=copy, status=2).stderr
        hub.run("queues", "--take-over", env=copy)
        hub.run("queues", status=2)


@only_on_servers
def test_a_copied_sqlite_file_is_another_installation_but_a_moved_or_restored_one_is_not(hub, warehouse):
    def at(name):
        return {"BUNDLEHUB_DATABASE_URL": f"sqlite:///{hub.folder / name}"}

    warehouse.configure("wh_1")
    hub.run("queues", env=at("first"))
    hub.run("backup", "monday.zip", env=at("first"))
    shutil.copy(hub.folder / "first", hub.folder / "copy")
    assert "another installation" in hub.run("queues", env=at("copy"), status=2).stderr

    (hub.folder / "first").rename(hub.folder / "moved")
    hub.run("restore", "monday.zip", env=at("moved"))
    hub.run("queues", env=at("moved"))


@only_on_servers
@pytest.mark.parametrize("whose", ["ours", "another's"])
def test_bundle_requests_wait_until_a_worker_knows_whose_they_are(hub, warehouse, other_database, whose):
    hub.run("queues", env={} if whose == "ours" else other_database)
    hub.python("from bundlehub.actors import update_bundle; update_bundle.send('no reference')")
    name, requests = get_settings().database_url.rpartition("/")[2], f"{hub.namespace}.requests"
    with psycopg.connect(servers.DATABASE_URL, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        worker = hub.worker()
        wait_for(lambda: worker.log.count("location queues: the database is unavailable") > 2)
        assert warehouse.state(requests) == QueueState(requests, depth=1, consumers=0)
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")

    if whose == "ours":
        assert b"no reference" in bytes(warehouse.failures(1)[0].body)
    else:
        wait_for(lambda: problems("has stopped consuming"))
        assert warehouse.state(requests) == QueueState(requests, depth=1, consumers=0)
    assert worker.stop() == 0


@only_on_servers
def test_queues_are_declared_while_the_database_is_down(hub, warehouse):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        down = {"BUNDLEHUB_DATABASE_URL": f"postgresql://postgres@{address}/none"}
        warehouse.configure("wh_1")
        assert "were declared" in hub.run("queues", env=down, status=1).stderr
        warehouse.send(warehouse.key("wh_1"), COUNT)
        warehouse.configure("wh_1", "wh_2")
        hub.worker(env=down)
        warehouse.send(warehouse.key("wh_2"), COUNT)
        assert (
            "unavailable"
            in hub.run("queues", env={"BUNDLEHUB_BROKER_URL": f"amqp://{address}"}, status=1).stderr
        )
    hub.worker()
    assert warehouse.drain("wh_1") == warehouse.drain("wh_2") == {"A": 5}


@only_on_servers
def test_a_database_that_only_reads_is_reported_and_waited_for(hub, warehouse):
    def fail_over(read_only, *, hang_up):
        close_database()
        with psycopg.connect(servers.DATABASE_URL, autocommit=True) as admin:
            admin.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = {read_only}")
            if hang_up:
                admin.execute(
                    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name]
                )

    name = get_settings().database_url.rpartition("/")[2]
    warehouse.configure("wh_1")
    worker = hub.worker()
    fail_over("on", hang_up=True)
    warehouse.send(warehouse.key(), COUNT)
    wait_for(lambda: "read-only transaction" in worker.log)
    assert "read-only" in hub.run("status", status=1).stdout

    fail_over("off", hang_up=False)  # The worker's connections would stay read-only.
    assert warehouse.drain() == {"A": 5}
    assert not problems("set aside") and "Traceback" not in worker.log


@only_on_servers
def test_a_deleted_exchange_is_bound_again_and_reported_also_if_no_worker_ran(hub, warehouse):
    warehouse.configure("wh_1")
    worker = hub.worker()
    assert not Alert.standing()
    on_broker(lambda channel: channel.exchange_delete(hub.namespace))
    wait_for(lambda: problems("was deleted"))
    warehouse.send(warehouse.key(), COUNT)
    assert warehouse.drain() == {"A": 5}
    assert worker.log.count("was deleted") == 1
    worker.kill()
    assert "was deleted" in hub.run("queues").stderr
    assert "was deleted" not in hub.run("queues").stderr

    on_broker(lambda channel: channel.exchange_delete(hub.namespace))
    warehouse.send(warehouse.key())  # A publisher declares it again.
    assert "was deleted" in hub.run("queues").stderr


@only_on_servers
def test_a_worker_puts_back_a_binding_that_somebody_removed(hub, warehouse):
    hub.write("hasty.py", HASTY)
    warehouse.configure("wh_1", modules=["hasty"])
    hub.worker()
    queue, claims = warehouse.key(), f"{get_settings().exchange}.claims"
    on_broker(lambda channel: [channel.queue_unbind(queue, each, queue) for each in (hub.namespace, claims)])
    warehouse.send(queue, COUNT)
    assert warehouse.drain() == {"A": 5}
    assert wait_for(lambda: not report()["unrouted"])
