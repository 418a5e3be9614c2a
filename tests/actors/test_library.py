"""bundlehub inside somebody else's application."""

import pytest

from tests.support.servers import embedded_only

pytestmark = embedded_only


@pytest.mark.parametrize("servers", [False, True])
def test_importing_opens_no_connection_and_writes_no_file(hub, servers):
    hub.write_settings(locations={"paris": ["wh_1"]})
    urls = {
        "BUNDLEHUB_BROKER_URL": "amqp://127.0.0.1:9",
        "BUNDLEHUB_DATABASE_URL": "postgresql://127.0.0.1:9/x",
    }
    code = """
        import sys, threading, warnings
        seen = []
        watched = ("socket.connect", "sqlite3.connect", "os.mkdir")
        sys.dont_write_bytecode = True
        sys.addaudithook(lambda event, _: event in watched and seen.append(event))
        warnings.simplefilter("error", DeprecationWarning)
        from bundlehub.actors import update_bundle
        print(seen, threading.active_count(), "flask" in sys.modules)
    """

    assert hub.python(code, env=urls if servers else None) == "[] 1 False\n"
    assert [path.name for path in hub.folder.iterdir()] == ["bundlehub.yml"]


def test_the_pipeline_runs_on_a_hosts_broker_and_leaves_its_actors_alone(hub, world):
    world.bundle()
    code = """
        import dramatiq
        from dramatiq.brokers.stub import StubBroker
        broker = StubBroker(middleware=[], fail_fast_default=False)
        dramatiq.set_broker(broker)
        from bundlehub.actors import score, update_bundle

        @dramatiq.actor(max_retries=0)
        def theirs():
            raise ValueError

        worker = dramatiq.Worker(broker, worker_timeout=50)
        worker.start()
        theirs.send()
        update_bundle.send("acme/FooBundle")
        update_bundle.send("no reference")
        for each in (update_bundle, score, theirs):
            broker.join(each.queue_name)
        worker.stop()
        print(update_bundle.broker is broker, len(broker.dead_letters))
    """

    assert hub.python(code) == "True 2\n"
    assert [row["name"] for row in hub.json("list")] == ["acme/FooBundle"]
    assert ["no reference" in failure["reason"] for failure in hub.json("failures")] == [True]
    assert not (hub.folder / "home/broker.sqlite3").exists()


def test_a_broker_that_is_set_after_the_import_fails_at_boot(hub):
    hub.write("late.py", "import dramatiq, dramatiq.brokers.stub as s\ndramatiq.set_broker(s.StubBroker())")

    worker = hub.worker("late", wait=False)

    assert worker.popen.wait(60) != 0
    assert "before importing bundlehub.actors" in worker.log


def test_a_message_holds_no_password_and_no_relative_path(hub):
    code = """
        from bundlehub.actors import update_bundle
        for text in ("https://u:hunter2@git.example.org/a/b", "https://u:hunter2@bad host/", "./here"):
            print(update_bundle.message(text).args[0])
    """
    expected = ["https://git.example.org/a/b", "https://bad host/", str(hub.folder / "here")]
    assert hub.python(code).splitlines() == expected
