"""Records which exchange owns each location queue, at the cost of two exchanges for a whole virtual host.

The record consists of bindings between those two exchanges. AMQP cannot list bindings, but it returns a
mandatory message that matches none, so we can ask whether a key is bound. The key `QUEUE N` says that the
queue has had an owner number N, and `QUEUE N DIGEST` says who that was. The highest number counts, so an
owner can be replaced without knowing its name. A claim on a queue that does not exist is void.

Two installations must not write the same number. So a writer first sets the queue's label (see `Admin`),
which only one of them can do, and removes it afterwards. Version 0.3 left its labels in place, and to us they
are claims that have yet to be written. So does an account that has no rights to the record.
"""

import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from typing import Any

from pika.exceptions import ChannelClosedByBroker, NackError, UnroutableError

from ..topics import OWNERS
from .admin import ACCESS_REFUSED, DIFFERS, LIMIT_REACHED, Admin

ANSWERS = f"{OWNERS}.answers"
# A message counts as routed only if it reaches a queue. This one rejects all that it gets. If it dropped
# them instead, a policy could send them to the operator's queue of dead letters.
_REJECTING = {"x-queue-type": "classic", "x-max-length": 0, "x-overflow": "reject-publish"}


def claim_keys(queue: str, number: int, owner: str) -> tuple[str, str]:
    """The keys that say that this claim was made, and by whom."""
    return f"{queue} {number}", f"{queue} {number} {blake2b(owner.encode(), digest_size=12).hexdigest()}"


class Owners:
    """The record as one owner sees it. It has no channel if RabbitMQ does not let us read it."""

    def __init__(self, admin: Admin, owner: str, channel: Any, obstacle: int | None) -> None:
        self.admin, self.owner, self.channel = admin, owner, channel
        self.obstacle = obstacle  # The refusal that explains why it has no channel.

    @classmethod
    @contextmanager
    def opened(cls, admin: Admin, owner: str, claiming: Collection[str] = ()) -> Iterator["Owners"]:
        refusal = admin.refusal(_declare_exchanges, ACCESS_REFUSED, LIMIT_REACHED)
        if refusal == LIMIT_REACHED:  # Our own labels may be what has used up the limit.
            for queue in claiming:
                if admin.has_label(queue) and not admin.is_labelled_by_another(queue, owner):
                    admin.remove_label(queue)
            refusal = admin.refusal(_declare_exchanges, ACCESS_REFUSED, LIMIT_REACHED)
        sink = f"{OWNERS}.{uuid.uuid4().hex}"

        def prepare(channel: Any) -> None:
            channel.queue_declare(sink, exclusive=True, arguments=_REJECTING)
            channel.queue_bind(sink, ANSWERS)

        channel = None
        try:
            if not (obstacle := refusal or admin.refusal(prepare, ACCESS_REFUSED, LIMIT_REACHED)):
                channel = admin.connection.channel()
                channel.confirm_delivery()
            yield cls(admin, owner, channel, obstacle)
        finally:
            if channel and channel.is_open:
                channel.close()
            if not refusal and admin.connection.is_open:
                admin.refusal(lambda channel: channel.queue_delete(sink), ACCESS_REFUSED)

    def is_anothers(self, queue: str) -> bool:
        claims, is_ours = self._look_up(queue)
        if claims:
            return not is_ours and self.admin.has_queue(queue)
        return self.admin.is_labelled_by_another(queue, self.owner)

    @contextmanager
    def claiming(self, queue: str) -> Iterator[bool]:
        """Yield whether the queue is ours. If so, the block creates it, and thereby makes the claim valid."""
        claims, is_ours = self._look_up(queue)
        if not self.channel:
            yield (is_ours := not self.is_anothers(queue))
            if is_ours:
                self._label_if_forbidden(queue)
        elif is_ours or (claims and self.admin.has_queue(queue)):
            yield is_ours
        elif self.admin.declare_label(queue, self.owner, LIMIT_REACHED) == DIFFERS:
            yield False
        else:
            try:
                claims, is_ours = self._look_up(queue)  # Another may have written before we set the label.
                if not is_ours and not (claims and self.admin.has_queue(queue)):
                    self._write(queue, claims)
                    is_ours = True
                yield is_ours
            finally:
                if self.admin.connection.is_open:
                    self.admin.remove_label(queue)

    def take_over(self, queue: str) -> None:
        self.admin.remove_label(queue)
        claims, is_ours = self._look_up(queue)
        if self.channel and not is_ours:
            self._write(queue, claims)
        self._label_if_forbidden(queue)

    def forget(self, queue: str) -> None:
        """Remove our claim on a queue that was deleted."""
        claims, is_ours = self._look_up(queue)
        for key in claim_keys(queue, claims - 1, self.owner) if is_ours else ():
            self.admin.channel.exchange_unbind(ANSWERS, OWNERS, key)

    def _look_up(self, queue: str) -> tuple[int, bool]:
        """Return how many claims were made on the queue, and whether the last is ours."""
        claims = 0
        while self.channel and self._is_bound(claim_keys(queue, claims, self.owner)[0]):
            claims += 1
        return claims, claims > 0 and self._is_bound(claim_keys(queue, claims - 1, self.owner)[1])

    def _write(self, queue: str, number: int) -> None:
        # In this order, no reader sees a claim without an owner.
        for key in reversed(claim_keys(queue, number, self.owner)):
            self.admin.channel.exchange_bind(ANSWERS, OWNERS, key)

    def _label_if_forbidden(self, queue: str) -> None:
        if self.obstacle == ACCESS_REFUSED:
            self.admin.label(queue, self.owner, LIMIT_REACHED)

    def _is_bound(self, key: str) -> bool:
        try:
            with suppress(NackError):
                self.channel.basic_publish(OWNERS, key, b"", mandatory=True)
        except UnroutableError:
            return False
        except ChannelClosedByBroker as error:
            if error.reply_code != ACCESS_REFUSED:
                raise
            with suppress(ChannelClosedByBroker):
                self.admin.connection.process_data_events(0)  # pika raises it once more here.
            self.channel, self.obstacle = None, ACCESS_REFUSED
            return False
        return True


def _declare_exchanges(channel: Any) -> None:
    # It is its own alternate exchange, so that no policy can give it one that would route every key.
    channel.exchange_declare(OWNERS, "direct", durable=True, arguments={"alternate-exchange": OWNERS})
    channel.exchange_declare(ANSWERS, "fanout", durable=True, internal=True)
