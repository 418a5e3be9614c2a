"""Runs readers on a cache entry, and fetches what they lack in the cheapest way that the server allows."""

from collections.abc import Callable

from ...errors import RepositoryNotFound
from ...facts import Refs
from .errors import Garbled, Refused, StaleRefs
from .protocol import Server
from .reading import Objects, Reader, T, Want
from .store import Store

MAX_HAVES = 256


class Remote:
    def __init__(self, server: Server, store: Store) -> None:
        self._server = server
        self._store = store
        self._refs: Refs | None = None
        self._haves = store.notes.tips
        self._refused = False

    def fetch(self, prefetch: Callable[[Objects, Refs], Reader[object]]) -> Refs:
        refs = self._refs = self._server.refs()
        notes = self._store.notes
        if notes.fingerprint != refs.fingerprint:
            self.run(lambda objects: prefetch(objects, refs), refs.head)
            self._store.compact()
            notes.fingerprint, notes.tips = refs.fingerprint, _tips(refs)[:MAX_HAVES]
            self._store.save_notes()
        return refs

    def run(self, start: Callable[[Objects], Reader[T]], head: str) -> T:
        reader = start(self._store)
        while True:
            try:
                want = next(reader)
            except StopIteration as stop:
                return stop.value
            self._supply(want, head)

    def _supply(self, want: Want, head: str) -> None:
        if not self._refused and self._server.filters:
            try:
                return self._fetch_some(want)
            except (Garbled, RepositoryNotFound) as error:
                # The refs have moved, or the server takes no single ids, or it has changed since we met it.
                self._server.start_again()
                self._refs = self._server.refs()
                if self._refs.head != head:
                    raise _stale() from None
                if self._server.filters and not isinstance(error, Refused):
                    raise
                self._refused = True
        return self._fetch_all(want)

    def _fetch_some(self, want: Want) -> None:
        options = [b"filter blob:none" if want.subtrees else b"filter tree:0"]
        haves, self._haves = self._haves[:1], []
        if self._refs and want.depth and haves and haves[0] in self._store:
            # Only what is new since the last head. The server assumes that we have all that led to it.
            with self._store.new_pack() as write:
                self._server.fetch_some(want.ids, write, [*options, b"have " + haves[0]])
        options += [b"deepen %d" % want.depth] if want.depth else []
        # Git filters out even a wanted object if another in the same reply points at it, so ask again.
        while missing := self._lacking(want):
            with self._store.new_pack() as write:
                self._server.fetch_some(missing, write, options)
            if self._lacking(want) == missing and not self._settle(want):
                raise Refused("the server left out objects that were asked for")

    def _fetch_all(self, want: Want) -> None:
        tips = _tips(self._refs or self._server.refs())
        self._refs = None
        haves = [] if self._refused else [sha for sha in self._haves if sha in self._store]
        self._haves = []
        if haves and (new := [sha for sha in tips if sha not in self._store]):
            try:
                with self._store.new_pack() as write:
                    self._store.shallow.update(self._server.fetch_all(new, write, haves))
            except Garbled:
                self._server.start_again()
            if not self._lacking(want):
                return
        with self._store.new_pack() as write:
            self._store.notes.shallow = self._server.fetch_all(tips, write, [])
        self._store.save_notes()
        if not self._settle(want) and not (want.depth > 1 and self._store.shallow):
            raise _stale()

    def _lacking(self, want: Want) -> set[bytes]:
        return {sha for sha in want.ids if sha not in self._store}

    def _settle(self, want: Want) -> bool:
        """Whether the last pack met the want. An object that was too large to take in has no known id."""
        if (missing := self._lacking(want)) and self._store.packs[-1].skipped:
            self._store.notes.oversized |= missing
            self._store.save_notes()
            return True
        return not missing


def _tips(refs: Refs) -> list[bytes]:
    return [sha.encode() for sha in dict.fromkeys([refs.head, *reversed(refs.tags.values())])]


def _stale() -> StaleRefs:
    return StaleRefs("the repository changed while it was being read; it will be fetched again")
