"""Writes a commit's files into a folder, and nothing outside it, whatever the commit holds.

This is ours because dulwich's checkout has no size limit, holds each file in memory,
and writes symlinks wherever they lead.
"""

import os
import stat
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

from dulwich.index import validate_path_element_hfs, validate_path_element_ntfs
from dulwich.objects import S_ISGITLINK

from ...errors import BadInput, LimitExceeded
from ...settings import MB, Limits
from .errors import TooLarge
from .readers import Objects, Reader, find, need, root_of, tree_entries

SMALLEST_ENTRY = 4096  # Every file and folder counts as at least this size, which also limits their number.
MAX_NAME_BYTES = 255
MAX_PATH_BYTES = 1024
MAX_DEPTH = 100


class _Entry(NamedTuple):
    path: bytes  # From the root of the checkout, in git's own bytes, which need not be UTF-8.
    mode: int
    sha: bytes


def write_checkout(objects: Objects, commit: bytes, folder: str, target: Path) -> Reader[None]:
    """Make the folder `target`, with what the commit has in `folder`. The size is checked first."""
    top = yield from find(objects, (yield from root_of(objects, commit)), folder)
    if not top or not top.is_folder:
        raise BadInput(f"the commit {commit.decode()} has no folder {folder[:200]!r}")
    folders, files = yield from _list(objects, top.sha)
    yield from need(objects, (file.sha for file in files))
    sizes = {sha: objects.size(sha) for sha in {file.sha for file in files}}
    total = len(folders) * SMALLEST_ENTRY + sum(max(sizes[file.sha], SMALLEST_ENTRY) for file in files)
    _check_size(total, objects.limits)

    # No call below reuses a name that exists, and every folder is made before any symlink.
    # So nothing is written through a link, even on a disk that ignores letter case.
    target.mkdir()
    root = os.fsencode(target) + b"/"
    try:
        for path in folders:
            os.mkdir(root + path)
        for file in files:
            write = _write_link if stat.S_ISLNK(file.mode) else _write_file
            write(objects, file, sizes[file.sha], root)
    except FileExistsError as error:
        path = os.fsencode(error.filename2 or error.filename).removeprefix(root)
        raise BadInput(f"cannot check out {_shown(path)}: the commit has two entries of that name") from None


def _list(objects: Objects, tree: bytes) -> Reader[tuple[list[bytes], list[_Entry]]]:
    """The folders, each after its parent, and the files and links. A submodule is an empty folder."""
    folders: list[bytes] = []
    files: list[_Entry] = []
    unread = [(b"", tree)]
    # A tree that appears at several paths is read only once.
    known: dict[bytes, list[tuple[bytes, int, bytes]]] = {}
    while unread:
        prefix, tree = unread.pop()
        if tree not in known:
            yield from need(objects, [tree], subtrees=True)
            known[tree] = list(tree_entries(objects, tree, prefix.decode(errors="backslashreplace")))
        for name, mode, sha in known[tree]:
            _check_name(name, path := prefix + name)
            if stat.S_ISDIR(mode):
                unread.append((path + b"/", sha))
            if stat.S_ISDIR(mode) or S_ISGITLINK(mode):
                folders.append(path)
            else:
                files.append(_Entry(path, mode, sha))
            _check_size((len(folders) + len(files)) * SMALLEST_ENTRY, objects.limits)
    return folders, files


def _check_name(name: bytes, path: bytes) -> None:
    if len(name) > MAX_NAME_BYTES or len(path) > MAX_PATH_BYTES or path.count(b"/") >= MAX_DEPTH:
        raise LimitExceeded(f"cannot check out {_shown(path)}: the path is too long or too deep")
    # dulwich knows `..` and every spelling of `.git`. Its check for macOS would refuse all that is not UTF-8.
    as_utf8 = name.decode(errors="replace").encode()
    if b"/" in name or not validate_path_element_ntfs(name) or not validate_path_element_hfs(as_utf8):
        raise BadInput(f"cannot check out {_shown(path)}: that name is not safe to write")


def _check_size(size: int, limits: Limits) -> None:
    if size > limits.checkout_mb * MB:
        raise LimitExceeded(
            f"the checkout is larger than {limits.checkout_mb:g} MB, counting each file and folder"
            f" as at least {SMALLEST_ENTRY // 1024} KB; raise limits.checkout_mb to make it"
        )


def _write_file(objects: Objects, file: _Entry, size: int, root: bytes) -> None:
    permissions = 0o755 if file.mode & stat.S_IXUSR else 0o644
    with open(root + file.path, "xb", opener=lambda path, flags: os.open(path, flags, permissions)) as output:
        try:
            for chunk in objects.stream(file.sha):
                if (size := size - len(chunk)) < 0:
                    raise BadInput(f"{_shown(file.path)} is malformed; run `git fsck` on the repository")
                output.write(chunk)
        except TooLarge:
            raise TooLarge(_shown(file.path), objects.limits.file_mb) from None


def _write_link(objects: Objects, link: _Entry, size: int, root: bytes) -> None:
    """Write a symlink only if all its `..` steps come first and stay inside the checkout.

    Such a link goes up through real folders only, and every link that it meets on the way down obeys the same
    rule, so no chain of links leads out. A `..` after a name could, since that name may be a link.
    """
    if not 0 < size < MAX_PATH_BYTES:
        return
    target = objects.read(link.sha)[1]
    steps = [step for step in target.split(b"/") if step not in (b"", b".")]
    descent = list(dropwhile(lambda step: step == b"..", steps))
    stays_inside = len(steps) - len(descent) <= link.path.count(b"/") and b".." not in descent
    if stays_inside and not target.startswith(b"/") and b"\0" not in target:
        os.symlink(target, root + link.path)


def _shown(path: bytes) -> str:
    return repr(path[:200].decode(errors="replace"))
