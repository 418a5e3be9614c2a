"""The faults. Each one ends by itself, and faults of different lanes overlap."""

import os
import shutil
import signal
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from bundlehub.brokers import build_broker
from bundlehub.settings import get_settings

from .rig import insist
from .stock import PLACES


@dataclass(frozen=True)
class Fault:
    strike: Callable  # Takes the run and a random generator.
    lane: str
    weight: float
    setup: str | None  # The only one to which it applies.
    long_only: bool


FAULTS = {}


def fault(lane, weight, setup=None, long_only=False):
    def register(strike):
        FAULTS[strike.__name__] = Fault(strike, lane, weight, setup, long_only)
        return strike

    return register


def kinds_for(rig, long):
    kinds = [
        name
        for name, each in FAULTS.items()
        if each.setup in (None, rig.setup) and (long or not each.long_only)
    ]
    return [name for name in kinds if name != "full_disk" or rig.disk_is_small]


server_fault = partial(fault, setup="servers")


@fault("workers", 4)
def kill_worker(run, rng):
    _end_worker(run, rng, signal.SIGKILL)


@fault("workers", 2)
def terminate_worker(run, rng):
    _end_worker(run, rng, signal.SIGTERM)


def _end_worker(run, rng, number):
    worker = rng.choice(run.rig.workers)
    insist(worker.is_ready)
    worker.end(number)


@server_fault("broker", 0.4)
def restart_rabbitmq(run, rng):
    node = run.rig.busiest_node(rng)
    node.stop(signal.SIGTERM)
    node.start()


@server_fault("broker", 0.6)
def kill_rabbitmq(run, rng):
    node = run.rig.busiest_node(rng)
    node.kill()
    node.start()


@server_fault("database", 1)
def restart_postgresql(run, rng):
    _restart(run.rig.postgres, run.rig.postgres.FAST, rng)


@server_fault("database", 1)
def crash_postgresql(run, rng):
    _restart(run.rig.postgres, run.rig.postgres.IMMEDIATE, rng)


def _restart(postgres, mode, rng):
    postgres.stop(mode)
    time.sleep(rng.uniform(0, 2))
    postgres.start()


@server_fault("network", 3)
def cut_broker_connections(run, rng):
    rng.choice(run.rig.broker_proxies[:2]).cut(
        rng.choice([None, "requests", "replies"]), rng.uniform(0.3, 1.5)
    )


@server_fault("network", 3)
def cut_database_connections(run, rng):
    run.rig.database_proxy.cut(rng.choice([None, "requests", "replies"]), rng.uniform(0.3, 1.5))


@fault("network", 1)
def cut_github_connections(run, rng):
    run.rig.world.git.cut_connections()


@server_fault("broker", 0.8)
def refuse_publishes(run, rng):
    run.rig.rabbitmq.limit_stage_queues(0)
    time.sleep(rng.uniform(0.5, 2))
    run.rig.rabbitmq.limit_stage_queues(None)


@fault("disk", 1, setup="embedded")
def lock_store(run, rng):
    path = run.rig.homes[0] / rng.choice(["broker.sqlite3", "bundlehub.sqlite3"])
    with closing(sqlite3.connect(path, timeout=120, isolation_level=None)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        time.sleep(rng.uniform(0.5, 3))


@fault("broker", 1.5)
def delete_stage_queues(run, rng):
    """Every run that stands in these is in a row too, so they can go at any moment."""
    _delete(run, *(f"bundlehub.{name}" for name in ("pipeline", "pipeline.bulk", "backlog", "discovery")))
    run.bundles.resend_unfinished_pipelines()


@fault("deletion", 0.7)
def delete_request_queue(run, rng):
    """An `update_bundle` message is in no row until a worker has read it, so those must be through."""
    with run.bundles.paused:
        insist(lambda: not run.bundles.unheard())
        _delete(run, "bundlehub.requests")


@server_fault("deletion", 0.7)
def delete_location_queue(run, rng):
    """What stands in it would be lost, so it goes when empty. What is sent while it is gone must be kept."""
    place = rng.choice(PLACES)
    with run.stock.paused:
        run.stock.drain(place)
        _delete(run, f"inventory.city.{place}")


def _delete(run, *queues):
    def deleted():
        if not run.rig.on_servers:
            for queue in queues:
                build_broker(get_settings()).flush(queue)
            return True
        with run.rig.connect() as connection:
            channel = connection.channel()
            return [channel.queue_delete(queue + end) for queue in queues for end in ("", ".DQ")]

    insist(deleted)


@contextmanager
def _github(run, git_fault, **api):
    world = run.rig.world
    usual = {name: getattr(world.github, name) for name in api}
    world.git.fault = git_fault
    vars(world.github).update(api)
    yield
    world.git.fault = None
    vars(world.github).update(usual)


@fault("github", 1.5)
def github_down(run, rng):
    with _github(run, rng.choice(["down", "reset", "html"]), down=True):
        time.sleep(rng.uniform(1, 3))


@fault("github", 1)
def github_slow(run, rng):
    with _github(run, "slow", delay=1):
        time.sleep(rng.uniform(1, 3))


@fault("github", 1)
def github_hangs(run, rng):
    with _github(run, "hang", hanging=True):
        time.sleep(rng.uniform(1, 5))


@fault("github", 1.5)
def half_a_pack(run, rng):
    with _github(run, "half_pack"):
        time.sleep(rng.uniform(1, 3))


@fault("disk", 1.5)
def full_disk(run, rng):
    """The workers' homes: the git caches, and the embedded stores."""
    ballast = run.rig.disk / "ballast"

    def fill():
        if free := shutil.disk_usage(run.rig.disk).free:
            with suppress(OSError):
                os.posix_fallocate(file.fileno(), ballast.stat().st_size, free)

    with ballast.open("wb") as file:
        fill()
        if run.rig.on_servers:  # There only a fetch writes to this disk.
            run.bundles.change_spare()
        until = time.monotonic() + rng.uniform(2, 4)
        while time.monotonic() < until:
            fill()  # Takes up again whatever a worker frees.
            time.sleep(0.02)
    ballast.unlink()


@fault("disk", 2)
def damage_git_cache(run, rng):
    for path in sorted(rng.choice(run.rig.homes).glob("git/repositories/*/*")):
        with suppress(FileNotFoundError), path.open("r+b") as file:
            place, dice = int(rng.random() * os.fstat(file.fileno()).st_size), rng.random()
            if dice < 0.1:
                file.truncate(place)
            elif dice < 0.25:
                file.seek(place)
                file.write(rng.randbytes(8))
            elif dice < 0.3:
                path.unlink()


@fault("disk", 1)
def delete_git_cache(run, rng):
    shutil.rmtree(rng.choice(run.rig.homes) / "git", ignore_errors=True)
