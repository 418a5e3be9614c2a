"""Reads a repository on this machine in place. It needs no cache, and nothing is written to it."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dulwich.errors import ApplyDeltaError, ChecksumMismatch, FileFormatException, NotGitRepository
from dulwich.object_store import DiskObjectStore
from dulwich.objects import ObjectID
from dulwich.refs import HEADREF, SymrefLoop
from dulwich.repo import Repo, UnsupportedExtension, UnsupportedVersion

from ...errors import AccessDenied, BadInput, RepositoryNotFound
from ...models.bundles.fetched import Refs
from ...settings import MB, Limits
from .client import OBJECT_ID, refs_from, tips_of
from .errors import StaleRefs, TooLarge
from .packs import Pack, largest_object
from .readers import Objects, Reader, T, TagTarget

_UNREADABLE = (ApplyDeltaError, ChecksumMismatch, FileFormatException, SymrefLoop, zlib.error)


class Local:
    def __init__(self, repo: Repo, limits: Limits) -> None:
        self._repo, self.limits = repo, limits
        self._objects = repo.object_store
        stores = [self._objects, *self._objects.alternates]
        self._packs = [pack for store in stores if isinstance(store, DiskObjectStore) for pack in store.packs]
        self._folders = [store.path for store in stores if isinstance(store, DiskObjectStore)]
        self.shallow: set[bytes] = set(repo.get_shallow())
        self.releases: dict[bytes, TagTarget] = {}

    def __contains__(self, sha: bytes) -> bool:
        if len(sha) != self._repo.object_format.hex_length or not OBJECT_ID.fullmatch(sha):
            return False
        return bool(self._loose(sha)) or ObjectID(sha) in self._objects

    def read(self, sha: bytes) -> tuple[int, bytes]:
        if self.size(sha) > largest_object(self.limits):
            raise TooLarge(f"the git object {sha.decode()}", self.limits.file_mb)
        return self._objects.get_raw(ObjectID(sha))

    def fetch(self, prefetch: object = None) -> Refs:
        found, refs = [], self._repo.refs
        for name in refs.allkeys():
            if name == HEADREF or name.startswith(b"refs/tags/"):
                with suppress(KeyError):
                    if refs[name] in self:  # Git, too, ignores a broken ref.
                        found.append((name, refs[name]))
        return refs_from(found, refs.follow(HEADREF)[0][-1], self.limits)

    def run(self, start: Callable[[Objects], Reader[T]], roots: list[bytes]) -> T:
        try:
            next(start(self))
        except StopIteration as stop:
            return stop.value
        if not {sha for sha in roots if sha not in self} <= set(tips_of(self.fetch())):
            raise StaleRefs
        raise BadInput(f"{self._repo.path} lacks some of its objects; add a full clone, or its URL")

    def size(self, sha: bytes) -> int:
        """Read the size from the object's header, since dulwich would inflate the whole object to tell it."""
        for path, offset in self._packed(sha):
            with suppress(FileNotFoundError), path.open("rb") as file:
                return Pack(path, file, self.limits).size_at(offset)
        for path in self._loose(sha):
            with suppress(FileNotFoundError, ValueError), path.open("rb") as file:
                header = zlib.decompressobj().decompress(file.read(1024), 32)
                return int(header.partition(b"\0")[0].partition(b" ")[2])
        return 0

    def stream(self, sha: bytes) -> Iterator[bytes]:
        for path, offset in self._packed(sha):
            with suppress(FileNotFoundError), path.open("rb") as file:
                if not (pack := Pack(path, file, self.limits)).is_delta_at(offset):
                    yield from pack.stream_at(offset)
                    return
        for path in self._loose(sha):
            with suppress(FileNotFoundError):
                yield from _stream_loose(path)
                return
        yield self.read(sha)[1]

    def _packed(self, sha: bytes) -> Iterator[tuple[Path, int]]:
        for pack in self._packs:
            with suppress(KeyError, FileNotFoundError):
                yield Path(pack.data.path), pack.index.object_offset(ObjectID(sha))

    def _loose(self, sha: bytes) -> list[Path]:
        paths = (Path(folder, sha[:2].decode(), sha[2:].decode()) for folder in self._folders)
        return [path for path in paths if path.exists()]


def _stream_loose(path: Path) -> Iterator[bytes]:
    stream, in_header = zlib.decompressobj(), True
    with path.open("rb") as file:
        while not stream.eof:
            chunk = stream.unconsumed_tail or file.read(MB)
            data = stream.decompress(chunk, MB)
            if not (chunk or data):
                raise zlib.error("the object is cut short")
            yield data.partition(b"\0")[2] if in_header else data
            in_header = False


@contextmanager
def open_local(path: str, limits: Limits) -> Iterator[Local]:
    try:
        with Repo(path) as repo:
            yield Local(repo, limits)
    except PermissionError:
        raise AccessDenied(f"this process may not read {path}") from None
    except (NotGitRepository, NotADirectoryError):
        raise RepositoryNotFound(f"{path} is no git repository, or we may not read it") from None
    except (*_UNREADABLE, UnsupportedExtension, UnsupportedVersion) as error:
        raise BadInput(f"cannot read {path} ({type(error).__name__}); run `git fsck` on it") from None
