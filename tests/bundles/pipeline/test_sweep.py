from bundlehub.brokers import build_broker
from bundlehub.models.bundles.runs import Run
from bundlehub.settings import get_settings
from tests.support.hub import PIPELINE_QUEUES, wait_for
from tests.support.servers import embedded_only

NAME = "acme/FooBundle"


def lose_every_message(hub):
    broker = build_broker(get_settings())
    for name in PIPELINE_QUEUES:
        broker.flush(f"{hub.namespace}.{name}")
    broker.close()


def test_a_run_whose_message_was_lost_is_sent_again(hub, world, configure):
    configure(sweep_seconds=0.5)
    world.bundle()
    hub.run("add", NAME, "--no-wait")
    lose_every_message(hub)

    hub.worker()

    assert wait_for(lambda: hub.json("list"))[0]["name"] == NAME


def test_a_night_whose_message_was_lost_still_runs(hub, world, configure):
    configure(sweep_seconds=0.5)
    world.bundle()
    hub.run("schedule", "--once", "--no-wait")
    hub.run("discover", "--no-wait")
    lose_every_message(hub)

    hub.worker()

    assert wait_for(lambda: hub.json("list"))[0]["name"] == NAME


def test_a_long_stage_is_not_mistaken_for_a_lost_one(hub, world, configure):
    configure(sweep_seconds=1)
    world.bundle()
    code = """
        import time
        from bundlehub import stage

        @stage(after="clone")
        def slow(bundle):
            with open("starts", "a") as starts:
                starts.write("x")
            time.sleep(5)
    """
    hub.write("mine.py", code)
    hub.worker("mine")

    hub.run("add", NAME)

    assert (hub.folder / "starts").read_text() == "x"


def test_a_run_survives_kill_9_in_the_middle_of_a_stage(hub, world):
    world.bundle()
    world.git.fault = "hang"
    worker = hub.worker()
    hub.run("add", NAME, "--no-wait")
    wait_for(lambda: world.git.requests)

    worker.kill()
    world.git.fault = None
    hub.worker()

    wait_for(lambda: Run.get().stage is None)
    assert hub.json("show", NAME)["status"] == "active"


def test_a_stage_that_kills_its_worker_every_time_is_set_aside(hub, world):
    world.bundle()
    # Dramatiq's main process dies too: it can hang if a worker dies just as it reports that it has booted.
    fatal = '@stage(after="clone")\ndef fatal(bundle): os.killpg(0, 9)'
    hub.write("mine.py", f"import os\nfrom bundlehub import stage\n{fatal}")
    hub.run("add", NAME, "--no-wait")
    workers = [hub.worker("mine", wait=False)]

    def supervise():
        if workers[-1].popen.poll() is not None:
            workers.append(hub.worker("mine", wait=False))
        return Run.get().stage is None

    wait_for(supervise, seconds=200)
    assert len(workers) == 6
    assert hub.json("show", NAME)["status"] == "active"
    assert "worker died 5 times" in hub.json("failures")[0]["reason"]


@embedded_only
def test_messages_that_wait_their_turn_after_two_crashes_lose_no_time_to_it(hub, world):
    names = [f"acme/Number{number}Bundle" for number in range(5)]
    for name in names:
        world.bundle(name)
    code = """
        import os, time
        from bundlehub import stage

        @stage(after="history", time_limit=1500)
        def slow(bundle):
            with open("starts", "a") as starts:
                starts.write("x")
            time.sleep(float(os.environ["SECONDS"]))
    """
    hub.write("mine.py", code)
    starts = hub.write("starts", "")
    hub.run("add", *names, "--no-wait")
    for count in (5, 10):
        worker = hub.worker("mine", threads=8, env={"SECONDS": "600"}, wait=False)
        wait_for(lambda count=count: len(starts.read_text()) == count)
        worker.kill()

    worker = hub.worker("mine", threads=8, env={"SECONDS": "0.7"})

    hub.wait_until_idle()
    assert (len(hub.json("list")), hub.json("failures"), len(starts.read_text())) == (5, [], 15)
    assert worker.stop() == 0
