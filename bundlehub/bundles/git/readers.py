"""Readers: generators that read a commit's folders and files, and yield a `Want` for the objects they lack.

A reader does no I/O itself. `together` runs many at once, so that one request serves them all.
"""

import stat
from collections.abc import Generator, Iterable, Iterator, Set
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Protocol, TypeVar

from dulwich.errors import ObjectFormatException
from dulwich.objects import S_ISGITLINK, parse_tree

from ...errors import BadInput, LimitExceeded
from ...settings import MB, Limits
from .errors import TooLarge

COMMIT, TREE, TAG = 1, 2, 4
MAX_LINKS = 8
MAX_PATH = 4096
MAX_LISTED = 100_000

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Want:
    ids: Set[bytes]  # In hexadecimal, as everywhere in this package.
    depth: int = 0  # The depth of history to fetch for each commit, or 0 if none of the ids is a commit.
    subtrees: bool = False


Reader = Generator[Want, None, T]


class Node(NamedTuple):
    path: str
    mode: int
    sha: bytes

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


class TagTarget(NamedTuple):
    """What a tag leads to."""

    commit: bytes
    date: datetime
    composer_json: Node | None


class Objects(Protocol):
    limits: Limits

    @property
    def releases(self) -> dict[bytes, TagTarget]:
        """The tags resolved so far, by the id in their refs. An id's target never changes, so these last."""

    @property
    def shallow(self) -> Set[bytes]:
        """The commits whose parents the repository itself lacks."""

    def __contains__(self, sha: bytes) -> bool: ...

    def read(self, sha: bytes) -> tuple[int, bytes]:
        """An object's type and content. Raises `TooLarge` for one that was too large to take in."""

    def size(self, sha: bytes) -> int:
        """How many bytes `stream` gives at most."""

    def stream(self, sha: bytes) -> Iterator[bytes]:
        """Yield an object's content in pieces. Only an oversized delta raises `TooLarge`."""


def need(objects: Objects, ids: Iterable[bytes], depth: int = 0, subtrees: bool = False) -> Reader[None]:
    """Once this has run, each of the objects can be read."""
    if missing := {sha for sha in ids if sha not in objects}:
        yield Want(missing, depth, subtrees)


def together(*readers: Reader[Any]) -> Reader[list[Any]]:
    """Run the readers side by side, and return their results."""
    results: list[Any] = [None] * len(readers)
    running = dict(enumerate(readers))
    while running:
        wants = []
        for place, reader in list(running.items()):
            try:
                wants.append(next(reader))
            except StopIteration as stop:
                results[place] = stop.value
                del running[place]
        if wants:
            ids = {sha for want in wants for sha in want.ids}
            yield Want(ids, max(want.depth for want in wants), any(want.subtrees for want in wants))
    return results


def unless_too_large(reader: Reader[T]) -> Reader[T | None]:
    with suppress(TooLarge):
        return (yield from reader)
    return None


def root_of(objects: Objects, commit: bytes) -> Reader[Node]:
    yield from need(objects, [commit], depth=1)
    kind, data = objects.read(commit)
    if kind != COMMIT or not data.startswith(b"tree "):
        raise BadInput(f"{commit.decode()} is no commit")
    return Node("", stat.S_IFDIR, data[5:].partition(b"\n")[0])


def children(objects: Objects, folder: Node | None, only: bytes | None = None) -> Reader[list[Node]]:
    """List a folder's entries without its submodules. Anything but a folder gives an empty list."""
    if not folder or not folder.is_folder:
        return []
    yield from need(objects, [folder.sha])
    prefix = f"{folder.path}/" if folder.path else ""
    return [
        Node(prefix + name.decode(errors="backslashreplace"), mode, sha)
        for name, mode, sha in tree_entries(objects, folder.sha, prefix)
        if (only is None or name == only) and not S_ISGITLINK(mode)
    ]


def tree_entries(objects: Objects, tree: bytes, path: str) -> Iterator[tuple[bytes, int, bytes]]:
    """The name, mode and id of each entry in a tree. The path is for the error message."""
    kind, data = objects.read(tree)
    try:
        yield from parse_tree(data if kind == TREE else b"", len(tree) // 2)
    except ObjectFormatException:
        raise BadInput(f"the folder {path or '/'!r} is malformed; run `git fsck` on the repository") from None


def inside(folder: str, path: str) -> str:
    """A path that starts at a folder, as a path from the root."""
    return f"{folder}/{path}" if folder else path


def find(objects: Objects, root: Node, path: str) -> Reader[Node | None]:
    """The file or folder at a path, through any symlinks that stay inside the repository."""
    trail, ahead, links = [root], path.split("/")[::-1], 0
    while ahead:
        name = ahead.pop()
        if name == "..":
            trail.pop()
            if not trail:
                return None
        elif name not in ("", "."):
            found = yield from children(objects, trail[-1], name.encode(errors="replace"))
            if not found:
                return None
            if not stat.S_ISLNK(found[0].mode):
                trail.append(found[0])
                continue
            target = yield from content(objects, found[0])
            if (links := links + 1) > MAX_LINKS or len(target) > MAX_PATH or target.startswith(b"/"):
                return None
            ahead += target.decode(errors="replace").split("/")[::-1]
    return trail[-1]


def content(objects: Objects, file: Node) -> Reader[bytes]:
    yield from need(objects, [file.sha])
    try:
        data = objects.read(file.sha)[1]
    except TooLarge:
        raise TooLarge(file.path, objects.limits.file_mb) from None
    if len(data) > objects.limits.file_mb * MB:
        raise TooLarge(file.path, objects.limits.file_mb)
    return data


def read_file(objects: Objects, commit: bytes, path: str) -> Reader[bytes | None]:
    file = yield from find(objects, (yield from root_of(objects, commit)), path)
    return (yield from content(objects, file)) if file and not file.is_folder else None


def list_files(objects: Objects, commit: bytes, path: str) -> Reader[list[str]]:
    top = yield from find(objects, (yield from root_of(objects, commit)), path)
    folders = [top] if top and top.is_folder else []
    files: list[str] = []
    count = 0
    while folders:
        yield from need(objects, (folder.sha for folder in folders), subtrees=True)
        level, folders = folders, []
        for folder in level:
            for node in (yield from children(objects, folder)):
                if (count := count + 1) > MAX_LISTED or len(node.path) > MAX_PATH:
                    raise LimitExceeded(f"there are over {MAX_LISTED:,} files to list; name a smaller folder")
                if node.is_folder:
                    folders.append(node)
                else:
                    files.append(node.path)
    return sorted(files)
