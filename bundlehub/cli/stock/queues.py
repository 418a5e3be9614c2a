"""The commands that deal with location queues."""

import click

from ...brokers.exchange import Refused
from ...errors import DatabaseUnavailable
from ...models.installation import Alert
from ...models.queues.unrouted import Kept
from ...settings import get_settings
from ...stock.queues.declaring import DELETED, Declarer, cannot_bind
from ...stock.queues.topology import topology_of
from ...stock.queues.unrouted import move_kept
from ..output import complain, json_option, note, print_json, print_line, print_table
from .rows import print_rows


@click.command()
@click.option("--drop-kept", metavar="ROUTING_KEY", help="Delete the messages kept for this routing key.")
@click.option("--drop-queue", "retired", metavar="NAME", help="Delete a queue that has left the settings.")
@click.option("--prune", is_flag=True, help="Remove the bindings that these settings no longer have.")
@click.option("--take-over", is_flag=True, help="Claim the exchange and queues from another installation.")
@click.option("--show-kept", metavar="ROUTING_KEY", help="Print the messages kept for this routing key.")
@click.option("--move-kept", "move", nargs=2, metavar="KEY NEW_KEY", help="Deliver them under another key.")
@json_option
def queues_command(
    drop_kept: str | None,
    retired: str | None,
    show_kept: str | None,
    move: tuple[str, str] | None,
    prune: bool,
    take_over: bool,
    as_json: bool,
) -> None:
    """It checks the settings and declares the queues, so that publishers can start before any worker."""
    from ...runtime.app import app
    from ...stock.queues.location_actor import check_layout  # Publishing needs no actor.

    topology = topology_of(get_settings())
    check_layout(topology.queues)
    if show_kept is not None:
        print_rows(
            Kept.show(show_kept), ["At", "Message_id", "Body"], as_json, f"Nothing is kept for {show_kept}."
        )
        return
    queues, declarer = topology.queues.values(), Declarer(topology, app.broker)
    if take_over:
        declarer.take_over()
    declarer.refuse_if_taken()
    if move:
        note(f"Moved {move_kept(*move)} kept for {move[0]} to {move[1]}.")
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
        print_line(f"No queues. Add `locations` or `channels` to {topology.settings.origin('locations')}.")
    try:
        refused = declarer.declare(queues).refused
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
    for reason in refused.values():
        complain(str(Refused(reason)))
    if declarer.missing or refused:
        raise SystemExit(1)
