"""Location actors inside an application that has a broker, middleware and instruments of its own."""

import json
import os
import textwrap

import pytest
import redis

from bundlehub.settings import get_settings
from bundlehub.stock.layout import build_layout
from tests.support import servers
from tests.support.hub import wait_for
from tests.support.servers import embedded_only, only_on_servers

REDIS_URL = os.environ.get("BUNDLEHUB_TEST_REDIS_URL", "redis://127.0.0.1:6379")
HOST_BROKERS = {
    "redis": "from dramatiq.brokers.redis import *; broker = RedisBroker(url={redis!r}, namespace={name!r})",
    "rabbitmq": "from dramatiq.brokers.rabbitmq import *; broker = RabbitmqBroker(url={rabbitmq!r})",
}
RUN_A_WORKER = """
    from bundlehub.actors import app, update_bundle, {actor} as actor
    from bundlehub.models.bundles import lookups
    from bundlehub import get_stock
    import decimal, time
    # Before the worker starts: django-dramatiq's "enqueued" could otherwise land after the outcome.
    sent = actor.send(dict(sku="A", quantity=decimal.Decimal("1.5")))
    broken = actor.send(dict(sku="B"))
    with app.local_worker():
        bundlehub.publish(actor.queue_name, dict(sku="C", quantity=1), message_id="no UUID")
        update_bundle.send("acme/FooBundle")
        while len(list(get_stock())) < 2 or not lookups.counts().get("active"):
            time.sleep(0.02)
"""


def actor_name(warehouse):
    return build_layout(get_settings())[warehouse.key()].actor


@pytest.fixture(params=HOST_BROKERS)
def host_broker(request, hub):
    """The code with which a host sets its broker."""
    try:
        redis.Redis.from_url(REDIS_URL).ping()
    except redis.ConnectionError:
        servers.skip_or_fail("Redis does not answer; start it, or set BUNDLEHUB_TEST_REDIS_URL")
    names = {"redis": REDIS_URL, "rabbitmq": servers.BROKER_URL, "name": hub.namespace}
    hub.queues |= {f"{hub.namespace}.theirs{end}" for end in ("", ".DQ", ".XQ")}
    yield f"import dramatiq; {HOST_BROKERS[request.param].format(**names)}; dramatiq.set_broker(broker)\n"
    hub.close()
    with redis.Redis.from_url(REDIS_URL) as client:
        for key in client.scan_iter(f"{hub.namespace}*"):
            client.delete(key)


@only_on_servers
def test_importing_us_to_publish_changes_nothing_in_a_hosts_worker(hub, warehouse, host_broker):
    warehouse.configure("wh_1")
    ours = "from bundlehub import publish\n"
    theirs = textwrap.dedent(f"""
        @dramatiq.actor(queue_name="{hub.namespace}.theirs")
        def sell(sku):
            assert dramatiq.get_broker() is broker and list(broker.actors) == ["sell"]
            assert [type(each) for each in broker.middleware[:-1]] == dramatiq.middleware.default_middleware
            publish("{warehouse.key()}", dict(sku=sku, quantity=1))
    """)
    for count, (name, imports) in enumerate([("early", ours + host_broker), ("late", host_broker + ours)], 1):
        hub.write(f"{name}.py", imports + theirs)
        hub.python(f"import {name}; {name}.sell.send({name!r})")
        worker = hub.start("-m", "dramatiq", name, "--processes", "1", "--threads", "1")
        wait_for(lambda count=count: warehouse.state(warehouse.key()).depth == count)
        assert warehouse.state(warehouse.key()).consumers == 0
        assert worker.stop() == 0


@only_on_servers
def test_the_pipeline_joins_a_hosts_broker_and_locations_use_ours(hub, warehouse, world, host_broker):
    world.bundle()
    warehouse.configure("wh_1")
    hub.write("host.py", host_broker + "import bundlehub.actors")
    hub.start("-m", "dramatiq", "host", "--processes", "1", "--threads", "2")

    printed = hub.python(f"""
        import dramatiq, host
        from bundlehub.actors import update_bundle, {actor_name(warehouse)} as actor
        update_bundle.send("acme/FooBundle")
        actor.send(dict(sku="A", quantity=3))
        try:
            dramatiq.group([actor.message(dict(sku="B", quantity=1))]).run()
        except Exception as error:
            print(update_bundle.broker is host.broker, error)
    """)

    assert printed == f"True {actor_name(warehouse)} is not on this broker; call its send()\n"
    assert warehouse.drain() == {"A": 3}
    assert wait_for(lambda: hub.json("list"))[0]["name"] == "acme/FooBundle"

    world.bundle("acme/BarBundle")
    warehouse.configure("wh_1", modules=["host"])
    hub.fresh = True
    assert hub.json("add", "acme/BarBundle")[0]["status"] == "active"


def run_observed(hub, warehouse, world, before, after):
    world.bundle()
    warehouse.configure("wh_1")
    start = """
        import json, logging, bundlehub
        errors = []
        class Collect(logging.Handler):
            def emit(self, record):
                if record.levelno == logging.CRITICAL:  # How Dramatiq reports a middleware that fails.
                    errors.append(self.format(record))
        logging.getLogger().addHandler(Collect())
    """
    parts = (
        start,
        before,
        RUN_A_WORKER.format(actor=actor_name(warehouse)),
        "assert not errors, errors",
        after,
    )
    return json.loads(hub.python("\n".join(map(textwrap.dedent, parts))))


