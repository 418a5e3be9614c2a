import os
import resource
import sqlite3
import subprocess
import threading
import zipfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from bundlehub.errors import BadInput, Unavailable
from bundlehub.models import backups
from bundlehub.models.backups import BROKER, DATABASE, back_up, restore
from bundlehub.models.database import close_database
from bundlehub.settings import get_settings
from tests.faults.servers import find
from tests.support import servers
from tests.support.warehouse import Warehouse


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None, timeout=60)) as connection:
        return connection.execute(statement).fetchall()


@pytest.fixture
def stores(tmp_path):
    """Two small stores with the tables by which a backup is recognised."""
    (tmp_path / "home").mkdir()
    stores = {name: tmp_path / "home" / name for name in (DATABASE, BROKER)}
    for path, table in zip(stores.values(), ("bundlehub_schema", "message"), strict=True):
        sql(path, "PRAGMA journal_mode = wal")
        sql(path, f"CREATE TABLE {table} AS SELECT 1 AS n, zeroblob(100000) AS padding")
    return stores


def numbers(stores):
    return [
        sql(stores[DATABASE], "SELECT n FROM bundlehub_schema")[0][0],
        sql(stores[BROKER], "SELECT n FROM message")[0][0],
    ]


@contextmanager
def files_limited_to(size):
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))


@servers.embedded_only
def test_a_backup_beside_a_worker_brings_back_the_stock_and_the_messages_that_waited(hub, configure):
    warehouse = Warehouse(hub)
    warehouse.configure("wh_1", "wh_2")
    worker = hub.worker("--queues", warehouse.key("wh_1"))
    warehouse.send(warehouse.key("wh_1"), {"sku": "A", "quantity": 100})
    warehouse.send(warehouse.key("wh_2"), {"sku": "B", "quantity": 7})
    assert warehouse.drain() == {"A": 100}
    hub.run("backup", "monday.zip")
    warehouse.send(warehouse.key("wh_1"), {"sku": "A", "quantity": 1})
    assert warehouse.drain() == {"A": 1}
    close_database()

    assert "stop the workers" in hub.run("restore", "monday.zip", status=1).stderr
    worker.kill()  # This leaves the -wal files behind.
    moved = {"BUNDLEHUB_HOME": str(hub.folder / "killed")}
    subprocess.run(["cp", "-r", get_settings().home, moved["BUNDLEHUB_HOME"]], check=True)
    assert (hub.folder / "killed" / f"{DATABASE}-wal").stat().st_size
    hub.run("restore", "monday.zip", env=moved)

    configure(home=moved["BUNDLEHUB_HOME"])
    hub.worker()
    assert (warehouse.drain("wh_1"), warehouse.drain("wh_2")) == ({"A": 100}, {"B": 7})


def test_both_stores_are_copied_at_one_instant(stores, tmp_path):
    done = threading.Event()

    def work():
        while not done.is_set():  # As a worker does: commit, then acknowledge.
            sql(stores[DATABASE], "UPDATE bundlehub_schema SET n = n + 1")
            sql(stores[BROKER], "UPDATE message SET n = n + 1")
            done.wait(0.001)

    (worker := threading.Thread(target=work)).start()
    try:
        for number in range(10):
            back_up(stores, tmp_path / f"{number}.zip")
    finally:
        done.set()
        worker.join()
    for number in range(10):
        restore(stores, tmp_path / f"{number}.zip")
        applied, acknowledged = numbers(stores)
        assert applied - acknowledged in (0, 1)


def test_a_restore_can_be_undone(stores, tmp_path):
    back_up(stores, tmp_path / "b.zip")
    sql(stores[BROKER], "UPDATE message SET n = 2")
    (kept,) = restore(stores, tmp_path / "b.zip")
    assert numbers(stores) == [1, 1]
    restore(stores, kept)
    assert numbers(stores) == [1, 2]
    assert kept.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("large", [DATABASE, BROKER])
