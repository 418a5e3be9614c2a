"""Pages of the messages that wait for the operator, with only the start of each body."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import peewee

from ...clock import to_moment
from ..rows import tuples
from .failures import Failure
from .unrouted import Kept

PREVIEW_BYTES = 400


@dataclass(frozen=True)
class Preview:
    id: int
    at: datetime
    where: str  # Its queue, or the routing key that has none.
    reason: str | None
    traceback: str | None
    start: str
    bytes_left_out: int


@dataclass(frozen=True)
class Previews:
    """A lazy list of previews, which can be sliced and counted."""

    query: Any

    @classmethod
    def of_failures(cls, text: str = "", ids: Collection[int] | None = None) -> "Previews":
        """Those of these failures, or of all, whose queue or reason contains the text. Newest come first."""
        query = Failure.select(
            Failure.id, Failure.failed_at, Failure.queue, Failure.reason, Failure.traceback
        )
        if ids is not None:
            query = query.where(Failure.id.in_(list(ids)))
        if text := Failure.reason.db_value(text):
            query = query.where(Failure.queue.contains(text) | Failure.reason.contains(text))
        return cls(query.order_by(Failure.id.desc()))

    @classmethod
    def of_kept(cls, routing_key: str) -> "Previews":
        query = Kept.select(Kept.id, Kept.stamp, Kept.routing_key, peewee.SQL("NULL"), peewee.SQL("NULL"))
        return cls(query.where(Kept.queue == "", Kept.routing_key == routing_key).order_by(Kept.stamp))

    def __getitem__(self, part: slice) -> list[Preview]:
        body = self.query.model.body
        sizes = (peewee.fn.substr(body, 1, PREVIEW_BYTES).coerce(False), peewee.fn.length(body).coerce(False))
        rows = tuples(self.query.select_extend(*sizes).offset(part.start).limit(part.stop - part.start))
        return [
            Preview(
                id,
                to_moment(at) if isinstance(at, int) else at,
                where,
                reason,
                traceback,
                _text(start or b""),
                max(size - PREVIEW_BYTES, 0),
            )
            for id, at, where, reason, traceback, start, size in rows
        ]

    def count(self) -> int:
        return int(self.query.count())

    def ids(self, up_to: int, limit: int) -> list[int]:
        """Return the lowest ids. `up_to` leaves out what arrived after the operator loaded the page."""
        id = self.query.model.id
        return [
            each for (each,) in tuples(self.query.select(id).where(id <= up_to).order_by(id).limit(limit))
        ]

    def body(self, id: int) -> str | None:
        model = self.query.model
        return next(
            (_text(body) for (body,) in tuples(self.query.select(model.body).where(model.id == id))), None
        )


def _text(body: bytes) -> str:
    return bytes(body).decode(errors="backslashreplace")
