"""`bundlehub add` of one bundle, with its start-up, while two worker processes have a long list to index."""

from statistics import median

from .harness import SETUPS, Installation, timed
from .outside import outside
from .report import versus


def by_hand(setup, backlog, runs):
    with outside() as world, Installation(SETUPS[setup], **world.settings) as hub, hub.worker():
        world.original()
        names = world.copies(backlog + 2 * len(runs))
        idle = median(timed(hub.add, [names.pop()]) for _ in runs)
        hub.add(names[:backlog], "--no-wait")
        busy = median(timed(hub.add, [names.pop()]) for _ in runs)
        waiting = hub.value("SELECT count(*) FROM bundlehub_run WHERE stage IS NOT NULL")
        assert waiting > backlog / 2, "the backlog was gone too soon to tell"
    return versus(f"`add` behind a backlog of {backlog:,}, {setup}", busy, "no backlog", idle, "s")


def run(options):
    for setup in SETUPS:
        yield by_hand(setup, options.size(10_000, 1000), options.runs)
