"""What must be true once the faults are over. These only read."""

import json
from collections import Counter, defaultdict
from decimal import Decimal

from bundlehub import find_bundles, get_prices, get_stock
from bundlehub.brokers import build_broker
from bundlehub.models.bundles.bundle import Bundle
from bundlehub.models.bundles.git_data import Commit, Readme, Tag
from bundlehub.models.bundles.nights import Night
from bundlehub.models.bundles.runs import Run
from bundlehub.models.queues.failures import Failure
from bundlehub.models.queues.unrouted import Kept
from bundlehub.models.stock.prices import Price
from bundlehub.operations.health import report
from bundlehub.settings import get_settings

from .stock import PLACES


def unfinished(run):
    """The work that is still under way."""
    queues = [f"{kind}.city.{place}" for kind in ("inventory", "pricing") for place in PLACES] + [
        "orders",
        "audit",
    ]
    states = build_broker(get_settings()).queue_states(queues)
    return [
        *(f"{each.bundle.name} is at {each.stage}" for each in Run.with_bundles(Run.stage.is_null(False))),
        *(f"{name} has opened no run" for name in run.bundles.unheard()),
        *(f"night {night.day} is open" for night in Night.unfinished()),
        *(f"{state.queue} holds {state.depth}" for state in states if state.depth),
        *(f"messages are kept for {queue}" for queue in Kept.awaited_queues()),
        *(f"messages are kept for {each['routing_key']}" for each in Kept.summary()),
    ]


def bundles(run):
    heads = dict(Commit.select(Commit.bundle, Commit.sha).where(Commit.position == 0).tuples())
    readmes = {readme.bundle_id: readme.text.strip() for readme in Readme.select()}
    tags = defaultdict(dict)
    for tag in Tag.select():
        tags[tag.bundle_id][tag.name] = tag.sha
    stored = {
        each.name: (each.status, each.score is not None, each.stars)
        + (heads.get(each.id), tags[each.id], readmes.get(each.id))
        for each in Bundle.select()
    }
    wanted = {name: ("active", True, run.bundles.stars[name], *seen) for name, seen in run.in_git.items()}
    doubles = ["a bundle is there twice"] * (Bundle.select().count() - len(stored))
    return _differences(stored, wanted) + doubles


def stage(run):
    """The user's stage saw each bundle's last head, under an id that it got for no other bundle."""
    notes, problems = _notes(run, "stage"), []
    for bundle in Bundle.select():
        kept = bundle.extras.get("witness", {})
        if kept.get("head") != run.in_git[bundle.name][0] or notes[kept["id"]] != {bundle.name}:
            problems.append(f"{bundle.name}: {kept}")
    return problems


def pipelines(run):
    """Each hand-made pipeline reached its last actor, with its bundle's name."""
    notes = _notes(run, "pipeline")
    return [
        f"{ticket} of {name}: {notes[ticket]}"
        for ticket, name in run.bundles.composed.items()
        if notes[ticket] != {name}
    ]


def handler(run):
    """Each order was handled, under an id of its own. One with no message_id gets an id for each sending."""
    notes, ids = _notes(run, "handler"), defaultdict(set)
    for id, orders in notes.items():
        for order in orders:
            ids[order].add(id)
    return [f"{id} was given to the orders {orders}" for id, orders in notes.items() if len(orders) > 1] + [
        f"order {order}, sent {message.sent} times, had the ids {ids[order] or None}"
        for order, message in run.stock.orders.items()
        if not (ids[order] == {message.id} if message.id else 0 < len(ids[order]) <= message.sent)
    ]


def audit(run):
    """The queue that only listens heard of every message under its binding."""
    heard = _notes(run, "audit")
    return [
        each.id for each in run.stock.messages if each.key == "pricing.city.stamped" and each.id not in heard
    ]


def status(run):
    """It is unhealthy for the broken messages and a deleted exchange, and for nothing that is over."""
    return [each for each in report()["problems"] if not ("set aside;" in each or "was deleted" in each)]


def stock(run):
    stored = {(row.location, row.sku): row.quantity for row in get_stock()}
    return _differences(stored, run.stock.expected("inventory"))


def prices(run):
    stored = {(row.place.partition(".")[2], row.sku): Decimal(row.price) for row in Price.select()}
    return _differences(stored, run.stock.expected("pricing"))


def events(run):
    """Less their repeats, the events of each row lead from nothing to what is stored, with no gap."""
    path, first, heard, problems = run.rig.folder / "subscriber.jsonl", {}, {}, []
    for line in path.read_text().split("\n")[:-1] if path.exists() else ():
        id, event = json.loads(line)
        subject, before, after = tuple(event[0]), *(each and Decimal(each) for each in event[1:])
        if id not in first and before != after:  # If the two are equal, it is a correction.
            if before != heard.get(subject):
                problems.append(
                    f"{subject} was at {heard.get(subject)}, and then went from {before} to {after}"
                )
            heard[subject] = after
        if first.setdefault(id, event) != event:
            problems.append(f"{id} was given to {first[id]} and to {event}")
    return problems + _differences(heard, _values_with_events())


def mirror(run):
    """A copy of each `after` equals the database, although it was emptied and filled again by a replay."""
    path, copied = run.rig.folder / "mirror.jsonl", {}
    for line in path.read_text().split("\n")[:-1] if path.exists() else ():
        subject, after = json.loads(line)[1]
        copied[tuple(subject)] = Decimal(after)
    return _differences(copied, _values_with_events())


def _values_with_events():
    stored = {("stock.changed", row.location, row.sku): row.quantity for row in get_stock()}
    stored |= {("price.changed", row.location, row.sku): row.price for row in get_prices()}
    stored |= {("bundle.scored", None, each.name): each.score for each in find_bundles()}
    return stored


def failures(run):
    rows, wanted = list(Failure.select()), run.stock.expected_failures()
    stored = Counter((row.queue, bytes(row.body)) for row in rows if row.reason)
    reasons = {(row.queue, bytes(row.body)): row.reason for row in rows}
    surplus = [f"set aside: {key[0]}: {reasons[key]}" for key in stored - wanted]
    return surplus + [f"not set aside: {key}" for key in wanted - stored]


CHECKS = (
    *(unfinished, bundles, stage, pipelines, handler, audit),
    *(stock, prices, events, mirror, failures, status),
)


def ask_git(repo):
    """The head, the tags and the README, from the real git."""
    lines = repo.git("show-ref", "--head", "--tags", "--dereference").replace("^{}", "").splitlines()
    refs = {name.removeprefix("refs/tags/"): sha for sha, name in map(str.split, lines)}
    return refs.pop("HEAD"), refs, repo.git("show", "HEAD:README.md")


def _notes(run, who):
    notes, path = defaultdict(set), run.rig.folder / f"{who}.jsonl"
    for line in path.read_text().split("\n")[:-1] if path.exists() else ():
        id, work = json.loads(line)
        notes[id].add(work)
    return notes


def _differences(stored, wanted):
    keys = sorted(stored.keys() | wanted.keys())
    return [
        f"{key}: {stored.get(key)}, not {wanted.get(key)}"
        for key in keys
        if stored.get(key) != wanted.get(key)
    ]
