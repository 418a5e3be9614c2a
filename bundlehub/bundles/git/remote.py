"""Runs readers on a cache entry, and fetches what they lack in the cheapest way that the server allows."""

import re
from collections.abc import Callable
from contextlib import suppress

from ...errors import RepositoryNotFound
from ...models.bundles.fetched import Refs
from .cache_entry import CacheEntry
from .client import Server, tips_of
from .errors import Garbled, Refused, StaleRefs
from .object_headers import ObjectHeaders
from .protocol import HttpServer
from .readers import Objects, Reader, T, Want

MAX_HAVES = 256

_ONLY_TIPS = re.compile(r"not our ref|not valid|unadvertised|filter|left out objects")


class Remote:
    def __init__(self, server: Server, store: CacheEntry) -> None:
        self._server = server
        self._store = store
        self._notes = store.notes
        self._refs: Refs | None = None  # As the server has just listed them.
        # The commits to offer as "have". They are offered only once, since a later offer could make the
        # server omit objects that we lack.
        self._haves = store.notes.tips

    def fetch(self, prefetch: Callable[[Objects, Refs], Reader[object]]) -> Refs:
        refs = self._refs = self._server.refs()
        if self._notes.fingerprint != refs.fingerprint:
            self.run(lambda objects: prefetch(objects, refs), tips_of(refs))
            self._store.prune()
            self._notes.fingerprint, self._notes.tips = refs.fingerprint, tips_of(refs)[:MAX_HAVES]
            self._store.save_notes()
        return refs

    def fetch_commit(self, commit: bytes, with_files: bool) -> None:
        """Try to bring in a commit and all its folders with one fetch. `run` fetches whatever that missed."""
        server = self._server
        if isinstance(server, HttpServer) and server.speaks_2:
            options = [b"filter blob:none"] if server.filters and not with_files else []
            with suppress(Garbled, RepositoryNotFound), self._store.new_pack() as write:
                server.fetch_some([commit], write, [b"deepen 1", *options])
        if commit not in self._store:
            with suppress(Refused), self._store.new_pack() as write:
                server.fetch_tip(commit, write)

    def run(self, start: Callable[[Objects], Reader[T]], roots: list[bytes]) -> T:
        """Run a reader to its end, fetching what it lacks. `roots` are the ids that it starts from."""
        self._store.merge()
        reader = start(self._store)
        while True:
            try:
                want = next(reader)
            except StopIteration as stop:
                return stop.value
            self._supply(want, set(roots))

    def _supply(self, want: Want, roots: set[bytes]) -> None:
        server = self._server
        if not self._notes.sends_only_tips and isinstance(server, HttpServer) and server.filters:
            try:
                return self._fetch_some(server, want)
            except (Garbled, RepositoryNotFound) as error:
                # Either the refs have moved, or the server refuses single objects, or its capabilities have
                # changed since we recorded them.
                server.greet()
                self._refs = server.refs()
                if not roots <= server.tips.keys():
                    raise StaleRefs from None
                if server.filters and not isinstance(error, Refused):
                    raise
                # Any other error may be temporary, so we fetch in full this once and do not remember it.
                self._notes.sends_only_tips = server.filters and bool(_ONLY_TIPS.search(str(error)))
                self._haves = []
        return self._fetch_all(want, roots)

    def _fetch_some(self, server: HttpServer, want: Want) -> None:
        options = [b"filter blob:none" if want.subtrees else b"filter tree:0"]
        heads, self._haves = self._haves[:1], []
        if self._refs and want.depth and heads and heads[0] in self._store:
            # Fetch only what is new since the last head. The server assumes that we have its history.
            with self._store.new_pack() as write:
                server.fetch_some(want.ids, write, [*options, b"have " + heads[0]])
        options += [b"deepen %d" % want.depth] if want.depth else []
        # Git filters out even a wanted object if another in the same reply points at it, so ask again.
        while missing := self._lacking(want):
            with self._store.new_pack() as write:
                server.fetch_some(missing, write, options)
            if self._lacking(want) == missing and not self._were_too_large(missing):
                raise Refused("the server left out objects that were asked for")

    def _fetch_all(self, want: Want, roots: set[bytes]) -> None:
        tips = tips_of(self._refs or self._server.refs())
        haves = [sha for sha in self._haves if sha in self._store]
        self._refs, self._haves = None, []
        if haves and (new := [sha for sha in tips if sha not in self._store]):
            with suppress(Garbled), self._store.new_pack() as write:
                self._notes.shallow |= self._server.fetch_all(new, write, haves)
            if not self._lacking(want):
                return
        with self._store.new_pack() as write:
            self._notes.shallow = self._server.fetch_all(tips, write, [])
        self._store.save_notes()
        cut = (
            ObjectHeaders.parse(self._store.read(sha)[1]) for sha in self._notes.shallow if sha in self._store
        )
        missing = self._lacking(want).difference(parent for commit in cut for parent in commit.parents)
        if missing and not (roots <= self._server.tips.keys() and self._were_too_large(missing)):
            raise StaleRefs

    def _lacking(self, want: Want) -> set[bytes]:
        return {sha for sha in want.ids if sha not in self._store}

    def _were_too_large(self, missing: set[bytes]) -> bool:
        """Whether the last pack skipped oversized objects.

        Their ids are unknown, so we take them to be the ones that are still missing, and note those as
        oversized.
        """
        if not self._store.packs[-1].skipped:
            return False
        self._notes.oversized |= missing
        self._store.save_notes()
        return True
