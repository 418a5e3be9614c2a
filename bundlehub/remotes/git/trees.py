"""Finds and reads the files of one commit."""

import stat
from typing import NamedTuple

from dulwich.errors import ObjectFormatException
from dulwich.objects import S_ISGITLINK, parse_tree

from ...errors import BadInput, LimitExceeded
from ...settings import MB, get_settings
from .errors import TooLarge
from .reading import COMMIT, TREE, Objects, Reader, need

MAX_LINKS = 8
MAX_PATH = 4096
MAX_LISTED = 100_000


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


def root_of(objects: Objects, commit: bytes) -> Reader[Node]:
    yield from need(objects, [commit], depth=1)
    kind, data = objects.read(commit)
    if kind != COMMIT or not data.startswith(b"tree "):
        raise BadInput(f"{commit.decode()} is no commit")
    return Node("", stat.S_IFDIR, data[5:].partition(b"\n")[0])


def children(objects: Objects, folder: Node | None, only: bytes | None = None) -> Reader[list[Node]]:
    """What a folder holds, submodules aside. Nothing, if it is no folder."""
    if not folder or not folder.is_folder:
        return []
    yield from need(objects, [folder.sha])
    kind, data = objects.read(folder.sha)
    prefix = f"{folder.path}/" if folder.path else ""
    try:
        return [
            Node(prefix + name.decode(errors="backslashreplace"), mode, sha)
            for name, mode, sha in parse_tree(data if kind == TREE else b"", len(folder.sha) // 2)
            if (only is None or name == only) and not S_ISGITLINK(mode)
        ]
    except ObjectFormatException:
        raise BadInput(
            f"the folder {prefix or '/'!r} is malformed; run `git fsck` on the repository"
        ) from None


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
        raise TooLarge(file.path) from None
    if len(data) > get_settings().limits.file_mb * MB:
        raise TooLarge(file.path)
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
