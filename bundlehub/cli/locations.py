"""The commands that deal with location queues."""

import os
from typing import BinaryIO

import click

from ..errors import BadInput, DatabaseUnavailable
from ..locations.declaring import DELETED, Declarer, cannot_bind
from ..locations.publishing import publish, publish_many, takers
from ..locations.topology import topology_of
from ..models.installation import Alert
from ..models.kept import Kept
from ..settings import get_settings
from ..stock.cells import Spelling
from ..stock.files import FIELDS, read_bodies
from ..stock.layout import BUILT_IN
from .output import complain, json_option, note, print_json, print_line, print_table


@click.command()
@click.option("--drop-kept", metavar="ROUTING_KEY", help="Delete the messages kept for this routing key.")
@click.option("--drop-queue", "retired", metavar="NAME", help="Delete a queue that has left the settings.")
@click.option("--prune", is_flag=True, help="Remove the bindings that these settings no longer have.")
@click.option("--take-over", is_flag=True, help="Claim the exchange and queues from another installation.")
@json_option
def queues_command(
    drop_kept: str | None, retired: str | None, prune: bool, take_over: bool, as_json: bool
) -> None:
    """It checks the settings and declares the queues, so that publishers can start before any worker."""
    from ..locations.generated import check_layout  # Publishing needs no actor.
    from ..runtime.app import app

    topology = topology_of(get_settings())
    check_layout(topology.queues)
    queues, declarer = topology.queues.values(), Declarer(topology, app.broker)
    if take_over:
        declarer.take_over()
    declarer.refuse_if_taken()
    if drop_kept is not None:
        note(f"Dropped {Kept.drop(drop_kept)} kept for {drop_kept}.")
    if retired is not None:
        topology.drop_queue(retired)
        note(f"Deleted {retired} and its messages.")
    if as_json:
        print_json([{"queue": q.queue, "actor": q.actor, "bindings": q.bindings} for q in queues])
    elif queues:
        print_table(
            ["Queue", "Actor", "Bindings"], [(q.queue, q.actor, " ".join(q.bindings)) for q in queues]
        )
    else:
        print_line(f"No queues. Add `locations` or `channels` to {topology.settings.file}.")
    try:
        declarer.declare(queues)
    except DatabaseUnavailable:
        note("The queues were declared, but whose they are could not be checked.")
        raise
    for name, binding in topology.left_over():
        if prune:
            topology.unbind(name, binding)
        fate = "is unbound" if prune else "is not in these settings, and stays until you give --prune"
        note(f"{name}: the binding {binding} {fate}.")
    for kept in Kept.summary():
        note(f"Kept for want of a queue: {kept['messages']} for {kept['routing_key']}.")
    for state in topology.retired_queues():
        fix = "put it back, or delete it with --drop-queue"
        note(f"{state.queue} has left the settings and still collects ({state.depth} waiting); {fix}.")
    for text in (deletions := Alert.standing(DELETED)).values():
        note(f"warning: {text}")
    Alert.withdraw(deletions)
    for name in sorted(declarer.missing):
        complain(cannot_bind(name))
    if declarer.missing:
        raise SystemExit(1)


@click.command()
@click.argument("routing_key")
@click.argument("body", metavar="[JSON]", required=False)
@click.option("--file", type=click.File("rb"), help="JSON Lines, a JSON array or CSV; - is standard input.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The table's decimal mark, if it is unclear.")
@click.option("--date-format", metavar="FORMAT", help="How the table writes times, as '%d/%m/%Y %H:%M'.")
@click.option("--encoding", metavar="NAME", help="The file's encoding, if it is not Unicode, as cp1252.")
@json_option
def publish_command(
    routing_key: str,
    body: str | None,
    file: BinaryIO | None,
    decimal: str | None,
    date_format: str | None,
    encoding: str | None,
    as_json: bool,
) -> None:
    """Every update is checked first, and a file with one bad row publishes nothing."""
    if (body is None) == (file is None):
        raise click.UsageError("give either JSON or --file")
    topology = topology_of(get_settings())
    homes = [queue for queue in takers(topology, routing_key) if queue.is_home_of(routing_key)]
    # A handler has a form of its own, so only what we store is checked.
    stored = [queue.type for queue in homes if not queue.builder.handler]
    kinds = stored if homes else [routing_key.partition(".")[0]]
    kind = next((kind for kind in kinds if kind in BUILT_IN), None)
    # Asked first, so that a fault here is not taken for a failure to publish.
    unserved = [
        state.queue for state in topology.queue_states([q.queue for q in homes]) if not state.consumers
    ]
    if file is None:
        data = os.fsencode(body or "")
        if kind:
            topology.reader.update(kind, data, "the message_id to come")
        else:
            topology.reader.json(data)
        publish(routing_key, data)
        count = 1
    else:
        try:
            bodies = read_bodies(file.read(), kind, topology.reader, Spelling(decimal, date_format), encoding)
        except BadInput as error:
            raise BadInput(f"{file.name}: {error}. Nothing was published.") from None
        if kind and (
            unknown := [name for name in topology.reader.json(bodies[0]) if name not in FIELDS[kind]]
        ):
            note(f"Ignoring {', '.join(unknown)}; the fields of {kind} are {', '.join(FIELDS[kind])}.")
        publish_many(topology, routing_key, bodies)
        count = len(bodies)
    if not homes:
        note(f"{routing_key} has no queue yet; its messages are kept until it has.")
    elif unserved:
        note(f"No worker serves {unserved[0]}, so its messages wait; start: dramatiq bundlehub.actors")
    if as_json:
        print_json({"routing_key": routing_key, "published": count, "kept": not homes})
    else:
        print_line(f"Published {count:,} {'message' if count == 1 else 'messages'} to {routing_key}.")
