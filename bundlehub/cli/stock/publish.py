"""The command that sends one update, or a file of them."""

import io
import os
import pickle
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import click
from dramatiq.errors import BrokerConnectionError

from ...brokers.exchange import Delivery
from ...clock import stamp_now, to_moment
from ...errors import BadInput, DatabaseUnavailable, LimitExceeded
from ...models.stock.decimals import encode
from ...models.stock.level_arithmetic import plain
from ...settings import get_settings
from ...stock.files.importing import Destination, Options, Shipment, handler_bodies
from ...stock.files.row_checks import EMPTY
from ...stock.messages.update_types import FIELDS
from ...stock.queues.headers import headers_of
from ...stock.queues.intake import Intake
from ...stock.queues.publishing import publish, queues_for, send
from ...stock.queues.topology import topology_of
from ...stock.records import OPTIONAL_PRICE_FIELDS
from ..output import complain, json_option, note, print_json, print_line
from .rows import print_rows

_DIFFERENCES = ["SKU", "City", "Location", "Channel", "Currency", ">Before", ">After"]


def _pairs(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if any("=" not in value for value in values):
        raise click.BadParameter(f"write {option.metavar}")
    return {name.strip(): other.strip() for name, _, other in (value.partition("=") for value in values)}


def _lists(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for value in values:
        for name, other in _pairs(context, option, (value,)).items():
            found.setdefault(name, []).append(other)
    return found


@click.command()
@click.argument("routing_key")
@click.argument("body", metavar="[JSON]", required=False)
@click.option("--file", type=click.File("rb"), help="CSV, XLSX or JSON; - is standard input.")
@click.option("--sender", metavar="NAME", help="Read it with this sender's mapping from the settings.")
@click.option(
    "--column",
    "columns",
    multiple=True,
    callback=_pairs,
    metavar="FIELD=COLUMN",
    help="Our field, and the column that holds it.",
)
@click.option(
    "--alias",
    "aliases",
    multiple=True,
    callback=_pairs,
    metavar="NAME=CITY.LOCATION",
    help="The file's name for a location. NAME= leaves its rows out.",
)
@click.option("--ignore", multiple=True, metavar="COLUMN", help="A column that does not matter; '*' for all.")
@click.option(
    "--only",
    multiple=True,
    callback=_lists,
    metavar="COLUMN=VALUE",
    help="Pass over the rows that have another value in this column.",
)
@click.option(
    "--constant",
    "constants",
    multiple=True,
    callback=_pairs,
    metavar="FIELD=VALUE",
    help="A value for the rows that have none, as currency=EUR.",
)
@click.option("--unit", "units", multiple=True, metavar="UNIT", help="A unit in which stock is kept, as kg.")
@click.option(
    "--sum-over", multiple=True, metavar="COLUMN", help="Add up a SKU's rows that differ in this column."
)
@click.option(
    "--counted", type=click.Choice(["opening", "closing"]), help="What a count with only a date means."
)
@click.option("--at", metavar="TIME", help="The time of the rows that have none.")
@click.option("--snapshot", is_flag=True, help="The file is all that its locations hold; the rest is zero.")
@click.option("--force", is_flag=True, help="Apply a snapshot even if it zeroes most of a location.")
@click.option("--dry-run", is_flag=True, help="Show what would change, and send nothing.")
@click.option("--skip-empty", is_flag=True, help="Leave out the rows that have no SKU, quantity or price.")
@click.option("--skip-missing-sku", is_flag=True, help="Leave out only the rows that have no SKU.")
@click.option("--no-adapter", is_flag=True, help="Read the file without the builder's adapter.")
@click.option("--sheet", metavar="NAME", help="The workbook's sheet, if several have a table.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The table's decimal mark, if it is unclear.")
@click.option("--date-format", metavar="FORMAT", help="How the table writes times, as '%d/%m/%Y %H:%M'.")
@click.option("--encoding", metavar="NAME", help="The file's encoding, if it is not Unicode, as cp1252.")
@json_option
def publish_command(
    routing_key: str, body: str | None, file: IO[bytes] | None, dry_run: bool, as_json: bool, **given: Any
) -> None:
    """Every update is checked first, and a file with one bad row publishes nothing.

    With only a type as ROUTING_KEY, such as inventory, each row goes to the location that it names.
    """
    if (body is None) == (file is None):
        raise click.UsageError("give either JSON or --file")
    to, options = Destination(topology_of(get_settings()), routing_key), Options(**given)
    if options.sender is not None:
        queues_for(to.topology, routing_key, options.sender)
    left_out = 0
    # Ask for the consumers before sending. An error here afterwards would look as if publishing had failed.
    states = [] if dry_run else to.topology.queue_states([queue.queue for queue in to.homes])
    if file is None and not (dry_run or to.is_type or any((given | {"sender": None}).values())):
        count = _send_body(to, os.fsencode(body or ""), options.sender)
    else:
        with tempfile.TemporaryDirectory() as folder, open(Path(folder, "bodies"), "w+b") as spool:
            # Work on a copy: a pipe cannot be read twice, and a file may change between two readings.
            with (path := Path(folder, "rows")).open("wb") as copy:
                shutil.copyfileobj(file or io.BytesIO(os.fsencode(body or "")), copy)
            try:
                checked = _check(to, path, options, spool, dry_run)
            except (BadInput, LimitExceeded) as error:
                raise BadInput(
                    f"{file.name if file else 'the body'}: {error}. Nothing was published."
                ) from None
            if isinstance(checked, list):
                headers = headers_of(options.sender)
                send(
                    to.topology,
                    [Delivery(routing_key, each, uuid.uuid4().hex, headers=headers) for each in checked],
                )
                count = len(checked)
            elif dry_run:
                _dry_run(checked, as_json)
                return
            else:
                count, left_out = _send_file(checked), checked.file.left_out.total()
    if not to.homes:
        note(f"{routing_key} has no queue yet; its messages are kept until it has.")
    elif unserved := [state.queue for state in states if not state.consumers]:
        note(f"No worker serves {unserved[0]}, so its messages wait; start: dramatiq bundlehub.actors")
    if as_json:
        result = {"routing_key": routing_key, "published": count, "kept": not to.homes}
        print_json(result | ({"left_out": left_out} if left_out else {}))
    else:
        print_line(f"Published {count:,} {'update' if count == 1 else 'updates'} to {routing_key}.")


def _send_body(to: Destination, data: bytes, sender: str | None) -> int:
    """Check the body as each receiving queue would, send it unchanged, and return its number of updates."""
    delivery = Delivery(to.key, data, "the message_id to come", headers=headers_of(sender))
    counts = [
        len(Intake(to.topology, queue).read(delivery, stamp_now()).updates) for queue in to.queues.values()
    ]
    if not counts:
        to.topology.reader.json(data)
    publish(to.key, data, sender=sender)
    return max(counts, default=1)


def _check(
    to: Destination, path: Path, options: Options, spool: IO[bytes], dry_run: bool
) -> Shipment | list[bytes]:
    if not to.intake:
        if dry_run or options != Options(
            sender=options.sender, encoding=options.encoding, sheet=options.sheet
        ):
            raise BadInput(f"{to.key} goes to a handler, so only --sender, --encoding and --sheet apply")
        return handler_bodies(to.topology, path, options)
    shipment = Shipment(to, path, options, spool)
    try:
        if not options.force:
            shipment.check_whole()
    except DatabaseUnavailable:
        pass  # Publishing needs no database, and the worker checks again.
    except BadInput as error:
        if not dry_run:
            raise
        note(f"It would be refused: {error}")
    file, kind = shipment.file, shipment.file.form.kind
    if file.export:
        note(f"Reading it as {file.export}.")
    elif ignored := [name for name in file.ignored if not file.form.mentions(name)]:
        note(f"Ignoring {', '.join(ignored)}; the fields of {kind} are {', '.join(FIELDS[kind])}.")
    for reason, number in file.left_out.items():
        note(f"Left out {number:,} of its rows, which {reason}.")
    if file.snapshot and file.has_undated:
        note("With no time, a repeat of the last snapshot changes nothing; --at makes it a new count.")
    if file.snapshot and file.left_out[EMPTY] and file.form.mapping.skip_empty:
        note("A snapshot counts a SKU as zero if its only row is left out.")
    return shipment


def _send_file(shipment: Shipment) -> int:
    try:
        shipment.send()
    except (BrokerConnectionError, KeyboardInterrupt) as error:
        file, done = shipment.file, sum(parcel.rows for parcel in shipment.sent)
        cause = str(error) or "interrupted"
        complain(f"stopped after {done:,} of {shipment.rows:,} updates were confirmed: {cause}")
        advice = "Send the whole file again; what has arrived will not count twice."
        if file.has_undated and not file.has_movements:
            advice += f" Add --at {to_moment(shipment.started).isoformat()} to keep its time."
        note(advice + (" A location's snapshot is applied only once it is whole." if file.snapshot else ""))
        raise SystemExit(1) from None
    return shipment.rows


def _dry_run(shipment: Shipment, as_json: bool) -> None:
    """Print what would change. It goes to disk first, so that a slow pager keeps no database lock."""
    with tempfile.TemporaryFile() as spool:
        reasons = list(shipment.rehearse(lambda changes: pickle.dump(changes, spool)))
        print_rows(_differences(spool, as_json), _DIFFERENCES, as_json, "Nothing would change.")
    for reason in reasons:
        note(f"Would be set aside: {reason}")


def _differences(spool: IO[bytes], as_json: bool) -> Iterator[dict[str, Any]]:
    end = spool.tell()
    spool.seek(0)
    while spool.tell() < end:
        for change in pickle.load(spool):
            values = {"before": change.before, "after": change.after}
            if change.kind == "inventory":
                values = {name: None if value is None else plain(value) for name, value in values.items()}
            key = change.key
            if conditions := {name: key[name] for name in OPTIONAL_PRICE_FIELDS if name in key}:
                key = (
                    key if as_json else key | {"currency": f"{key['currency']} {encode(conditions).decode()}"}
                )
            yield key | values
