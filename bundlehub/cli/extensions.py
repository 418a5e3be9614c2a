"""`rules` and `subscribers`: what users' code has added to the installation."""

from collections.abc import Collection

import click

from ..errors import BadInput
from ..models.bundles.known_rules import KnownRule
from ..models.queues.events import REPLAYING, EventBatch, Subscription
from ..runtime.app import app
from ..runtime.events.event import check_replayable
from ..scoring.registry import RULES
from .output import json_option, note, print_json, print_table


@click.command("rules")
@click.option("--forget", metavar="NAME", help="Retire a rule whose code is gone.")
@json_option
def rules_command(forget: str | None, as_json: bool) -> None:
    """No process scores a bundle while it lacks one of these."""
    if forget:
        _check_known("rule", forget, KnownRule.modules())
        KnownRule.forget([forget])
        note(f"forgot {forget}; a process that still loads it brings it back")
    app.import_modules()
    modules = {name: each.module for name, each in RULES.items()}
    weights = {name: each.weight for name, each in RULES.items()} | app.settings.weights
    rows = [
        {"rule": name, "weight": weights.get(name), "module": module, "loaded": name in RULES}
        for name, module in (modules | KnownRule.modules() | modules).items()
    ]
    if as_json:
        print_json(rows)
    elif not forget:
        lines = ([*list(row.values())[:3], "yes" if row["loaded"] else "no"] for row in rows)
        print_table(("Rule", ">Weight", "Module", "Loaded here"), lines)


@click.command("subscribers")
@click.option("--forget", metavar="NAME", help="End a subscription whose code is gone, and drop its events.")
@click.option("--replay", metavar="NAME", help="Send this subscriber an event for every row that exists.")
@json_option
def subscribers_command(forget: str | None, replay: str | None, as_json: bool) -> None:
    """Events are recorded for each of these, whether or not a worker runs it."""
    if forget and replay:
        raise click.UsageError("give --forget or --replay, not both")
    if replay:
        _replay(replay)
    if forget:
        _check_known("subscriber", forget, [row["subscriber"] for row in Subscription.summary()])
        Subscription.forget(forget)
        note(f"forgot {forget}; a process that still loads it brings it back")
    rows = Subscription.summary()
    if as_json:
        print_json(rows)
    elif not (forget or replay):
        lines = (
            (
                row["subscriber"],
                "yes" if row["served"] else "no",
                f"{row['waiting']} and a replay" if row["replaying"] else row["waiting"],
                row["since"],
                " ".join(row["events"]),
            )
            for row in rows
        )
        print_table(("Subscriber", "Served", ">Waiting", "Since", "Events"), lines, empty="No subscribers.")


def _replay(name: str) -> None:
    subscriptions = Subscription.current()
    _check_known("subscriber", name, subscriptions)
    check_replayable(name, subscriptions[name])
    if Subscription.get_or_none(Subscription.subscriber == name) is None:
        Subscription.enrol(name)  # No worker has run it yet, and the changes must be recorded from now on.
        if name in REPLAYING:
            note(f"{name} begins with a replay, once a worker runs it")
            return
    EventBatch.add_replay(name, subscriptions[name])
    note(f"queued a replay for {name}, behind the events that wait for it")


def _check_known(what: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise BadInput(f"no {what} of yours is called {name[:100]}; there are: {', '.join(known) or 'none'}")
