"""Reads a repository on this machine in place. It needs no cache, and nothing is written to it."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from dulwich.errors import ApplyDeltaError, ChecksumMismatch, FileFormatException, NotGitRepository
from dulwich.objects import ObjectID
from dulwich.refs import HEADREF, SymrefLoop
from dulwich.repo import Repo, UnsupportedExtension, UnsupportedVersion

from ...errors import BadInput, RepositoryNotFound
from ...facts import Refs
from .errors import StaleRefs
from .reading import Objects, Reader, T
from .refs import OBJECT_ID, RefList

_UNREADABLE = (ApplyDeltaError, ChecksumMismatch, FileFormatException, SymrefLoop, zlib.error)


class Local:
    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self.shallow: set[bytes] = set(repo.get_shallow())

    def __contains__(self, sha: bytes) -> bool:
        return bool(OBJECT_ID.fullmatch(sha)) and ObjectID(sha) in self._repo.object_store

    def read(self, sha: bytes) -> tuple[int, bytes]:
        return self._repo.object_store.get_raw(ObjectID(sha))

    def fetch(self, prefetch: object) -> Refs:
        found, refs = RefList(), self._repo.refs
        found.branch = refs.follow(HEADREF)[0][-1]
        for name in refs.allkeys():
            if name == HEADREF or name.startswith(b"refs/tags/"):
                with suppress(KeyError):
                    found.add(name, refs[name])
        return found.refs()

    def run(self, start: Callable[[Objects], Reader[T]], head: str) -> T:
        try:
            want = next(start(self))
        except StopIteration as stop:
            return stop.value
        refs = self.fetch(None)
        gone = want.depth == 1 and not {sha.decode() for sha in want.ids} <= {refs.head, *refs.tags.values()}
        if gone or refs.head != head:
            raise StaleRefs("the repository changed while it was being read; it will be read again")
        raise BadInput(f"{self._repo.path} lacks some of its objects; add a full clone, or its URL")


@contextmanager
def open_local(path: str) -> Iterator[Local]:
    try:
        with Repo(path) as repo:
            yield Local(repo)
    except (NotGitRepository, NotADirectoryError, PermissionError):
        raise RepositoryNotFound(f"{path} is no git repository, or we may not read it") from None
    except (*_UNREADABLE, UnsupportedExtension, UnsupportedVersion) as error:
        raise BadInput(f"cannot read {path} ({type(error).__name__}); run `git fsck` on it") from None
