"""What operators do to an installation that is at work."""

import json
import time

import yaml

from bundlehub import get_stock
from bundlehub.clock import stamp_now
from bundlehub.models.queues.failures import Failure
from bundlehub.models.queues.unrouted import Kept
from bundlehub.models.stock.movements import Movement
from bundlehub.models.stock.snapshots import Part, held_snapshot
from tests.support.hub import Process
from tests.support.shelves import put

from .faults import fault, server_fault
from .rig import insist
from .stock import Message


def _older(run):
    """The settings before the audit had its binding, and before there was a third location."""
    settings = yaml.safe_load(yaml.safe_dump(run.rig.settings))
    del settings["builders"]["audit"]["bindings"]
    settings["locations"]["city"].pop()
    return yaml.safe_dump(settings)


def _older_file(run):
    path = run.rig.folder / "older.yml"
    if not path.exists():
        path.write_text(_older(run))
    return {"BUNDLEHUB_CONFIG": str(path)}


def _run_worker(run, name, environment, seconds):
    rig = run.rig
    worker = Process(
        rig.workers[0].command, rig.folder, rig.folder / f"{name}.log", rig.environment | environment
    )
    try:
        until = time.monotonic() + seconds
        while worker.popen.poll() is None and time.monotonic() < until:
            rig.sleep_until(time.monotonic() + 0.2)
    finally:
        worker.kill()


@fault("operator", 0.5)
def declare_older_settings(run, rng):
    run.rig.command("queues", env=_older_file(run))


@fault("operator", 0.5, long_only=True)
def run_older_worker(run, rng):
    _run_worker(run, "older", _older_file(run), rng.uniform(4, 8))


@fault("settings", 0.5)
def half_write_settings(run, rng):
    path, next_path = run.rig.folder / "bundlehub.yml", run.rig.folder / "next.yml"
    for text, seconds in ((_older(run), rng.uniform(0.5, 3)), (yaml.safe_dump(run.rig.settings), 0)):
        next_path.write_text(text)
        next_path.replace(path)  # A worker that starts meanwhile must still find the servers.
        time.sleep(seconds)


@server_fault("operator", 0.5, long_only=True)
def start_second_installation(run, rng):
    """Whatever it consumed would be missing from our stock."""
    database = run.rig.folder / "staging.sqlite3"
    staging = {"BUNDLEHUB_NAMESPACE": "staging", "BUNDLEHUB_DATABASE_URL": f"sqlite:///{database}"}
    _run_worker(run, "staging", staging, 8)


@fault("operator", 0.5, setup="embedded")
def back_up_and_restore(run, rng):
    backup = str(run.rig.folder / "backup.zip")
    run.rig.command("backup", backup)
    insist(lambda: "Nothing was changed" in run.rig.attempt("restore", backup).stderr)
    run.rig.command("restore", backup, env={"BUNDLEHUB_HOME": str(run.rig.folder / "restored")})


@fault("mirror", 0.5)
def empty_the_mirror_and_replay(run, rng):
    (run.rig.folder / "mirror.jsonl").unlink(missing_ok=True)
    run.rig.command("subscribers", "--replay", "mirror")


@fault("deletion", 0.3, long_only=True)
def retry_all_failures(run, rng):
    """It takes turns with the deletions, since it could refill a queue that was drained to be deleted."""
    run.rig.command("failures", "retry")


@server_fault("deletion", 0.5)
def delete_exchange(run, rng):
    """What is sent before a worker has bound it again would be lost, so the stream waits for that."""
    with run.stock.paused:
        insist(lambda: _declare_exchange_anew(run))
        probe = run.stock.probe()
        while not run.stock.was_audited(probe):
            run.stock.publish([probe])
            run.rig.sleep_until(time.monotonic() + 0.5)


@server_fault("database", 0.3, long_only=True)
def declare_without_database(run, rng):
    """Once `queues` has said that it declared them, the stream goes on."""
    with run.stock.paused:
        run.rig.postgres.stop(run.rig.postgres.FAST)
        insist(lambda: _declare_exchange_anew(run))
        whole = {"BUNDLEHUB_CONFIG": str(run.rig.folder / "whole.yml")}
        insist(lambda: "were declared" in run.rig.attempt("queues", env=whole).stderr)
    time.sleep(rng.uniform(0.5, 2))
    run.rig.postgres.start()


def _declare_exchange_anew(run):
    with run.rig.connect() as connection:
        channel = connection.channel()
        channel.exchange_delete("bundlehub")
        return channel.exchange_declare("bundlehub", "topic", durable=True)


