"""`Repository`, which reads a local or remote git repository through the cache."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from ...errors import AccessDenied, BadInput, BadReference, LimitExceeded, RepositoryNotFound, Unavailable
from ...models.bundles.fetched import Contents, History, Outline, Refs
from ...settings import Settings
from ..http.transport import Gate
from . import cache, readers
from .cache_entry import CacheEntry
from .checkout import write_checkout
from .client import OBJECT_ID, Server, tips_of
from .contents import read_contents
from .errors import Damaged
from .history import fetch_history, read_history
from .http import HttpChannel
from .local import Local, open_local
from .outline import read_outline
from .protocol import HttpServer
from .readers import Objects, Reader, T, together
from .remote import Remote


class Repository:
    """A git repository. Its methods fetch what they need, so they work in any order and concurrently.

    A URL that is not `trusted` may lead only to the allowed hosts, over http(s). Every request is wrapped in
    `gate`, which enforces the host's rate limits.
    """

    def __init__(self, url: str, trusted: bool, settings: Settings, gate: Gate = nullcontext) -> None:
        self.url = url
        self.trusted = trusted
        self.settings = settings
        self.gate = gate

    def fetch(self) -> Refs:
        """Ask for the default branch and the tags, and bring in what `contents` and `history` will read."""
        return self._with_source(lambda source: source.fetch(_prefetch))

    def refs(self) -> Refs:
        """List the refs of an http(s) repository, without fetching or touching the cache."""
        return self._web_server().refs()

    def contents(self, head: str, folder: str = "") -> Contents:
        return self._read(head, lambda objects: read_contents(objects, head.encode(), folder))

    def outline(self, head: str, folder: str = "") -> Outline:
        """An empty one if its files are too large, malformed or missing, since a bundle can do without."""
        with suppress(BadInput, LimitExceeded):
            return self._read(head, lambda objects: read_outline(objects, head.encode(), folder))
        return Outline()

    def history(self, refs: Refs, folder: str = "") -> History:
        """With a folder: the commits that changed it, and the tags at which it has a composer.json."""
        start = partial(read_history, refs=refs, folder=folder)
        return self._with_source(lambda source: source.run(start, tips_of(refs)))

    def read_file(self, head: str, path: str) -> bytes | None:
        """A file's content, or None if there is no such file. Symlinks inside the repository are followed."""
        return self._read(head, lambda objects: readers.read_file(objects, head.encode(), path))

    def list_files(self, head: str, folder: str = "") -> list[str]:
        """The sorted paths, from the root, of the files at any depth under a folder."""
        return self._read(head, lambda objects: readers.list_files(objects, head.encode(), folder))

    @contextmanager
    def checkout(self, commit: str, folder: str = "") -> Iterator[Path]:
        """A temporary folder with a commit's files, or with only those under `folder`.

        Submodules are empty, and symlinks that could lead out of the folder are left out.
        """
        sha = _commit_id(commit)
        with ExitStack() as stack:
            with _using_disk():
                target = stack.enter_context(cache.room_for_checkout(self.settings)) / "files"
                self._write_checkout(sha, folder, target)
            yield target

    def is_open(self) -> bool:
        """Whether anybody may read it now, with no token or key. It takes one request."""
        if not self.url.startswith(("http://", "https://")):
            return False
        channel = HttpChannel(self.url, self.trusted, self.settings, anonymous=True)
        with suppress(AccessDenied, RepositoryNotFound), self.gate(), channel.request(None):
            return True
        return False

    def forget(self) -> None:
        """Delete this machine's cache entry."""
        if (entry := cache.entry_for(self.url, self.settings)).exists():
            cache.remove(entry, wait=self.settings.limits.network_seconds)

    def _read(self, head: str, start: Callable[[Objects], Reader[T]]) -> T:
        sha = _commit_id(head)
        return self._with_source(lambda source: source.run(start, [sha]))

    def _write_checkout(self, commit: bytes, folder: str, target: Path) -> None:
        """Fetch into a temporary entry, so that the real cache entry is neither locked nor enlarged."""
        write = partial(write_checkout, commit=commit, folder=folder, target=target)
        if os.path.isabs(self.url):
            return self._with_source(lambda local: local.run(write, [commit]))
        self._check_trust()
        with TemporaryDirectory(dir=target.parent) as packs, CacheEntry(Path(packs), self.settings) as store:
            remote = Remote(self._server(), store)
            remote.fetch_commit(commit, with_files=not folder)
            return remote.run(write, [commit])

    def _with_source(self, work: Callable[[Local | Remote], T]) -> T:
        self._check_trust()
        with _using_disk():
            if os.path.isabs(self.url):
                with open_local(self.url, self.settings.limits) as local:
                    return work(local)
            with suppress(Damaged, FileNotFoundError):  # The entry was damaged, or deleted under us.
                return self._with_entry(work)
            return self._with_entry(work)

    def _is_on_web(self) -> bool:
        return self.url.lower().startswith(("http://", "https://"))

    def _check_trust(self) -> None:
        if not self._is_on_web() and not self.trusted:
            raise BadReference("an address from discovery or the web must be http(s)")

    def _server(self) -> Server:
        return self._web_server() if self._is_on_web() else Server(self.url, self.settings.limits, self.gate)

    def _web_server(self) -> HttpServer:
        return HttpServer(HttpChannel(self.url, self.trusted, self.settings), self.settings, self.gate)

    def _with_entry(self, work: Callable[[Remote], T]) -> T:
        settings, server = self.settings, self._server()
        entry = cache.entry_for(self.url, self.settings)
        with cache.locked(entry, settings):
            try:
                with CacheEntry(entry, settings) as store:
                    return work(Remote(server, store))
            except (Damaged, IsADirectoryError):
                cache.empty(entry)
                raise


def _commit_id(text: str) -> bytes:
    if not OBJECT_ID.fullmatch(sha := text.encode()):
        raise BadInput(f"{text[:80]!r} is not the full id of a commit")
    return sha


@contextmanager
def _using_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(f"cannot use the disk for git: {error}") from None


def _prefetch(objects: Objects, refs: Refs) -> Reader[None]:
    def contents(folder: str) -> Reader[Contents | None]:
        with suppress(LimitExceeded):  # That is for the contents stage to report.
            return (yield from read_contents(objects, refs.head.encode(), folder))
        return None

    root, _ = yield from together(contents(""), fetch_history(objects, refs))
    folders = [folder for folder, package in root.folders.items() if package] if root else []
    yield from together(*map(contents, folders), *(fetch_history(objects, refs, each) for each in folders))
