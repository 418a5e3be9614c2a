"""Losses that need an exact moment, which the suite's random ones seldom hit."""

from bundlehub.models.runs import Run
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
