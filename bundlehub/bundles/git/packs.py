"""Indexes and reads pack files within a fixed amount of memory, whatever they inflate to.

This is ours because dulwich's `Pack` takes each object in whole, so that a few kilobytes from a stranger
could fill a worker's memory. Here an object that is too large is left out of the index,
and can only be streamed.
"""

import hashlib
import struct
import zlib
from collections import defaultdict
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from dulwich.errors import ApplyDeltaError
from dulwich.objects import RawObjectID
from dulwich.pack import OFS_DELTA, REF_DELTA, apply_delta, read_pack_header, write_pack_index_v2

from ...errors import LimitExceeded
from ...settings import MB, Limits
from .errors import Damaged, Garbled

MAX_OBJECTS = 500_000
MAX_INFLATION = 16  # A pack may inflate to this many times limits.pack_mb.
_REMEMBERED = 4 * MB
_CHUNK = 65536
_MALFORMED = (ApplyDeltaError, AssertionError, LookupError, TypeError, ValueError, struct.error, zlib.error)
_KINDS = {1: b"commit", 2: b"tree", 3: b"blob", 4: b"tag"}

_Base = int | bytes | None  # What a delta changes: the entry at this offset, or the object with this id.
_Entry = tuple[int, _Base, bytes]  # The type, the base if it is a delta, and the data.


def largest_object(limits: Limits) -> int:
    """The largest object to hold in memory.

    It is well above limits.file_mb, since a file may be stored as a delta against a larger one.
    """
    return int(max(4 * limits.file_mb, 8) * MB)


class _Oversized(Exception):
    pass


class _BaseAhead(Exception):
    """A delta refers to a base object that comes later in the pack."""