def test_a_restore_that_runs_out_of_room_leaves_both_stores_as_they_were(stores, tmp_path, large):
    sql(stores[large], "CREATE TABLE more AS SELECT zeroblob(2000000)")
    back_up(stores, tmp_path / "b.zip")
    room = stores[large].stat().st_size  # Enough to unpack it, but its write-ahead log is a little larger.
    sql(stores[large], "DROP TABLE more")
    sql(stores[large], "VACUUM")
    sql(stores[DATABASE], "UPDATE bundlehub_schema SET n = 2")
    sql(stores[BROKER], "UPDATE message SET n = 2")
    with files_limited_to(room), pytest.raises(Unavailable) as raised:
        restore(stores, tmp_path / "b.zip")
    assert numbers(stores) == [2, 2]
    assert "Nothing was changed" in str(raised.value)


def test_a_restore_that_is_interrupted_in_its_last_copy_leaves_both_stores_as_they_were(
    stores, tmp_path, monkeypatch
):
    def interrupted(store, copy):
        overwrite(store, copy)
        if copy.name == DATABASE:  # Python notices Ctrl-C only once SQLite has finished.
            monkeypatch.setattr(backups, "_overwrite", overwrite)
            raise KeyboardInterrupt

    back_up(stores, tmp_path / "b.zip")
    sql(stores[DATABASE], "UPDATE bundlehub_schema SET n = 2")
    sql(stores[BROKER], "UPDATE message SET n = 2")
    overwrite = backups._overwrite
    monkeypatch.setattr(backups, "_overwrite", interrupted)
    with pytest.raises(Unavailable, match=r"interrupted\. Nothing was changed"):
        restore(stores, tmp_path / "b.zip")
    assert numbers(stores) == [2, 2]


def test_a_restore_that_can_neither_finish_nor_go_back_names_the_copy_of_what_was_there(stores, tmp_path):
    sql(stores[DATABASE], "CREATE TABLE more AS SELECT zeroblob(2000000)")
    back_up(stores, tmp_path / "b.zip")
    sql(stores[BROKER], "UPDATE message SET n = 2")
    sql(stores[BROKER], "CREATE TABLE more AS SELECT zeroblob(2000000)")
    room = max(path.stat().st_size for path in stores.values())
    with files_limited_to(room), pytest.raises(Unavailable, match="half done") as raised:
        restore(stores, tmp_path / "b.zip")

    (kept,) = stores[DATABASE].parent.glob("before-restore-*")
    assert str(kept) in str(raised.value)
    restore(stores, kept)
    assert numbers(stores) == [1, 2]


def test_a_restore_into_a_new_home_leaves_stores_that_processes_can_share(stores, tmp_path):
    back_up(stores, tmp_path / "b.zip")
    new = {name: tmp_path / "new" / name for name in stores}
    assert restore(new, tmp_path / "b.zip") == []
    assert numbers(new) == [1, 1]
    assert [sql(path, "PRAGMA journal_mode") for path in new.values()] == [[("wal",)]] * 2


@pytest.mark.parametrize("start", [0, 100, 4096])
def test_a_damaged_database_is_not_backed_up_and_can_be_restored(stores, tmp_path, start):
    back_up(stores, tmp_path / "b.zip")
    with stores[DATABASE].open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 9000)
    with pytest.raises(Unavailable):
        back_up(stores, tmp_path / "b.zip")
    assert restore(stores, tmp_path / "b.zip")
    assert numbers(stores) == [1, 1]


@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_a_lost_database_does_not_cost_the_last_good_backup(stores, tmp_path, lose):
    back_up(stores, tmp_path / "b.zip")
    lose(stores[DATABASE])
    with pytest.raises(BadInput, match="no database to back up"):
        back_up(stores, tmp_path / "b.zip")
    restore(stores, tmp_path / "b.zip")
    assert numbers(stores) == [1, 1]


