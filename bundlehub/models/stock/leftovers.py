"""Turns stored rows back into messages, where a rename or a merge cannot simply move the rows."""

from typing import Any, NamedTuple

from ...clock import to_moment
from ..rows import tuples
from .decimals import encode
from .movements import Movement
from .snapshots import Part


class Leftover(NamedTuple):
    body: bytes  # A JSON object, with our own field names.
    stamp: int  # The time that it was given, which matters if the body has no `at`.
    received: int


def take_waiting_parts(*conditions: Any) -> list[Leftover]:
    """Delete these parts of snapshots, unless they are applied already, and return them."""
    waiting = (Part.counts.is_null(False), *conditions)
    parts = Part.select().where(*waiting).order_by(Part.received).iterator()
    leftovers = [Leftover(part.as_body(), part.stamp, part.received) for part in parts]
    Part.delete().where(*waiting).execute()
    return leftovers


def disputed_movements(place: str, other: str) -> list[Leftover]:
    """The movements of `place` whose id `other` also has, but with another change or time."""
    twin = Movement.alias()
    same_id = (twin.place == other) & (twin.sku == Movement.sku) & (twin.id == Movement.id)
    other_time = (twin.dated != Movement.dated) | ((twin.dated == 1) & (twin.stamp != Movement.stamp))
    query = Movement.select(Movement.sku, Movement.id, Movement.change, Movement.stamp, Movement.dated)
    query = query.join(twin, on=same_id).where(
        Movement.place == place, (twin.change != Movement.change) | other_time
    )
    return [
        Leftover(
            encode({"sku": sku, "id": id, "change": change, "at": to_moment(stamp) if dated else None}),
            stamp,
            received=stamp,
        )
        for sku, id, change, stamp, dated in tuples(query)
    ]
