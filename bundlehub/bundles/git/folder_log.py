"""Tells which commits changed a folder, by the rules of `git log -- FOLDER`."""

from collections import deque

from .object_headers import ObjectHeaders
from .readers import Objects, Reader, find, need, root_of, together

FIRST_LOOK_AHEAD = 250
LONGEST_LOOK_AHEAD = 4000


class FolderLog:
    def __init__(self, objects: Objects, folder: str) -> None:
        self._objects, self._folder = objects, folder
        self._trees: dict[
            bytes, bytes | None
        ] = {}  # The folder's id in each commit, or None if it is absent.
        self._look_ahead = FIRST_LOOK_AHEAD

    def simplify(self, commit: bytes, parents: list[bytes]) -> Reader[tuple[bool, list[bytes]]]:
        """Whether the commit changed the folder, and the parents in which the folder's history goes on."""
        own = yield from self._tree(commit)
        followed = []
        for parent in parents:
            if (tree := (yield from self._tree(parent))) == own:
                return False, [parent] if own else []
            if tree:
                followed.append(parent)
        return own is not None, followed

    def _tree(self, commit: bytes) -> Reader[bytes | None]:
        if commit not in self._trees and next(self._look_up(commit), None):
            # Something must be fetched. The commits that come next will need the same, so ask for all.
            yield from together(*map(self._fetch_parent_folder, self._ancestors(commit)))
            self._look_ahead = min(self._look_ahead * 4, LONGEST_LOOK_AHEAD)
            yield from self._look_up(commit)
        return self._trees[commit]

    def _look_up(self, commit: bytes) -> Reader[None]:
        found = yield from find(self._objects, (yield from root_of(self._objects, commit)), self._folder)
        self._trees[commit] = found.sha if found else None

    def _fetch_parent_folder(self, commit: bytes) -> Reader[None]:
        root = yield from root_of(self._objects, commit)
        if parent := (yield from find(self._objects, root, self._folder.rpartition("/")[0])):
            yield from need(self._objects, [parent.sha])

    def _ancestors(self, commit: bytes) -> list[bytes]:
        """The commit and its nearest ancestors, as far as they have been fetched."""
        found, waiting = {commit: None}, deque([commit])
        while waiting and len(found) < self._look_ahead:
            for parent in ObjectHeaders.parse(self._objects.read(waiting.popleft())[1]).parents:
                if parent not in found and parent in self._objects:
                    found[parent] = None
                    waiting.append(parent)
        return list(found)
