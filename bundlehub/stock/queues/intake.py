"""Reads the messages of one queue, with the field names or the adapter that its builder has."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any

from msgspec import structs

from ...brokers.exchange import Delivery
from ...brokers.topics import matches
from ...clock import to_moment
from ...errors import BadInput, Postponed
from ...jsontext import load_json
from ...models.stock.updates import Message
from ...redaction import explain
from ..layout import Queue
from ..messages.bodies import CHECKED, join_bodies, read_checked, read_message, to_body
from ..messages.row_format import RowFormat
from .handlers import Origin, load_handler
from .topology import Topology


class Intake:
    def __init__(self, topology: Topology, queue: Queue) -> None:
        self.topology, self.queue = topology, queue
        self.place = queue.place
        self._layout: object = None

    @property
    def form(self) -> RowFormat:
        """The queue's row format. It names all places, so it is rebuilt when the layout changes."""
        if self._layout is not self.topology.queues:
            self._layout, queue, builder = self.topology.queues, self.queue, self.queue.builder
            places, zone = self.topology.places_beside(queue), self.topology.reader.zone
            self._form = RowFormat(queue.type, places, zone, builder, f"builders.{queue.type}")
            self._adapted_form = replace(self._form, mapping=structs.replace(builder, fields={}))
        return self._form

    def read(self, delivery: Delivery, stamp: int, adapted: list[bytes] | None = None) -> Message:
        """Read one message, or raise a lasting error if it must be set aside.

        `adapted` is the result of `prepare`. Without it, the queue's adapter is called here.
        """
        queue, reader, key = self.queue, self.topology.reader, delivery.routing_key
        shared = None
        if queue.shared and key != queue.queue:
            shared = next((binding for binding in queue.shared if matches(binding, key)), None)
        if delivery.body.startswith(CHECKED):
            message = read_checked(self.form, reader.json(delivery.body))
            message.shared = shared
            return message
        if not queue.builder.adapter:
            form, body = self.form, reader.json(delivery.body)
        else:
            if adapted is None:
                adapted = self.prepare(delivery, stamp)
            form = self.form and self._adapted_form
            body = join_bodies(form, self._parse(adapted or []))
        return read_message(form, body, self.place, delivery.message_id, shared)

    def prepare(self, delivery: Delivery, stamp: int) -> list[bytes] | None:
        """Return the bodies that the adapter makes of a message, or None for one that needs no adapter."""
        if delivery.body.startswith(CHECKED):
            return None
        self.topology.reader.check_size(delivery.body)
        return self._call_adapter(delivery, stamp)

    def adapt(self, delivery: Delivery, stamp: int) -> list[Any]:
        """Return the adapter's bodies as parsed JSON, for input of any size."""
        return self._parse(self._call_adapter(delivery, stamp))

    def _parse(self, bodies: list[bytes]) -> list[Any]:
        return [
            load_json(body, self.topology.settings.limits.json_depth, parse_float=Decimal) for body in bodies
        ]

    def _call_adapter(self, delivery: Delivery, stamp: int) -> list[bytes]:
        """The bodies are written as JSON, so that a time or a float is read as it would be in a message."""
        queue, settings = self.queue, self.topology.settings
        origin = Origin.of(
            queue, delivery.routing_key, delivery.message_id or f"{queue.queue}:{stamp}", to_moment(stamp)
        )
        adapter = load_handler(queue, settings)
        try:
            bodies: Iterable[Any] | None = adapter(delivery.body, origin)
            if bodies is None:
                raise TypeError("it returned None; yield the bodies")
            found = [bodies] if isinstance(bodies, Mapping | str | bytes) else list(bodies)
        except Postponed:
            raise
        except (Exception, SystemExit) as error:
            raise BadInput(f"the adapter {queue.builder.adapter} failed: {explain(error)}") from None
        return [to_body(body) for body in found]
