import pytest

from bundlehub.errors import DatabaseUnavailable, SettingsError
from bundlehub.models import migrations
from bundlehub.models.database import close_database, engine, transaction
from bundlehub.models.installation import Installation
from bundlehub.models.leases import Lease
from tests.support.hub import wait_for
from tests.support.servers import embedded_only, only_on_servers


def version():
    return engine().execute_sql("SELECT version FROM bundlehub_schema").fetchall()


@pytest.mark.parametrize("existing", [False, True])
def test_ten_processes_that_start_at_once_migrate_once(hub, existing):
    if existing:
        Lease.take("kept", 600)
        close_database()
    code = """if True:
        import pathlib, time
        from bundlehub.models import migrations, schema
        from bundlehub.models.leases import Lease
        migrations.STEPS.append(lambda database: database.execute_sql("CREATE TABLE once (n INTEGER)"))
        print("ready", flush=True)
        while not pathlib.Path("go").exists():
            time.sleep(0.005)
        print(Lease.take("kept", 600))
    """
    processes = [hub.start("-c", code) for _ in range(10)]
    wait_for(lambda: all("ready" in process.log for process in processes))
    hub.write("go", "")

    assert [process.popen.wait(120) for process in processes] == [0] * 10
    assert sum("True" in process.log for process in processes) == (0 if existing else 1)


def test_a_step_that_fails_leaves_the_old_version_whole(database, monkeypatch):
    before = version()
    close_database()

    def step(database):
        database.execute_sql("DROP TABLE bundlehub_turn")
        raise RuntimeError

    with monkeypatch.context() as patch, pytest.raises(RuntimeError):
        patch.setattr(migrations, "STEPS", [*migrations.STEPS, step])
        engine()

    assert version() == before and Lease.take("still there", 1)


def test_a_database_from_a_later_release_is_refused(database):
    engine().execute_sql("UPDATE bundlehub_schema SET version = version + 1")
    close_database()
    with pytest.raises(SettingsError, match="upgrade"):
        engine()


@only_on_servers
def test_a_cut_connection_is_an_outage_and_the_next_use_reconnects(database):
    with pytest.raises(DatabaseUnavailable), transaction():
        Lease.take("undone", 600)
        engine().execute_sql("SELECT pg_terminate_backend(pg_backend_pid())")

    assert Lease.take("undone", 600)


@only_on_servers
def test_a_connection_that_only_reads_is_given_up_also_within_a_transaction(database):
    engine().execute_sql("SET default_transaction_read_only = on")
    with pytest.raises(DatabaseUnavailable, match="read-only"):
        Lease.take("after the failover", 600)

    assert Lease.take("after the failover", 600)


@embedded_only
def test_a_full_sqlite_file_is_an_outage(database):
    engine().execute_sql("PRAGMA max_page_count = 1")
    with pytest.raises(DatabaseUnavailable, match="full"):
        Lease.take("x" * 100_000, 1)


@only_on_servers
@pytest.mark.parametrize("may_ask_first", [True, False])
def test_the_right_to_ask_which_server_it_is_does_not_make_another_installation(database, may_ask_first):
    def identity(may_ask):
        with transaction():
            engine().execute_sql("REVOKE EXECUTE ON FUNCTION pg_control_system() FROM PUBLIC")
            engine().execute_sql("GRANT ALL ON bundlehub_installation TO pg_monitor")
            if not may_ask:
                engine().execute_sql("SET LOCAL ROLE pg_monitor")
            return Installation.identity()

    assert identity(may_ask_first) == identity(not may_ask_first)