@servers.embedded_only
def test_messages_are_backed_up_before_any_worker_has_made_the_database(hub):
    warehouse, database = Warehouse(hub), get_settings().embedded_database
    warehouse.configure("wh_1")
    warehouse.send(warehouse.key(), {"sku": "A", "quantity": 5})
    hub.write("older.zip", "the backup of a database that was lost")
    assert "no database" in hub.run("backup", "older.zip", status=1).stderr
    hub.run("backup", "b.zip")
    assert sorted(zipfile.ZipFile("b.zip").namelist()) == [BROKER, DATABASE]

    sql(database.with_name(BROKER), "DELETE FROM message")  # A worker has applied it, so this one is lost.
    warehouse.send(warehouse.key(), {"sku": "B", "quantity": 5})
    database.unlink()
    assert "no database" in hub.run("backup", "c.zip", status=1).stderr


def test_a_backup_is_synced_through_a_handle_that_may_write(stores, tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(
        "os.fsync", lambda handle: synced.append(os.write(handle, b""))
    )  # As Windows demands.
    back_up(stores, tmp_path / "b.zip")
    assert synced == [0]


def test_a_copy_made_by_sqlite_restores_the_database_and_leaves_the_messages(stores, tmp_path):
    sql(stores[DATABASE], f"VACUUM INTO '{tmp_path / 'b.db'}'")
    sql(stores[DATABASE], "UPDATE bundlehub_schema SET n = 2")
    sql(stores[BROKER], "UPDATE message SET n = 2")
    restore(stores, tmp_path / "b.db")
    assert numbers(stores) == [1, 2]
    assert sql(stores[DATABASE], "PRAGMA journal_mode") == [("wal",)]


def test_what_is_no_whole_backup_changes_nothing(stores, tmp_path):
    back_up(stores, tmp_path / "b.zip")
    whole = (tmp_path / "b.zip").read_bytes()
    (tmp_path / "cut").write_bytes(whole[:-30])
    (tmp_path / "flipped").write_bytes(whole[:200] + b"\xff\xff\xff" + whole[203:])
    (tmp_path / "empty").touch()
    zipfile.ZipFile(tmp_path / "other.zip", "w").close()
    sql(tmp_path / "other.db", "CREATE TABLE theirs (n)")
    sql(stores[BROKER], "UPDATE message SET n = 2")
    for name in ("cut", "flipped", "empty", "other.zip", "other.db"):
        with pytest.raises(BadInput, match="not a whole backup"):
            restore(stores, tmp_path / name)
    with pytest.raises(BadInput, match="unset broker_url"):
        restore({DATABASE: stores[DATABASE]}, tmp_path / "b.zip")
    with pytest.raises(BadInput, match="name another file"):
        back_up(stores, stores[DATABASE])
    assert numbers(stores) == [1, 2]


@servers.only_on_servers
def test_the_documented_steps_restore_postgresql(hub):
    warehouse, url = Warehouse(hub), get_settings().database_url
    warehouse.configure("wh_1")
    assert "pg_dump" in hub.run("backup", "b.zip", status=2).stderr
    worker = hub.worker()
    warehouse.send(warehouse.key(), {"sku": "A", "quantity": 100})
    assert warehouse.drain() == {"A": 100}
    subprocess.run([find("pg_dump"), "--format=custom", "--file=bundlehub.dump", url], check=True)
    warehouse.send(warehouse.key(), {"sku": "A", "quantity": 1})
    assert warehouse.drain() == {"A": 1}
    worker.stop()
    warehouse.send(warehouse.key(), {"sku": "A", "change": -10, "id": "waiting"})

    options = ["--clean", "--if-exists", "--single-transaction", "--no-owner"]
    subprocess.run([find("pg_restore"), *options, "--dbname", url, "bundlehub.dump"], check=True)

    close_database()
    hub.worker()
    assert warehouse.drain() == {"A": 90}
