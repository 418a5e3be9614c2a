"""Imports a file: finds the queues for its rows, checks all rows, and sends them or makes a dry run."""

import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import IO, Any, Literal

from msgspec import structs

from ...brokers.exchange import Delivery
from ...chunks import chunks_by_size
from ...clock import stamp_now
from ...errors import BadInput, Lasting
from ...models.stock.changes import Change
from ...models.stock.decimals import encode
from ...models.stock.snapshots import skus_in_stock, would_zero_most
from ...models.stock.updates import Message
from ...models.stock.writing import rehearse
from ..layout import BUILT_IN, Builder, Queue
from ..messages import mapping as mappings
from ..messages.bodies import at_line
from ..messages.location_names import NOWHERE, Places
from ..messages.questions import option_of
from ..messages.row_format import find_columns
from ..queues.headers import headers_of
from ..queues.intake import Intake
from ..queues.publishing import send, takers
from ..queues.topology import Topology
from .cells import Spelling
from .formats import Documents, open_file
from .packing import Packer, Parcel
from .recognising import recognised
from .row_checks import Import
from .tables import Table

BYTES_PER_SEND = 2 * 1024 * 1024
MESSAGE_OVERHEAD = 1000  # What a message costs beyond its body, in bytes.


@dataclass(frozen=True)
class Options:
    """The options of `publish --file`."""

    sender: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    sum_over: Sequence[str] = ()
    only: Mapping[str, Sequence[str]] = field(default_factory=dict)
    constants: Mapping[str, str] = field(default_factory=dict)
    units: Sequence[str] = ()
    skip_empty: bool = False
    counted: Literal["opening", "closing"] | None = None
    at: str | None = None
    snapshot: bool = False
    force: bool = False
    skip_missing_sku: bool = False
    no_adapter: bool = False
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_format: str | None = None

    def as_mapping(self) -> mappings.Mapping:
        return mappings.Mapping(
            fields=dict(self.columns),
            ignore=tuple(self.ignore),
            only={name: tuple(values) for name, values in self.only.items()},
            sum_over=tuple(self.sum_over),
            constants=dict(self.constants),
            units=tuple(self.units),
            skip_empty=self.skip_empty,
            counted=self.counted,
        )


class Destination:
    """The queues that a routing key leads to. A type alone leads to all of that type."""

    def __init__(self, topology: Topology, key: str) -> None:
        self.topology, self.key = topology, key
        self.homes = [queue for queue in takers(topology, key) if queue.is_home_of(key)]
        self.is_type = not self.homes and key in BUILT_IN
        if self.is_type:
            self.homes = [queue for queue in topology.queues.values() if queue.type == key]
            if not self.homes or self.homes[0].builder.handler:
                raise BadInput(f"the settings have no place whose {key} is stored; give a whole routing key")
        stored = [queue for queue in self.homes if not queue.builder.handler] or self._to_come()
        #: The queues by place. It is empty if only handlers get the messages, since those have their own
        #: format.
        self.queues = {queue.place: queue for queue in stored if queue.type == stored[0].type}
        self.intake = Intake(topology, stored[0]) if stored else None

    def key_of(self, place: str | None) -> str:
        return self.key if place is None else self.queues[place].queue

    def _to_come(self) -> list[Queue]:
        """Make up the queue of a place that is not in the settings yet, so that its rows are checked too."""
        kind, _, place = self.key.partition(".")
        sibling = next((queue for queue in self.topology.queues.values() if queue.type == kind), None)
        if self.homes or kind not in BUILT_IN or (sibling and sibling.builder.handler):
            return []
        city, _, location = place.partition(".")
        where: dict[str, Any] = {"city": city, "location": location} if location else {"channel": place}
        builder, senders = (sibling.builder, sibling.senders) if sibling else (Builder(), {})
        return [Queue(self.key, (), "", kind, builder, **where, senders=senders)]


