"""One repository's entry in the git cache: a few packs, and notes on what has been fetched."""

import hashlib
import zlib
from binascii import hexlify, unhexlify
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path

import msgspec
from dulwich.object_format import SHA1
from dulwich.pack import write_pack_header, write_pack_object

from ...settings import Settings
from .cache import draft_in, note_growth, write_whole
from .errors import Garbled, TooLarge
from .packs import Pack, largest_object
from .readers import TagTarget

MAX_PACKS = 12


class Notes(msgspec.Struct):
    """What earlier fetches found out. It only saves work, so losing it costs one fetch."""

    largest_object: int
    fingerprint: str = ""  # The fingerprint of the refs that were last fetched in full.
    tips: list[bytes] = []  # What those refs pointed at, the head first.
    sends_only_tips: bool = False  # The server offers filters, but sends only what its refs point at.
    oversized: set[bytes] = set()
    shallow: set[bytes] = set()
    releases: bytes = b""  # `CacheEntry.releases`, compressed, since zlib's checksum shows any damage.


class CacheEntry(ExitStack):
    """The objects of an entry that the caller has locked."""

    def __init__(self, entry: Path, settings: Settings) -> None:
        super().__init__()
        self.entry, self.limits, self._settings = entry, settings.limits, settings
        self.notes = Notes(largest_object(self.limits))
        self._packs: list[Pack] | None = None
        self._used: set[bytes] = set()
        with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
            notes = msgspec.msgpack.decode((entry / "notes").read_bytes(), type=Notes)
            if notes.largest_object == self.notes.largest_object:
                self.notes = notes

    @property
    def shallow(self) -> set[bytes]:
        return self.notes.shallow

    @cached_property
    def releases(self) -> dict[bytes, TagTarget]:
        with suppress(zlib.error):
            return msgspec.msgpack.decode(zlib.decompress(self.notes.releases), type=dict[bytes, TagTarget])
        return {}

    @property
    def packs(self) -> list[Pack]:
        """The packs are opened on first use, so checking an unchanged repository opens none."""
        if self._packs is None:
            self._packs = []
            paths = set(self.entry.iterdir())
            for path in paths:
                if path.suffix == ".pack" and path.with_suffix(".idx") in paths:
                    self._open(path).load_index()
                elif path.suffix in (".pack", ".tmp") or (
                    path.suffix == ".idx" and path.with_suffix(".pack") not in paths
                ):
                    path.unlink()  # Left by a process that was killed.
        return self._packs

    def __contains__(self, sha: bytes) -> bool:
        return self._pack_with(sha) is not None or sha in self.notes.oversized

    def read(self, sha: bytes) -> tuple[int, bytes]:
        if not (pack := self._pack_with(sha)):
            raise TooLarge(f"the git object {sha.decode()}", self.limits.file_mb)
        return pack.read(unhexlify(sha))

    def size(self, sha: bytes) -> int:
        binary = unhexlify(sha)
        for pack in self.packs:
            if offset := pack.offsets.get(binary) or pack.large.get(binary):
                return pack.size_at(offset)
        return 0

    def stream(self, sha: bytes) -> Iterator[bytes]:
        """Stream an object. An oversized one is available only from a pack that this instance received."""
        for pack in self.packs:
            if offset := pack.large.get(unhexlify(sha)):
                return pack.stream_at(offset)
        return iter([self.read(sha)[1]])

    def save_notes(self) -> None:
        self.notes.releases = zlib.compress(msgspec.msgpack.encode(self.releases), 1)
        write_whole(self.entry / "notes", msgspec.msgpack.encode(self.notes))

    @contextmanager
    def new_pack(self) -> Iterator[Callable[[bytes], int]]:
        """Yield a function to write a pack with, then index that pack and append it to `packs`."""
        packs = self.packs
        with draft_in(self.entry) as draft:
            with draft.open("w+b") as file:
                yield file.write
                arrived = Pack(draft, file, self.limits)
                index = arrived.build_index()
            path = self.entry / f"pack-{hashlib.sha1(index).hexdigest()}.pack"
            draft.replace(path)
        write_whole(path.with_suffix(".idx"), index)
        note_growth(self._settings)
        arrived.path, arrived.file = path, self.enter_context(path.open("rb"))
        packs.append(arrived)
        if arrived.large:
            self.notes.oversized.update(map(hexlify, arrived.large))
            self.save_notes()

    def prune(self) -> None:
        """Once packs have piled up, keep only what has been used since the entry was opened."""
        if len(self.packs) > MAX_PACKS:
            self._replace(list(self.packs), sorted(self._used))
            self.notes.sends_only_tips = False  # The refusal may have been temporary.

    def merge(self) -> None:
        """Merge the smallest packs. They pile up because each file that a user's stage reads adds one."""
        if len(self.packs) > 2 * MAX_PACKS:
            small = sorted(self.packs, key=lambda pack: len(pack.offsets))[: 1 - MAX_PACKS]
            self._replace(small, sorted({hexlify(sha) for pack in small for sha in pack.offsets}))

    def _replace(self, old: list[Pack], kept: list[bytes]) -> None:
        checksum = hashlib.sha1()
        with self.new_pack() as write:

            def add(data: bytes) -> int:
                checksum.update(data)
                return write(data)

            write_pack_header(add, len(kept))
            for sha in kept:
                kind, data = self.read(sha)
                write_pack_object(add, kind, [data], SHA1)
            write(checksum.digest())
        for pack in old:
            self.packs.remove(pack)
            pack.file.close()
            if pack.path != self.packs[-1].path:
                pack.path.with_suffix(".idx").unlink(missing_ok=True)
                pack.path.unlink(missing_ok=True)

    def _open(self, path: Path) -> Pack:
        self.packs.append(Pack(path, self.enter_context(path.open("rb")), self.limits))
        return self.packs[-1]

    def _pack_with(self, sha: bytes) -> Pack | None:
        try:
            binary = unhexlify(sha)
        except ValueError:
            raise Garbled("the repository holds a malformed id; run `git fsck` on it") from None
        for pack in self.packs:
            if binary in pack.offsets:
                self._used.add(sha)
                return pack
        return None
