"""The promise: a message is applied, or stands among the failures."""

import json
import socket
import textwrap
import time
from urllib.request import urlopen

from bundlehub.brokers import build_broker
from bundlehub.models.queues.failures import Failure
from bundlehub.settings import get_settings
from tests.support import servers
from tests.support.hub import wait_for
from tests.support.servers import embedded_only

NAME = "acme/FooBundle"


def start_worker_with(hub, code):
    hub.write(
        "mine.py",
        "from bundlehub import stage\nfrom bundlehub.actors import broker\n" + textwrap.dedent(code),
    )
    return hub.worker("mine")


REFUSE_ONCE = """
    import dramatiq
    from dramatiq.middleware import MiddlewareError

    class Refusal(dramatiq.ConnectionFailed, MiddlewareError):
        pass

    class RefuseEachPublishOnce(dramatiq.Middleware):
        seen = set()

        def before_enqueue(self, broker, message, delay):
            key = (message.message_id, delay is None)
            if message.options.get("stage") not in (None, "clone") and key not in self.seen:
                self.seen.add(key)
                raise Refusal("refused")

    broker.add_middleware(RefuseEachPublishOnce())
    tries = []

    @stage(after="clone")
    def flaky(bundle):
        tries.append(1)
        assert len(tries) > 1
        return len(tries)
"""


def test_a_refused_publish_of_the_next_stage_or_of_a_retry_loses_nothing(hub, world, configure):
    configure(sweep_seconds=3600)  # The sweep would hide the loss.
    world.bundle()
    worker = start_worker_with(hub, REFUSE_ONCE)

    hub.run("add", NAME, "--no-wait")

    wait_for(lambda: hub.json("list"))
    assert hub.json("show", NAME)["extras"] == {"flaky": 2}
    assert "refused" in worker.log


def test_waiting_for_the_database_or_a_quota_uses_up_no_retry(hub, world):
    world.bundle()
    code = """
        from bundlehub.errors import DatabaseUnavailable, QuotaSpent, Unavailable
        faults = [DatabaseUnavailable("down"), QuotaSpent("spent"), Unavailable("flaky")]

        @stage(after="clone", max_retries=0)
        def patient(bundle):
            if faults:
                raise faults.pop()
            return "done"
    """
    start_worker_with(hub, code)

    hub.run("add", NAME)

    assert (hub.json("show", NAME)["extras"], hub.json("failures")) == ({"patient": "done"}, [])


def test_what_no_actor_can_take_is_set_aside_with_its_bytes(hub):
    queue = f"{hub.namespace}.pipeline"
    hub.worker()
    stranger = {"queue_name": queue, "actor_name": "nobody", "args": [], "kwargs": {}, "options": {}}
    for body in (b"\xff not json", json.dumps(stranger).encode()):
        if hub.on_servers:
            with servers.connect_to_rabbitmq() as connection:
                connection.channel().basic_publish("", queue, body)
        else:
            with build_broker(get_settings()).file.write() as store:
                store.execute("INSERT INTO message (queue, body, due) VALUES (?, ?, 0)", (queue, body))

    wait_for(lambda: Failure.select().count() == 2)

    first, second = Failure.oldest_first()
    assert (first.body, first.reason) == (b"\xff not json", "the body is not a Dramatiq message")
    assert "no actor 'nobody'" in second.reason
    assert "can only be dropped" in hub.run("failures", "retry", first.id, status=1).stderr
    assert hub.json("failures", "drop", "--all") == {"dropped": [first.id, second.id]}


def test_a_retried_failure_runs_again(hub):
    code = """
        import dramatiq, pathlib
        from bundlehub.actors import update_bundle

        @dramatiq.actor(queue_name=update_bundle.queue_name, max_retries=0)
        def copy():
            pathlib.Path("copy").write_text(pathlib.Path("original").read_text())
    """
    start_worker_with(hub, code)
    hub.python("import mine; mine.copy.send()")
    assert "FileNotFoundError" in wait_for(lambda: hub.json("failures"))[0]["reason"]
    hub.write("original", "here now")

    hub.run("failures", "retry")

    wait_for((hub.folder / "copy").exists)
    assert hub.json("failures") == []


def test_a_token_in_a_stages_exception_reaches_no_log_or_failure(hub, world, configure):
    configure(github_token=world.token)
    world.bundle()
    code = """
        import os

        @stage(after="clone", max_retries=1)
        def careless(bundle):
            raise ValueError(os.environ["BUNDLEHUB_GITHUB_TOKEN"])
    """
    worker = start_worker_with(hub, code)

    done = hub.run("add", NAME, status=1)

    assert "ValueError: ***" in worker.log
    assert world.token not in worker.log + done.stderr + hub.run("failures", "--json").stdout


@embedded_only
def test_prometheus_counts_our_actors(hub, world, configure, tmp_path):
    configure(prometheus="true")
    world.bundle()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    exposition = {"host": "127.0.0.1", "port": str(port), "db": str(tmp_path / "metrics")}
    hub.worker(env={f"dramatiq_prom_{key}": value for key, value in exposition.items()})
    hub.run("add", NAME)

    def metrics():
        try:
            return urlopen(f"http://127.0.0.1:{port}", timeout=5).read().decode()
        except OSError:
            time.sleep(0.2)
            return ""

    counted = (
        f'dramatiq_messages_total{{actor_name="bundlehub.score",queue_name="{hub.namespace}.pipeline"}} 1.0'
    )
    assert wait_for(lambda: counted in metrics())