class Shipment:
    """A file of a built-in type, checked and packed. Making one raises if any row is wrong."""

    def __init__(self, to: Destination, path: Path, options: Options, spool: IO[bytes]) -> None:
        assert to.intake
        self.to, self.intake, self.started = to, to.intake, stamp_now()
        self.sender = options.sender
        self.file = _open(to, to.intake, path, options)
        keys = [queue.queue for queue in to.queues.values()] if to.is_type else [to.key]
        goes_to_handler = any(queue.builder.handler for key in keys for queue in takers(to.topology, key))
        self.packer = Packer(self.file, to.topology.reader, spool, goes_to_handler, options.force)
        self.packer.pack()
        self.rows = sum(parcel.rows for parcel in self.packer.parcels)
        self.sent: list[Parcel] = []
        self.parcels_of: dict[str | None, list[Parcel]] = defaultdict(list)
        for parcel in self.packer.parcels:
            self.parcels_of[parcel.place].append(parcel)

    def check_whole(self) -> None:
        """Refuse a snapshot that looks truncated while the operator is watching.

        The worker checks it exactly.
        """
        for place, (at, _) in self.file.times.items():
            listed = sum(parcel.rows for parcel in self.parcels_of[place])
            for name in [place] if place else self.to.queues:
                in_stock = skus_in_stock(name, self.started if at is None else at)
                if would_zero_most(in_stock - listed, in_stock, listed):
                    raise BadInput(
                        f"the snapshot has {listed:,} SKUs where {name} has {in_stock:,} in stock, as if"
                        " it were cut off; --dry-run shows what it would zero, and --force applies it"
                    )

    def send(self) -> None:
        """If this raises, `sent` has the parcels that the broker confirmed."""
        name, headers = uuid.uuid4().hex, {"sent": str(self.started), **headers_of(self.sender)}
        numbers = count(1)
        bodies = self.packer.bodies()
        for chunk in chunks_by_size(bodies, lambda each: len(each[1]) + MESSAGE_OVERHEAD, BYTES_PER_SEND):
            deliveries = [
                Delivery(self.to.key_of(parcel.place), body, f"{name}-{next(numbers)}", headers=headers)
                for parcel, body in chunk
            ]
            send(self.to.topology, deliveries)
            self.sent += (parcel for parcel, _ in chunk)

    def rehearse(self, watch: Callable[[list[Change]], None]) -> Iterator[str]:
        """Make a dry run. `watch` gets the changes, and the reasons for any refusals are yielded."""
        for place, queue in self.to.queues.items():
            if parcels := sorted(self.parcels_of[None] + self.parcels_of[place], key=lambda each: each.start):
                for reason in rehearse(queue.type, place, self._messages(queue, parcels), watch):
                    yield f"{place}: {reason}"

    def _messages(self, queue: Queue, parcels: list[Parcel]) -> Iterator[Message]:
        intake = Intake(self.to.topology, queue)
        for n, (_, body) in enumerate(self.packer.bodies(parcels)):
            message = intake.read(Delivery(queue.queue, body), self.started)
            message.arrival, message.sent = stamp_now() + n, self.started
            yield message


def handler_bodies(topology: Topology, path: Path, options: Options) -> list[bytes]:
    """Return each row as a body for a handler, with the file's own column names and text."""
    source = open_file(
        path, None, Spelling(), topology.settings.limits.json_depth, options.encoding, options.sheet
    )
    bodies = []
    for number, row in source.rows():
        try:
            if not isinstance(row, dict):
                raise BadInput("it is no JSON object")
            bodies.append(encode(row))
            topology.reader.check_size(bodies[-1])
        except Lasting as error:
            raise at_line(f"{getattr(source, 'unit', 'line')} {number}", error) from None
    if not bodies:
        raise BadInput("it has no rows")
    return bodies


def _open(to: Destination, intake: Intake, path: Path, options: Options) -> Import:
    form, depth = intake.form_of(options.sender), to.topology.settings.limits.json_depth
    for key, mistake in options.as_mapping().mistakes(form.kind):
        raise BadInput(f"{option_of(key)}: {mistake}")
    aliases = {
        alias: form.places.one(name, "--alias") if name else NOWHERE
        for alias, name in options.aliases.items()
    }
    mapping = form.mapping | options.as_mapping()
    is_adapted = bool(mapping.adapter) and not options.no_adapter
    form = replace(
        form,
        places=Places(form.places.places, {**form.places.aliases, **aliases}),
        mapping=structs.replace(mapping, fields={}) if is_adapted else mapping,
        origin="",
    )
    source: Table | Documents
    export = None
    if is_adapted:
        try:
            bodies = intake.adapt(
                Delivery(to.key, path.read_bytes(), headers=headers_of(options.sender)), stamp_now()
            )
        except BadInput as error:
            raise BadInput(f"{error}; --no-adapter reads a file as JSON or a table") from None
        source = Documents(lambda: enumerate(bodies, 1), "item")
    else:
        spelling = Spelling(options.decimal, options.date_format)
        source, export = recognised(
            lambda form: open_file(path, form, spelling, depth, options.encoding, options.sheet), form
        )
    for their in (*options.columns.values(), *options.only) if isinstance(source, Table) else ():
        if isinstance(source, Table) and not find_columns(their, source.header):
            raise BadInput(
                f"it has no column {their!r}, but {', '.join(map(repr, filter(None, source.header)))}"
            )
    return Import(
        source,
        source.form if isinstance(source, Table) and source.form else form,
        to.queues,
        to.is_type,
        next((place for place, queue in to.queues.items() if queue.queue == to.key), None),
        options.at,
        options.snapshot,
        options.skip_missing_sku,
        export.name if export else None,
    )