def drop_a_failure_twice(run):
    """The second time, as from another tab, it must not delete a failure that came between."""

    def fail(body):
        run.stock.publish([Message("inventory.city.stamped", body, body.decode())])
        run.stock.drain("stamped")
        return next(each.id for each in Failure.oldest_first() if bytes(each.body) == body)

    first = fail(b"not JSON")
    Failure.drop_many([first])
    fail(b"nor is this")
    return [f"failure {id} was dropped twice" for id in Failure.drop_many([first])]


def rename_with_a_disputed_movement(run):
    """One id with another change under each name is a failure, and moves the stock only once."""
    movement = {"sku": "disputed", "id": "order-7"}
    put("inventory.city.former", movement | {"change": -2})
    put("inventory.city.stamped", movement | {"change": -5})
    run.rig.command("location", "rename", "city.former", "city.stamped")
    found = [row.quantity for row in get_stock("disputed")]
    found += [each.queue for each in Failure.oldest_first() if "order-7" in each.reason]
    return [] if found == [-5, "inventory.city.stamped"] else [f"the stock and the failures are {found}"]


def merge_with_a_waiting_part(run):
    """The stock is added, and the part of a snapshot that was still incomplete is kept."""
    key = "inventory.city.annex"
    put(key, {"sku": "merged", "quantity": 7})
    put(key, {"snapshot": "late", "part": 1, "parts": 2, "items": [{"sku": "waiting", "quantity": 1}]})
    run.rig.command("location", "merge", "city.annex", "city.stamped")
    found = [(row.location, row.quantity) for row in get_stock("merged")]
    found += ["waiting" in kept["body"] for kept in Kept.show(key)]
    return [] if found == [("stamped", 7), True] else [f"the stock and the kept parts are {found}"]


def move_a_kept_count(run):
    """A queue of another type is refused, and the count then still reaches the right one."""
    key = "inventory.city.misspelt"
    run.stock.publish([Message(key, b'{"sku": "kept", "quantity": 3}', "kept")])
    insist(lambda: list(Kept.show(key)))
    if not run.rig.attempt("queues", "--move-kept", key, "orders").returncode:
        return ["a count was moved to the queue of a handler"]
    run.rig.command("queues", "--move-kept", key, "inventory.city.stamped")
    found = [row.quantity for row in insist(lambda: list(get_stock("kept")))]
    return [] if found == [3] else [f"the stock is {found}"]


def accept_a_snapshot_late(run):
    """A snapshot that was held for longer than its parts are usually stored still applies."""
    key, messages = "inventory.city.bare", []
    for part in (1, 2):
        body = {
            "snapshot": "held",
            "part": part,
            "parts": 2,
            "items": [{"sku": f"held-{part}", "quantity": 1}],
        }
        messages.append(Message(key, json.dumps(body).encode(), f"held-{part}"))
    run.stock.publish(messages)
    insist(lambda: held_snapshot(key))
    Part.forget(stamp_now() + 1)
    done = run.rig.attempt("location", "accept-snapshot", "city.bare")
    found = {row.sku for row in get_stock(city="city", location="bare") if row.quantity}
    return [] if found == {"held-1", "held-2"} else [f"{len(found)} SKUs are in stock: {done.stderr}"]


LONG_ENDING = (
    drop_a_failure_twice,
    rename_with_a_disputed_movement,
    merge_with_a_waiting_part,
    move_a_kept_count,
    accept_a_snapshot_late,
)


def retry_after_folding(run):
    """A movement that was set aside as a repeat must not apply once the first is folded.

    Returns what is wrong. It folds every movement, so it comes after all else.
    """
    key, sku = "inventory.city.stamped", "folded"
    bodies = [
        {"quantity": 100, "at": "2025-06-01T00:00:00Z"},
        {"change": -10, "id": "x", "at": "2025-06-02T00:00:00Z"},
        {"change": -10, "id": "x", "at": "2025-06-03T00:00:00Z"},
    ]
    messages = [
        Message(key, json.dumps({"sku": sku, **body}).encode(), f"f{n}") for n, body in enumerate(bodies)
    ]
    run.stock.publish(messages)
    run.stock.drain("stamped")
    while Movement.fold(stamp_now() + 10**6, 5000):
        pass
    ids = [str(each.id) for each in Failure.oldest_first() if bytes(each.body) == messages[2].body]
    if not ids:
        return ["the repeat was not set aside"]
    run.rig.command("failures", "retry", *ids)
    run.stock.drain("stamped")
    (quantity,) = (row.quantity for row in get_stock(sku))
    return [] if quantity == 90 else [f"{quantity}, not 90"]
