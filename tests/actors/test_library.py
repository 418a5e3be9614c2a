"""bundlehub inside somebody else's application."""

import pytest

from tests.support.servers import embedded_only

pytestmark = embedded_only


@pytest.mark.parametrize("servers", [False, True])
def test_importing_opens_no_connection_and_writes_no_file(hub, servers):
    hub.fresh = True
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
        print(seen, threading.active_count(), "flask" in sys.modules, "numpy" in sys.modules)
    """

    assert hub.python(code, env=urls if servers else None) == "[] 1 False False\n"
    assert [path.name for path in hub.folder.iterdir()] == ["bundlehub.yml"]


def test_the_pipeline_runs_on_a_broker_with_no_middleware_and_leaves_its_actors_alone(hub, world):
    world.bundle()
    code = """
        import time, dramatiq
        from dramatiq.brokers.stub import StubBroker
        from dramatiq.middleware import CurrentMessage
        broker = StubBroker(middleware=[], fail_fast_default=False)
        dramatiq.set_broker(broker)
        from bundlehub.actors import score, stage, update_bundle
        theirs_saw, tries = [], []

        @dramatiq.actor
        def theirs():
            theirs_saw.append(CurrentMessage.get_current_message())
            raise ValueError

        @dramatiq.actor
        def first():
            theirs_saw.append("first")

        @stage(after="clone", max_retries=2, min_backoff=10)
        def flaky(bundle):
            tries.append(1)
            assert len(tries) == 3

        @stage(after="flaky", time_limit=50)
        def endless(bundle):
            while True:
                time.sleep(0.01)

        worker = dramatiq.Worker(broker, worker_timeout=50)
        worker.start()
        theirs.send()
        broker.join("default")
        (first.message() | first.message()).run()
        update_bundle.send("acme/FooBundle")
        update_bundle.send("no reference")
        for each in (update_bundle, score, theirs):
            broker.join(each.queue_name)
        worker.stop()
        print(update_bundle.broker is broker, len(broker.dead_letters), theirs_saw, len(tries))
        print(broker.actor_options)
    """

    assert hub.python(code) == "True 2 [None, 'first'] 3\nset()\n"
    assert [row["name"] for row in hub.json("list")] == ["acme/FooBundle"]
    reasons = sorted(failure["reason"] for failure in hub.json("failures"))
    assert len(reasons) == 2 and "time limit" in reasons[0] and "no reference" in reasons[1]
    assert not (hub.folder / "home/broker.sqlite3").exists()


def test_an_error_that_a_hosts_middleware_raises_before_our_actor_is_retried(hub):
    hub.write_settings(builders={"orders": {"per": "once", "handler": "json:dump"}})
    code = """
        import dramatiq
        from dramatiq.brokers.stub import StubBroker
        seen = []

        class Busy(dramatiq.Middleware):
            def before_process_message(self, broker, message):
                seen.append(message.options.get("retries"))
                if len(seen) == 1:
                    raise dramatiq.middleware.MiddlewareError("busy")

        dramatiq.set_broker(broker := StubBroker(middleware=[Busy()]))
        from bundlehub.actors import app, night
        dramatiq.actor(print, queue_name="orders")  # The name of a generated queue, which is elsewhere.
        with app.local_worker():
            broker.join(night.advance_nights.send().queue_name)
        print(seen)
    """
    assert hub.python(code) == "[None, 1]\n"


def test_a_hosts_worker_that_only_sends_to_us_runs_nothing_of_ours(hub):
    hub.write_settings(builders={"orders": {"per": "once", "handler": "elsewhere:handle"}})
    code = """
        import threading, dramatiq
        from dramatiq.brokers.stub import StubBroker
        dramatiq.set_broker(broker := StubBroker())
        from bundlehub.actors import update_bundle
        theirs = dramatiq.actor(lambda: update_bundle.send("acme/FooBundle") and None, actor_name="theirs")
        worker = dramatiq.Worker(broker, queues={"default"}, worker_threads=1, worker_timeout=20)
        worker.start()
        broker.join(theirs.send().queue_name)
        print(len(worker.workers), broker.queues[update_bundle.queue_name].qsize())
        worker.stop()
    """
    assert hub.python(code) == "1 1\n"
    assert not (hub.folder / "home").exists()


def test_prometheus_counts_in_a_process_that_booted_before_we_were_imported(hub, tmp_path):
    hub.write_settings(prometheus=True)
    code = """
        import dramatiq
        from dramatiq.brokers.stub import StubBroker
        dramatiq.set_broker(broker := StubBroker())
        broker.emit_after("process_boot")
        from bundlehub.actors.night import advance_nights
        worker = dramatiq.Worker(broker, worker_timeout=20)
        worker.start()
        broker.join(advance_nights.send().queue_name)
        worker.stop()
        from prometheus_client import CollectorRegistry, multiprocess
        multiprocess.MultiProcessCollector(registry := CollectorRegistry())
        labels = dict(queue_name=advance_nights.queue_name, actor_name=advance_nights.actor_name)
        print(registry.get_sample_value("dramatiq_messages_total", labels))
    """
    assert hub.python(code, env={"dramatiq_prom_db": str(tmp_path / "metrics")}) == "1.0\n"


def test_a_process_can_serve_another_installation_for_a_while(hub, world):
    world.bundle()
    code = """
        import pathlib, time, msgspec
        from dramatiq.brokers.stub import StubBroker
        from bundlehub.actors import app, update_bundle
        from bundlehub.models.bundles import lookups

        settings = msgspec.structs.replace(app.settings, home=pathlib.Path("other"), namespace="other")
        with app.installed(settings, StubBroker()), app.local_worker():
            print(update_bundle.send("acme/FooBundle").queue_name)
            while not lookups.counts().get("active"):
                time.sleep(0.02)
        print(update_bundle.queue_name, lookups.counts())
    """
    assert hub.python(code) == f"other.requests\n{hub.namespace}.requests {{}}\n"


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
