"""Reads the messages of one queue, each with the mapping of its sender or else of the builder."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from msgspec import structs

from ...brokers.exchange import Delivery
from ...brokers.topics import matches
from ...errors import BadInput, Postponed
from ...jsontext import load_json
from ...models.stock.updates import Message
from ...redaction import explain
from ..layout import Queue
from ..messages.bodies import CHECKED, read_checked, read_message, to_body
from ..messages.envelopes import join_bodies
from ..messages.location_names import Places
from ..messages.row_format import RowFormat
from .handlers import Origin, load_function
from .headers import PLACES, sender_of
from .topology import Topology


class Intake:
    def __init__(self, topology: Topology, queue: Queue, places: Places | None = None) -> None:
        """`places` are those that messages may name, if the topology's layout may be out of date."""
        self.topology, self.queue, self.place, self.places = topology, queue, queue.place, places
        self._layout: object = None
        self._forms: dict[tuple[str | None, bool], RowFormat] = {}

    def form_of(self, sender: str | None, *, is_adapted: bool = False) -> RowFormat:
        """Compile a mapping once. It names all places, so it is compiled again when the layout changes."""
        if self._layout is not self.topology.queues:
            self._layout, self._forms = self.topology.queues, {}
        if (form := self._forms.get((sender, is_adapted))) is None:
            queue = self.queue
            origin, mapping = queue.mapping_of(sender)
            if is_adapted:  # An adapter yields our field names.
                mapping = structs.replace(mapping, fields={})
            places = self.places or self.topology.places_beside(queue)
            form = RowFormat(queue.type, places, self.topology.reader.zone, mapping, origin)
            self._forms[sender, is_adapted] = form
        return form

    def read(self, delivery: Delivery, stamp: int, adapted: list[bytes] | None = None) -> Message:
        """Read one message, or raise a lasting error if it must be set aside.

        `adapted` is the result of `prepare`. Without it, any adapter is called here.
        """
        queue, key = self.queue, delivery.routing_key
        shared = None
        if queue.shared and key != queue.queue:
            shared = next((binding for binding in queue.shared if matches(binding, key)), None)
        if delivery.body.startswith(CHECKED):
            message = read_checked(self.form_of(None), self.topology.reader.json(delivery.body))
            message.shared = shared
            return message
        form, body = self.parse(delivery, stamp, adapted)
        places = delivery.headers.get(PLACES, "").split() if delivery.headers else ()
        return read_message(form, body, self.place, delivery.message_id, shared, places)

    def parse(self, delivery: Delivery, stamp: int, adapted: list[bytes] | None) -> tuple[RowFormat, Any]:
        """Return a message's JSON, after any adapter, and the format in which that is written."""
        sender = sender_of(delivery, self.queue) if delivery.headers else None
        form = self.form_of(sender)
        if not form.mapping.adapter:
            return form, self.topology.reader.json(delivery.body)
        if adapted is None:
            adapted = self.prepare(delivery, stamp)
        form = self.form_of(sender, is_adapted=True)
        return form, join_bodies(form, self._parse(adapted or []))

    def prepare(self, delivery: Delivery, stamp: int) -> list[bytes] | None:
        """Return the bodies that the adapter makes of a message, or None for one that needs no adapter."""
        if delivery.body.startswith(CHECKED):
            return None
        if not self.queue.mapping_of(sender_of(delivery, self.queue))[1].adapter:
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
        origin = Origin.of(self.queue, delivery, stamp)
        here, mapping = self.queue.mapping_of(origin.sender)
        adapter = load_function(mapping.adapter, f"{here}.adapter", self.topology.settings)
        try:
            bodies: Iterable[Any] | None = adapter(delivery.body, origin)
            if bodies is None:
                raise TypeError("it returned None; yield the bodies")
            found = [bodies] if isinstance(bodies, Mapping | str | bytes) else list(bodies)
        except Postponed:
            raise
        except (Exception, SystemExit) as error:
            raise BadInput(f"the adapter {mapping.adapter} failed: {explain(error)}") from None
        return [to_body(body) for body in found]