class Pack:
    def __init__(self, path: Path, file: BinaryIO, limits: Limits) -> None:
        self.path = path
        self.file = file
        self.offsets: dict[bytes, int] = {}  # By binary id.
        # The offsets of the oversized objects that `build_index` left out, except for deltas.
        self.large: dict[bytes, int] = {}
        self.skipped = 0
        self._largest = largest_object(limits)
        self._recent: dict[int, tuple[int, bytes]] = {}
        self._recent_size = 0
        self._allowance = MAX_INFLATION * limits.pack_mb * MB

    def load_index(self) -> None:
        path = self.path.with_suffix(".idx")
        try:
            data = path.read_bytes()
            if hashlib.sha1(data[:-20]).digest() != data[-20:]:
                raise ValueError
            self.offsets = _read_index(data)
        except _MALFORMED:
            raise Damaged(f"{path} is damaged") from None

    def read(self, sha: bytes) -> tuple[int, bytes]:
        try:
            kind, data = self._resolve(self.offsets[sha])
            if _id_of(kind, data) != sha:
                raise ValueError
        except (*_MALFORMED, _Oversized, _BaseAhead):
            raise Damaged(f"{self.path} is damaged") from None
        return kind, data

    def size_at(self, offset: int) -> int:
        _, base, size = self._header(offset)
        return size if base is None or size > self._largest else _result_size(self._entry(offset)[2])

    def is_delta_at(self, offset: int) -> bool:
        return self._header(offset)[1] is not None

    def stream_at(self, offset: int) -> Iterator[bytes]:
        """Stream the content of an entry of any size. The entry must not be a delta."""
        try:
            yield from self._inflate(self._header(offset)[2])
        except _MALFORMED:
            raise Damaged(f"{self.path} is damaged") from None

    def build_index(self) -> bytes:
        """Work out the id of every object of a pack that has just arrived."""
        try:
            crcs = self._scan()
        except _MALFORMED:
            raise Garbled("the server sent a broken pack; it will be asked again") from None
        index = BytesIO()
        entries = sorted((RawObjectID(sha), offset, crcs[offset]) for sha, offset in self.offsets.items())
        self.file.seek(-20, 2)
        write_pack_index_v2(index, entries, self.file.read())
        return index.getvalue()

    def _scan(self) -> dict[int, int]:
        self.file.seek(0)
        _, count = read_pack_header(self.file.read)
        if count > MAX_OBJECTS:
            raise LimitExceeded(f"the repository sends more than {MAX_OBJECTS:,} objects at once")
        crcs: dict[int, int] = {}
        waiting: dict[bytes, list[int]] = defaultdict(list)
        end = self.file.tell()
        for _ in range(count):
            offset = end
            try:
                ready: list[tuple[int, _Entry | None]] = [(offset, self._entry(offset))]
            except _Oversized:
                self._pass_over(offset)
                end = self.file.tell()
                self.skipped += 1
                continue
            end = self.file.tell()
            crcs[offset] = self._crc(offset, end)
            while ready:
                offset, entry = ready.pop()
                try:
                    sha = _id_of(*self._resolve(offset, entry))
                except _Oversized:
                    self.skipped += 1
                except _BaseAhead as ahead:
                    waiting[ahead.args[0]].append(offset)
                else:
                    self.offsets.setdefault(sha, offset)
                    ready += [(delta, None) for delta in waiting.pop(sha, ())]
        if waiting and not self.skipped:
            raise ValueError("a delta has no base")
        return crcs

    def _pass_over(self, offset: int) -> None:
        """Read to the end of an entry that is too large to hold, and note its id unless it is a delta."""
        kind, base, size = self._header(offset)
        digest = hashlib.sha1(b"%b %d\0" % (_KINDS[kind], size) if base is None else b"")
        for chunk in self._inflate(size):
            digest.update(chunk)
        if base is None:
            self.large[digest.digest()] = offset

    def _resolve(self, offset: int, entry: _Entry | None = None) -> tuple[int, bytes]:
        deltas: list[tuple[int, bytes]] = []
        held = 0
        while offset not in self._recent:
            kind, base, data = entry or self._entry(offset)
            entry = None
            if base is None:
                self._remember(offset, kind, data)
                break
            deltas.append((offset, data))
            if (held := held + len(data) + 200) > self._largest or _result_size(data) > self._largest:
                raise _Oversized
            if isinstance(base, bytes) and base not in self.offsets:
                raise _BaseAhead(base)
            offset = self.offsets[base] if isinstance(base, bytes) else base
        kind, data = self._recent[offset] = self._recent.pop(offset)
        for offset, delta in reversed(deltas):
            data = b"".join(apply_delta(data, delta))
            self._spend(len(data))
            self._remember(offset, kind, data)
        return kind, data

    def _entry(self, offset: int) -> _Entry:
        kind, base, size = self._header(offset)
        if size > self._largest:
            raise _Oversized
        return kind, base, b"".join(self._inflate(size))

    def _header(self, offset: int) -> tuple[int, _Base, int]:
        """An entry's type, base and inflated size. This leaves the file at the entry's data."""
        self.file.seek(offset)
        head = self.file.read(40)
        number, end = _number(head, 0)
        kind, size = number >> 4 & 7, number >> 7 << 4 | number & 15
        base: _Base = None
        if kind == REF_DELTA:
            base, end = head[end : end + 20], end + 20
        elif kind == OFS_DELTA:
            distance, end = head[end] & 127, end + 1
            while head[end - 1] & 128:
                distance, end = distance + 1 << 7 | head[end] & 127, end + 1
            if not 0 < distance <= offset:
                raise ValueError("a delta's base does not lie before it")
            base = offset - distance
        self.file.seek(offset + end)
        return kind, base, size

    def _inflate(self, size: int) -> Iterator[bytes]:
        """Inflate the data at the file's position, a megabyte at a time, and stop at the next entry."""
        self._spend(size)
        stream, step = zlib.decompressobj(), min(size + 64, _CHUNK)
        while not stream.eof:
            chunk = stream.unconsumed_tail or self.file.read(step)
            data = stream.decompress(chunk, min(size + 1, MB))
            size -= len(data)
            if size < 0 or not (chunk or data) or (stream.eof and size):
                raise ValueError("an object is not of its stated size")
            yield data
        self.file.seek(-len(stream.unused_data), 1)

    def _crc(self, start: int, end: int) -> int:
        self.file.seek(start)
        crc = 0
        for at in range(start, end, _CHUNK):
            crc = zlib.crc32(self.file.read(min(end - at, _CHUNK)), crc)
        return crc

    def _remember(self, offset: int, kind: int, data: bytes) -> None:
        while self._recent and self._recent_size > _REMEMBERED:
            self._recent_size -= len(self._recent.pop(next(iter(self._recent)))[1]) + 200
        self._recent[offset] = kind, data
        self._recent_size += len(data) + 200

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise LimitExceeded(f"the repository unpacks to more than {MAX_INFLATION} times limits.pack_mb")


def _id_of(kind: int, data: bytes) -> bytes:
    return hashlib.sha1(b"%b %d\0%b" % (_KINDS[kind], len(data), data)).digest()


def _read_index(data: bytes) -> dict[bytes, int]:
    """Read the offsets by id from a version 2 pack index, in bulk, which is faster than dulwich's way."""
    (count,) = struct.unpack_from(">I", data, 1028)
    ids = (data[at : at + 20] for at in range(1032, 1032 + 20 * count, 20))
    offsets = struct.unpack_from(f">{count}I", data, 1032 + 24 * count)
    # An offset of 2 GB or more is an index into a second table of 64-bit offsets.
    far = struct.unpack(f">{(len(data) - 1072 - 28 * count) // 8}Q", data[1032 + 28 * count : -40])
    return {sha: at if at < 2**31 else far[at - 2**31] for sha, at in zip(ids, offsets, strict=True)}


def _result_size(delta: bytes) -> int:
    _, after_base_size = _number(delta[:20], 0)
    return _number(delta[:20], after_base_size)[0]


def _number(data: bytes, start: int) -> tuple[int, int]:
    """A number in base 128, lowest digit first, and where it ends."""
    number, end = data[start] & 127, start + 1
    while data[end - 1] & 128:
        number |= (data[end] & 127) << 7 * (end - start)
        end += 1
    return number, end
