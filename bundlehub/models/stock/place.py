"""The state that all rows of one type share at one place. A place is a location or a channel."""

from dataclasses import astuple, dataclass
from functools import cached_property

import peewee

from ...clock import NEVER
from ..database import Model
from ..sql import Key, run
from .changes import Watch


class Place(Model):
    kind = Key()
    place = Key()
    last_undated_arrival = peewee.BigIntegerField(column_name="floor")
    swept_at = peewee.BigIntegerField()
    folded_before = peewee.BigIntegerField()

    class Meta:
        primary_key = peewee.CompositeKey("kind", "place")


@dataclass
class PlaceMarks:
    last_undated_arrival: int = NEVER  # See `undated.stamp_message`.
    swept_at: int = NEVER  # The latest snapshot's stamp. A SKU with no row was zero at that time.
    folded_before: int = NEVER  # Movements received before this may have been folded.


class PlaceContext:
    """The type and the place that a transaction works on, with their marks and the watcher of changes.

    A writer must hold the place's lock for as long as it uses this object.
    """

    def __init__(self, kind: str, place: str, watch: Watch = None, *, is_rehearsal: bool = False) -> None:
        self.kind, self.place, self.watch, self.is_rehearsal = kind, place, watch, is_rehearsal
        self.has_applied = False  # Whether an update was applied, even one that changed nothing.

    @cached_property
    def marks(self) -> PlaceMarks:
        """Read on first use, since most batches have no need of them."""
        query = "SELECT floor, swept_at, folded_before FROM bundlehub_place WHERE kind = ? AND place = ?"
        return next((PlaceMarks(*row) for row in run(query, self.kind, self.place)), PlaceMarks())

    def save_marks(self) -> None:
        run(
            "INSERT INTO bundlehub_place (kind, place, floor, swept_at, folded_before) VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (kind, place) DO UPDATE SET floor = excluded.floor,"
            " swept_at = excluded.swept_at, folded_before = excluded.folded_before",
            *(self.kind, self.place, *astuple(self.marks)),
        )