def test_opentelemetry_follows_a_trace_from_the_sender_to_the_worker(hub, warehouse, world):
    before = """
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
        from opentelemetry_instrumentor_dramatiq import DramatiqInstrumentor
        provider, exporter = TracerProvider(), InMemorySpanExporter()
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        DramatiqInstrumentor().instrument(tracer_provider=provider)
    """
    after = """
        spans = [s for s in exporter.get_finished_spans() if s.attributes["message_id"] == sent.message_id]
        print(json.dumps([[span.kind.name, span.context.trace_id] for span in spans]))
    """
    (sender, trace), (worker, same_trace) = run_observed(hub, warehouse, world, before, after)
    assert (sender, worker, trace) == ("SERVER", "CONSUMER", same_trace)


@embedded_only
def test_sentry_sees_a_handlers_bug_in_the_trace_of_its_sender(hub, warehouse):
    warehouse.configure("wh_1", builders={"inventory": {"handler": "handlers:record", "max_retries": 0}})
    printed = hub.python(f"""
        import time, sentry_sdk
        from sentry_sdk.integrations.dramatiq import DramatiqIntegration
        events = []
        sentry_sdk.init(
            dsn="http://key@127.0.0.1:9/1", before_send=lambda event, hint: events.append(event),
            integrations=[DramatiqIntegration()], default_integrations=False, send_client_reports=False,
        )
        from bundlehub.actors import app, {actor_name(warehouse)} as actor
        with app.local_worker():
            sent = actor.send(dict(do="fail"))
            while not events:
                time.sleep(0.02)
        (event,) = events
        print(event["exception"]["values"][-1]["value"])
        trace = event["contexts"]["trace"]["trace_id"]
        print(sent.options["_sentry_headers"]["sentry-trace"].startswith(trace))
    """)
    assert printed == "the ERP said no\nTrue\n"


@embedded_only
def test_django_dramatiq_lists_each_location_message_once_with_its_outcome(hub, warehouse, world):
    before = """
        import django
        from django.conf import settings
        from django.core.management import call_command
        middleware = [f"django_dramatiq.middleware.{name}Middleware" for name in ("Admin", "DbConnections")]
        database = dict(NAME="django.db", OPTIONS=dict(transaction_mode="IMMEDIATE", timeout=60))
        settings.configure(
            INSTALLED_APPS=["django_dramatiq"],
            DATABASES=dict(default=dict(ENGINE="django.db.backends.sqlite3", **database)),
            DRAMATIQ_BROKER=dict(BROKER="dramatiq.brokers.stub.StubBroker", MIDDLEWARE=middleware),
        )
        django.setup()
        call_command("migrate", verbosity=0)
    """
    after = """
        from django_dramatiq.models import Task
        names = {sent.message_id: "sent", broken.message_id: "broken"}
        tasks = Task.tasks.filter(actor_name=actor.actor_name)
        print(json.dumps(sorted([names.get(str(task.id), "published"), task.status] for task in tasks)))
    """
    tasks = run_observed(hub, warehouse, world, before, after)
    assert tasks == [["broken", "failed"], ["published", "done"], ["sent", "done"]]


@embedded_only
def test_a_middleware_passes_options_along_and_can_skip_or_reject_one_message_of_a_batch(hub, warehouse):
    warehouse.configure("wh_1")
    printed = hub.python(f"""
        import time, dramatiq
        from bundlehub.actors import app, broker, {actor_name(warehouse)} as actor
        from bundlehub.errors import BadInput
        from bundlehub import get_stock
        seen = {{}}

        class Picky(dramatiq.Middleware):
            def before_enqueue(self, broker, message, delay):
                message.options["tenant"] = "acme"

            def before_process_message(self, broker, message):
                if "rejected" in message.args[0]:
                    message.fail()
                if "skipped" in message.args[0]:
                    raise dramatiq.middleware.SkipMessage()

            def after_process_message(self, broker, message, *, result=None, exception=None):
                seen[message.message_id] = message.options["tenant"], len(list(get_stock())) > 0

        broker.add_middleware(Picky())
        for options in (dict(delay=5), dict(max_retries=1)):
            try:
                actor.send_with_options(args=(dict(sku="refused", quantity=1),), **options)
            except BadInput:
                print("refused")
        sent = [actor.send(dict(sku=sku, quantity=1)) for sku in ["A", "skipped", "rejected", *range(120)]]
        with app.local_worker():
            while len(seen) < 122:
                time.sleep(0.02)
        print(seen[sent[0].message_id], len(list(get_stock())))
    """)
    assert printed == "refused\nrefused\n('acme', True) 121\n"
    assert [(f.reason, b"rejected" in f.body) for f in warehouse.failures(1)] == [
        ("a middleware rejected it", True)
    ]


def test_a_paused_worker_writes_nothing_and_leaves_its_queues_until_it_is_resumed(hub, warehouse):
    warehouse.configure("wh_1")
    printed = hub.python(f"""
        import time, dramatiq
        from bundlehub.actors import broker, {actor_name(warehouse)} as actor
        from bundlehub import get_stock
        from bundlehub.brokers import build_exchange

        def wait_for(condition):
            while not condition():
                time.sleep(0.02)

        state = lambda: build_exchange(bundlehub.actors.app.settings).queue_states([actor.queue_name])[0]
        import bundlehub.actors
        worker = dramatiq.Worker(broker, worker_timeout=50)
        worker.start()
        actor.send(dict(sku="before", quantity=1))
        wait_for(lambda: list(get_stock()))
        worker.pause()
        wait_for(lambda: not state().consumers)
        actor.send(dict(sku="during", quantity=1))
        time.sleep(0.6)
        print(state().depth, [row.sku for row in get_stock()])
        worker.resume()
        wait_for(lambda: len(list(get_stock())) == 2)
        worker.stop()
    """)
    assert printed == "1 ['before']\n"
