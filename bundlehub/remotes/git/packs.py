"""Indexes and reads pack files within a fixed amount of memory, whatever they inflate to.

This is ours because dulwich's `Pack` takes each object in whole, so that a few kilobytes from a stranger
could fill a worker's memory. Here an object that is too large is left out of the index.
"""

import hashlib
import zlib
from collections import defaultdict
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from dulwich.errors import ApplyDeltaError, ChecksumMismatch
from dulwich.object_format import SHA1
from dulwich.objects import RawObjectID
from dulwich.pack import (
    OFS_DELTA,
    REF_DELTA,
    apply_delta,
    load_pack_index_file,
    obj_sha,
    read_pack_header,
    take_msb_bytes_at,
    unpack_object,
    write_pack_index_v2,
)

from ...errors import LimitExceeded
from ...settings import MB, Limits
from .errors import Damaged, Garbled

MAX_OBJECTS = 500_000
MAX_INFLATION = 16  # Times limits.pack_mb.
_REMEMBERED = 4 * MB
_CHUNK = 65536
_MALFORMED = (
    ApplyDeltaError,
    ChecksumMismatch,
    AssertionError,
    LookupError,
    TypeError,
    ValueError,
    zlib.error,
)

_Entry = tuple[int, int | bytes | None, bytes]  # The type, the base if it is a delta, and the data.


def largest_object(limits: Limits) -> int:
    """Well above the largest file that we read, since that may be stored as a change to a larger one."""
    return int(max(4 * limits.file_mb, 8) * MB)


class _Oversized(Exception):
    pass


class _BaseAhead(Exception):
    """A delta names a base that has not come up yet."""


class Pack:
    def __init__(self, path: Path, file: BinaryIO, limits: Limits) -> None:
        self.path = path
        self.file = file
        self.offsets: dict[bytes, int] = {}  # By binary id.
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
            index = load_pack_index_file(path, BytesIO(data), SHA1)
            self.offsets = {sha: offset for sha, offset, _ in index.iterentries()}
        except _MALFORMED:
            raise Damaged(f"{path} is damaged") from None

    def read(self, sha: bytes) -> tuple[int, bytes]:
        try:
            kind, data = self._resolve(self.offsets[sha])
            if obj_sha(kind, data) != sha:
                raise ValueError
        except (*_MALFORMED, _Oversized, _BaseAhead):
            raise Damaged(f"{self.path} is damaged") from None
        return kind, data

    def size_at(self, offset: int) -> int:
        size, _ = self._header(offset)
        if size > self._largest:
            return size
        _, base, data, _, _ = self._entry(offset)
        return size if base is None else _result_size(data)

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
                kind, base, data, end, crcs[offset] = self._entry(offset)
            except _Oversized:
                end = self._pass_over(offset)
                self.skipped += 1
                continue
            ready: list[tuple[int, _Entry | None]] = [(offset, (kind, base, data))]
            while ready:
                offset, entry = ready.pop()
                try:
                    sha = obj_sha(*self._resolve(offset, entry))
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

    def _resolve(self, offset: int, entry: _Entry | None = None) -> tuple[int, bytes]:
        deltas: list[tuple[int, bytes]] = []
        held = 0
        while offset not in self._recent:
            kind, base, data = entry or self._entry(offset)[:3]
            entry = None
            if base is None:
                self._remember(offset, kind, data)
                break
            deltas.append((offset, data))
            if (held := held + len(data) + 200) > self._largest or _result_size(data) > self._largest:
                raise _Oversized
            if isinstance(base, bytes) and base not in self.offsets:
                raise _BaseAhead(base)
            offset = self.offsets[base] if isinstance(base, bytes) else offset - base
            if offset < 0:
                raise ValueError("a delta's base lies before the pack")
        kind, data = self._recent[offset] = self._recent.pop(offset)
        for offset, delta in reversed(deltas):
            data = b"".join(apply_delta(data, delta))
            self._spend(len(data))
            self._remember(offset, kind, data)
        return kind, data

    def _entry(self, offset: int) -> tuple[int, int | bytes | None, bytes, int, int]:
        """An entry, then where it ends and its CRC."""
        size, _ = self._header(offset)
        if size > self._largest:
            raise _Oversized
        self._spend(size)
        self.file.seek(offset)
        entry, unused = unpack_object(
            self.file.read, hashlib.sha1, compute_crc32=True, zlib_bufsize=min(size + 64, _CHUNK)
        )
        end = self.file.tell() - len(unused)
        return entry.pack_type_num, entry.delta_base, b"".join(entry.decomp_chunks), end, entry.crc32 or 0

    def _header(self, offset: int) -> tuple[int, int]:
        """An entry's inflated size, and where its data starts."""
        self.file.seek(offset)
        head = self.file.read(40)
        (first, *rest), length, _ = take_msb_bytes_at(head, 0)
        kind = first >> 4 & 7
        if kind == OFS_DELTA:
            length = take_msb_bytes_at(head, length)[1]
        return _number(rest) << 4 | first & 15, offset + length + (20 if kind == REF_DELTA else 0)

    def _pass_over(self, offset: int) -> int:
        size, start = self._header(offset)
        self._spend(size)
        self.file.seek(start)
        stream = zlib.decompressobj()
        while not stream.eof:
            chunk = stream.unconsumed_tail or self.file.read(_CHUNK)
            if not chunk or (size := size - len(stream.decompress(chunk, MB))) < 0:
                raise ValueError("an object is not of its stated size")
        return self.file.tell() - len(stream.unused_data)

    def _remember(self, offset: int, kind: int, data: bytes) -> None:
        while self._recent and self._recent_size > _REMEMBERED:
            self._recent_size -= len(self._recent.pop(next(iter(self._recent)))[1]) + 200
        self._recent[offset] = kind, data
        self._recent_size += len(data) + 200

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise LimitExceeded(f"the repository unpacks to more than {MAX_INFLATION} times limits.pack_mb")


def _result_size(delta: bytes) -> int:
    _, after_base_size, _ = take_msb_bytes_at(delta[:20], 0)
    return _number(take_msb_bytes_at(delta[:20], after_base_size)[0])


def _number(digits: list[int]) -> int:
    return sum((digit & 127) << 7 * place for place, digit in enumerate(digits))
