"""The headers that say how a message is to be read. They stay with it wherever it is kept or sent again."""

from ...brokers.exchange import APP_ID, Delivery
from ..layout import Queue

#: Our own `publish` sets this header, and means it. A worker that lacks this sender refuses the message.
SENDER = "sender"
#: The places that got a copy of a message that was published to a type alone, with spaces between.
PLACES = "places"
#: Marks a failure that stands for all the queues that share its routing key. Its value is their type.
REFUSED_BY_ALL = "refused-by-all"


def sender_of(delivery: Delivery, queue: Queue) -> str | None:
    """AMQP clients set `app_id` for reasons of their own too, so it counts only if it names a sender."""
    headers = delivery.headers or {}
    app_id = headers.get(APP_ID)
    return headers.get(SENDER) or (app_id if app_id in queue.senders else None)


def headers_of(sender: str | None) -> dict[str, str]:
    return {SENDER: sender} if sender else {}
