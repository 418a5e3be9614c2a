"""Reads what is sent to one queue, in whatever way its builder says."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache
from typing import Any

from dramatiq.middleware import TimeLimitExceeded

from ...brokers.exchange import Delivery
from ...brokers.topics import matches
from ...clock import to_moment
from ...errors import BadInput, Postponed
from ...jsontext import load_json
from ...models.stock.updates import Message
from ...redaction import explain
from ..layout import Queue
from ..messages.bodies import CHECKED, join_bodies, read_checked, read_message, to_body
from ..messages.location_names import Places
from ..messages.row_format import Form
from .handlers import Origin, load_handler
from .topology import Topology


class Intake:
    """`time_limit` stands around each call of the adapter."""

    def __init__(
        self,
        topology: Topology,
        queue: Queue,
        time_limit: Callable[[], AbstractContextManager[Any]] = nullcontext,
    ) -> None:
        self.topology, self.queue, self.time_limit = topology, queue, time_limit
        self.place = queue.place
        self._layout: object = None

    @property
    def form(self) -> Form:
        """It knows the other places' names, and so follows the layout."""
        if self._layout is not self.topology.queues:
            self._layout, queue, builder = self.topology.queues, self.queue, self.queue.builder
            ignore = [builder.ignore] if isinstance(builder.ignore, str) else builder.ignore
            own = [each for each in self.topology.queues.values() if each.type == queue.type] or [queue]
            places = _places(frozenset(each.place for each in [queue, *own]), own[0].aliases)
            self._form = Form(
                queue.type, places, self.topology.reader.zone, builder.fields, ignore, builder.counted
            )
        return self._form

    def read(self, delivery: Delivery, stamp: int) -> Message:
        """Raises a lasting error if the message must be set aside."""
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
            reader.check_size(delivery.body)
            form = replace(self.form, fields={})
            body = join_bodies(form, self.adapt(delivery, stamp))
        return read_message(form, body, self.place, delivery.message_id, shared)

    def adapt(self, delivery: Delivery, stamp: int) -> list[Any]:
        """The adapter's bodies as parsed JSON, so that a time or a float reads as it would in a message."""
        queue, settings = self.queue, self.topology.settings
        origin = Origin.of(
            queue, delivery.routing_key, delivery.message_id or f"{queue.queue}:{stamp}", to_moment(stamp)
        )
        adapter = load_handler(queue, settings)
        try:
            with self.time_limit():
                bodies: Iterable[Any] | None = adapter(delivery.body, origin)
                if bodies is None:
                    raise TypeError("it returned None; yield the bodies")
                found = [bodies] if isinstance(bodies, Mapping | str | bytes) else list(bodies)
        except Postponed:
            raise
        except TimeLimitExceeded:
            raise BadInput(
                f"the adapter ran past its time limit (builders.{queue.type}.time_limit)"
            ) from None
        except (Exception, SystemExit) as error:
            raise BadInput(f"the adapter {queue.builder.adapter} failed: {explain(error)}") from None
        return [load_json(to_body(body), settings.limits.json_depth, parse_float=Decimal) for body in found]


@lru_cache(maxsize=8)
def _places(places: frozenset[str], aliases: tuple[tuple[str, str], ...]) -> Places:
    """Hundreds of queues share one."""
    return Places(places, dict(aliases))
