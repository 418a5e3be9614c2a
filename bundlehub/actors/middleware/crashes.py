"""Sets aside a message that kills its worker every time."""

import threading
from contextlib import suppress
from typing import Any

import dramatiq
from dramatiq.middleware import SkipMessage

from ...errors import DatabaseUnavailable
from ...models.failures import Redelivery
from .guard import Guard

MOST_CRASHES = 5
KILLS_ITS_WORKER = f"its worker died {MOST_CRASHES} times while working on it"


class Crashes(Guard):
    """Counts the starts of redelivered messages, so that a first delivery costs nothing.

    A killer's neighbours die with it and come back with it. From their second return, suspects
    therefore run one at a time, and only the killer's count goes on rising.
    """

    def __init__(self) -> None:
        super().__init__()
        self.one_suspect = threading.Lock()

    def before_process_message(self, broker: dramatiq.Broker, message: Any) -> None:
        if not self.guards(broker, message) or not getattr(message, "redelivered", True):
            return
        with suppress(DatabaseUnavailable):
            starts = Redelivery.starts_of(message.message_id)
            if starts:
                message.suspect = self.one_suspect.acquire()
            message.counted = True
            if starts + 1 >= MOST_CRASHES:
                message.reason = KILLS_ITS_WORKER
                message.fail()
                raise SkipMessage(KILLS_ITS_WORKER)
            Redelivery.started(message.message_id)

    def after_process_message(
        self, broker: dramatiq.Broker, message: Any, *, result: Any = None, exception: Any = None
    ) -> None:
        if vars(message).pop("suspect", False):
            self.one_suspect.release()
        if vars(message).pop("counted", False):
            with suppress(DatabaseUnavailable):
                Redelivery.ended(message.message_id)

    after_skip_message = after_process_message
