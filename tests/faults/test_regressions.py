"""Losses that need an exact moment, which the suite's random ones seldom hit."""

from bundlehub.brokers import build_broker
from bundlehub.models.bundles.runs import Run
from bundlehub.settings import get_settings
from tests.support.hub import wait_for

NAME = "acme/FooBundle"
HOLD = """
    import pathlib, time
    from bundlehub import stage

    @stage(after="clone")
    def hold(bundle):
        while not pathlib.Path("go").exists():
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
