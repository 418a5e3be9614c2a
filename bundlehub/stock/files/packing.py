"""Packs a file's rows into message bodies, and holds those on disk until every row has passed."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any

from ...errors import Lasting
from ...models.stock.decimals import encode
from ..messages.bodies import CHECKED, Reader, at_line
from .row_checks import Import

# A worker holds many bodies at once, and reads each in one piece.
LARGEST_BODY = 64 * 1024
ROOM_FOR_ENVELOPE = 300


@dataclass
class Parcel:
    """Where the rows of one message lie in the spool file."""

    place: str | None
    rows: int
    start: int
    size: int
    part: int


@dataclass(slots=True)
class _Filling:
    items: bytearray = field(default_factory=bytearray)
    rows: int = 0


@dataclass
class Packer:
    """Packs rows into bodies.

    With `singly`, each row is its own body with all its fields, as a handler expects.
    """

    file: Import
    reader: Reader
    spool: IO[bytes]
    singly: bool = False
    force: bool = False
    parcels: list[Parcel] = field(default_factory=list, init=False)
    parts: dict[str | None, int] = field(default_factory=lambda: defaultdict(int), init=False)
    name: str = field(default_factory=lambda: uuid.uuid4().hex, init=False)

    def pack(self) -> None:
        room = min(LARGEST_BODY, self.reader.limits.message_kb * 1024 - ROOM_FOR_ENVELOPE)
        filling: dict[str | None, _Filling] = defaultdict(_Filling)
        for number, place, given, row in self.file.rows():
            if self.file.snapshot:
                item = encode(
                    given if len(given) == 2 else {"sku": given["sku"], "quantity": given["quantity"]}
                )
            else:
                item = encode(self._with_others(row, given) if self.singly else given)
                self._check(number, item)
            body = filling[place]
            if body.items and (len(body.items) + len(item) > room or (self.singly and self._is_singly)):
                self._close(place, body)
                body = filling[place] = _Filling()
            body.items += item + b","
            body.rows += 1
        for place, body in filling.items():
            self._close(place, body)

    def bodies(self, parcels: Iterable[Parcel] | None = None) -> Iterator[tuple[Parcel, bytes]]:
        """The bodies of these parcels, or else of all."""
        for parcel in self.parcels if parcels is None else parcels:
            self.spool.seek(parcel.start)
            items = self.spool.read(parcel.size)
            envelope: dict[str, Any] = {"counted": self.file.form.counted}
            if self.file.snapshot:
                envelope |= {
                    "snapshot": self.name,
                    "at": self.file.times[parcel.place][1],
                    "force": self.force,
                }
                envelope |= {"part": parcel.part, "parts": self.parts[parcel.place]}
            start = CHECKED + b"".join(encode({k: v})[1:-1] + b"," for k, v in envelope.items() if v)
            yield parcel, start + (items[1:] if self._is_singly else b'"items":[' + items + b"]}")

    @property
    def _is_singly(self) -> bool:
        return self.singly and not self.file.snapshot

    def _with_others(self, row: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
        if self.file.form.kind == "catalog":
            return given
        others = (name for name, _, _ in self.file.form.shape(tuple(row)).others)
        return {name: row[name] for name in others if name not in ("bundlehub", "counted")} | given

    def _check(self, number: int, item: bytes) -> None:
        """A worker would refuse a whole body for one row that is too large or too deep."""
        limits = self.reader.limits
        if (
            len(item) + ROOM_FOR_ENVELOPE > limits.message_kb * 1024
            or item.count(b"[") + item.count(b"{") > limits.json_depth - 2
        ):
            try:
                self.reader.json(CHECKED + b'"counted":"opening","items":[' + item + b"]}")
            except Lasting as error:
                raise at_line(f"{self.file.unit} {number}", error) from None

    def _close(self, place: str | None, body: _Filling) -> None:
        self.parts[place] += 1
        start, size = self.spool.tell(), self.spool.write(body.items[:-1])
        self.parcels.append(Parcel(place, body.rows, start, size, self.parts[place]))
