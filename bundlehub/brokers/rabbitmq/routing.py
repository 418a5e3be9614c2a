"""The exchanges and bindings behind our topic exchange on RabbitMQ.

We must keep every message that no queue claims. An alternate exchange on NAME cannot do that: it sees only
messages that reached no queue at all, and other publishers declare NAME without one. So NAME forwards
everything to NAME.claims, which has only the claiming bindings, and whose alternate exchange feeds the queue
of unrouted messages. RabbitMQ gives a queue one copy of a message, however many bindings lead there.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pika.exceptions import ChannelClosedByBroker

from ...errors import SettingsError
from ..exchange import DeclareResult
from ..topics import Route, unrouted_queue
from .admin import (
    ACCESS_REFUSED,
    DIFFERS,
    LIMIT_REACHED,
    MARKER,
    NOT_FOUND,
    SINGLE_ACTIVE,
    UNLIMITED,
    Admin,
    refusal_code,
    type_arguments,
)
from .owners import Owners


class Routing:
    def __init__(self, name: str, queue_type: str | None) -> None:
        self.name, self.claims, self.unrouted = name, f"{name}.claims", unrouted_queue(name)
        # AMQP cannot tell us the virtual host's default queue type. Only a quorum queue accepts a delivery
        # limit, so we try with one first, and then without.
        choices = [type_arguments(queue_type)] if queue_type else [UNLIMITED, {}]
        self.queue_arguments = [SINGLE_ACTIVE | each for each in choices]
        self.watched: set[str] = set()
        self.unwatchable: set[str] = set()
        self.taken: set[str] = set()  # What we last knew, for when a limit keeps us from the owners.

    def declare(self, admin: Admin, routes: Sequence[Route]) -> DeclareResult:
        self._declare_exchanges(admin)
        declared = DeclareResult([], set(), {})
        for route in routes:
            if not route.bindings:
                admin.ensure_queue(route.queue, *self.queue_arguments)
        self._claim(admin, [route.queue for route in routes if route.bindings], declared)
        left_out = {*declared.taken, *declared.refused}
        for route in routes:
            if route.queue in left_out:
                continue
            for binding in route.bindings:
                # We bind to NAME.claims first, so that no message is both delivered and kept as unrouted.
                for source in (self.claims, self.name) if route.claims(binding) else (self.name,):
                    admin.channel.queue_bind(route.queue, source, binding)
            for source, binding in route.foreign:
                if source in declared.missing or not self._bind(admin, route.queue, source, binding):
                    declared.missing.add(source)
        return declared

    def unbind(self, admin: Admin, queue: str, binding: str, foreign: str | None) -> None:
        for source in [foreign] if foreign else [self.name, self.claims]:
            self._target(queue).unbind(admin.channel, source, binding)

    def find_deleted(self, admin: Admin, foreign: Iterable[str]) -> list[str]:
        """Return the exchanges that were deleted since the last check.

        An exchange that was deleted and declared again looks unchanged. So we bind an auto-delete exchange to
        it as a sentinel, which disappears when the exchange does.
        """
        deleted = []
        for source in dict.fromkeys([self.name, *foreign]):
            if source in self.unwatchable:
                continue
            sentinel = f"{self.name}.watch" + ("" if source == self.name else f".{source}")
            known = source in self.watched
            if source == self.name and not known:
                known = admin.has_label(self.unrouted)  # The process that claimed it had set the sentinel.
            stands = admin.has_exchange(sentinel)
            if not (stands and source in self.watched):
                self._set_sentinel(admin, source, sentinel)
            if known and not stands and source not in self.unwatchable:
                deleted.append(source)
        return deleted

    def _claim(self, admin: Admin, queues: Sequence[str], declared: DeclareResult) -> None:
        """Make the queues ours, and create them. A queue that is past a limit does not stop the others."""
        if not queues:
            return
        with Owners.opened(admin, self.name, queues) as owners:
            for queue in queues:
                with owners.claiming(queue) as is_ours:
                    if not is_ours or (queue in self.taken and owners.obstacle == LIMIT_REACHED):
                        declared.taken.append(queue)
                    elif reason := self._create(admin, queue):
                        declared.refused[queue] = reason
        self.taken = self.taken.difference(queues).union(declared.taken)
        for queue in list(declared.refused):  # The temporary queue of `Owners` is gone, which makes room.
            if self._create(admin, queue):
                break
            del declared.refused[queue]

    def _create(self, admin: Admin, queue: str) -> str | None:
        """Return RabbitMQ's reason if the queue is past a limit."""
        try:
            admin.ensure_queue(queue, *self.queue_arguments)
        except ChannelClosedByBroker as error:
            if refusal_code(error) != LIMIT_REACHED:
                raise
            return str(error.reply_text)
        return None

    def _bind(self, admin: Admin, queue: str, source: str, binding: str) -> bool:
        target = self._target(queue)
        return not admin.refusal(
            lambda channel: target.bind(channel, source, binding), NOT_FOUND, ACCESS_REFUSED
        )

    def _target(self, queue: str) -> "_Target":
        """The unrouted queue is fed through NAME.claims, so that it gets only what no other queue claims."""
        return _Target(self.claims, is_exchange=True) if queue == self.unrouted else _Target(queue)

    def _set_sentinel(self, admin: Admin, source: str, sentinel: str) -> None:
        if source == self.name:
            self._declare_exchanges(admin)
        elif not admin.has_exchange(source):
            self.watched.discard(source)
            return
        if admin.refusal(
            lambda channel: (
                channel.exchange_declare(sentinel, "fanout", **MARKER),
                channel.exchange_bind(source, sentinel),
            ),
            ACCESS_REFUSED,
        ):
            self.unwatchable.add(source)
        self.watched.add(source)

    def _declare_exchanges(self, admin: Admin) -> None:
        channel, fallback = admin.channel, {"alternate-exchange": self.unrouted}
        try:
            channel.exchange_declare(self.unrouted, "fanout", durable=True, internal=True)
            channel.exchange_declare(self.claims, "topic", durable=True, internal=True, arguments=fallback)
            channel.exchange_declare(self.name, "topic", durable=True)
        except ChannelClosedByBroker as error:
            if refusal_code(error) not in (ACCESS_REFUSED, DIFFERS):
                raise
            raise SettingsError(f"exchange: RabbitMQ refuses {self.name!r}: {error.reply_text}") from None
        admin.ensure_queue(self.unrouted, *self.queue_arguments)
        admin.channel.queue_bind(self.unrouted, self.unrouted)
        admin.channel.exchange_bind(self.claims, self.name, "#")


class _Target(NamedTuple):
    """The receiving end of a binding."""

    name: str
    is_exchange: bool = False

    def bind(self, channel: Any, source: str, binding: str) -> None:
        (channel.exchange_bind if self.is_exchange else channel.queue_bind)(self.name, source, binding)

    def unbind(self, channel: Any, source: str, binding: str) -> None:
        (channel.exchange_unbind if self.is_exchange else channel.queue_unbind)(self.name, source, binding)
