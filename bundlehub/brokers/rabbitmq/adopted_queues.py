"""Reads in order from an adopted queue: one that somebody else declared without a single active consumer.

Quorum queues ignore a consumer's `exclusive` flag, so we use a lock. The lock is the exclusive queue
QUEUE.lock, which disappears when its holder's channel closes. The holder starts only when the queue has no
other consumer, because only then are the previous consumer's messages back at the head of the queue.
"""

from typing import Any

from .receiver import RabbitReceiver

POLL_SECONDS = 0.5


class AdoptedReceiver(RabbitReceiver):
    """All of this runs on the connection's thread."""

    lock: Any = None  # The channel that holds the lock, or asks for it.
    locked = asked = False

    def end(self) -> None:
        super().end()
        self.connection.call(lambda: self.lock and self.lock.close())

    def _consume(self, channel: Any) -> None:
        self.connection.call(self._look, 3 * POLL_SECONDS if self.gives_way else 0)

    def _look(self) -> None:
        self.channel.queue_declare(self.queue, passive=True, callback=self._seen)

    def _seen(self, frame: Any) -> None:
        if not (self.alive and self.channel.is_open):
            return None
        others = frame.method.consumer_count
        self.obstacle = None
        if self.locked and not others:
            return super()._consume(self.channel)
        if self.locked:
            self.obstacle = "another program consumes it; stop that one, and we take over"
        elif not (others and self.asked):  # RabbitMQ logs every refused request, so we ask sparingly.
            self.asked = True
            self.lock = self.connection.amqp.channel(on_open_callback=self._ask)
            self.lock.add_on_close_callback(self._unlocked)
            return None
        return self.connection.call(self._look, POLL_SECONDS)

    def _ask(self, lock: Any) -> None:
        name = f"{self.queue[-250:]}.lock"
        lock.add_on_cancel_callback(lambda _: lock.close())
        lock.queue_declare(name, exclusive=True, auto_delete=True, arguments={"x-queue-type": "classic"})
        lock.basic_consume(name, lambda *_: None, exclusive=True, callback=self._granted)

    def _granted(self, frame: Any) -> None:
        self.locked = True
        self.connection.call(self._look)

    def _unlocked(self, lock: Any, cause: Exception) -> None:
        self.lock = None
        if self.locked:
            self.close()
        else:
            self.connection.call(self._look, POLL_SECONDS)
