"""Builds small bare repositories, with no git binary."""

import stat
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from dulwich.index import commit_tree
from dulwich.object_store import DiskObjectStore, iter_tree_contents
from dulwich.objects import Blob, Commit, ObjectID, ShaFile, Tag

MAINTAINER = "Example Maintainer <maintainer@example.org>"


@dataclass(frozen=True)
class Symlink:
    target: str


FileChanges = Mapping[str, str | bytes | Symlink | None]


class RepositoryBuilder:
    """Creates the bare repository at `path`, or adds to the one that is already there."""

    def __init__(self, path: Path, branch: str = "main") -> None:
        self.path = path
        if not (path / "HEAD").exists():
            for folder in ("objects/pack", "refs"):
                (path / folder).mkdir(parents=True, exist_ok=True)
            self.set_default_branch(branch)
        self._objects = DiskObjectStore(path / "objects")

    @property
    def branch(self) -> str:
        return (self.path / "HEAD").read_text("utf-8").removeprefix("ref: refs/heads/").strip()

    @property
    def head(self) -> str | None:
        return self._tip(self.branch)

    def commit(
        self,
        files: FileChanges,
        message: str = "Update the bundle",
        *,
        author: str = MAINTAINER,
        date: datetime | None = None,
        branch: str | None = None,
        parents: list[str] | None = None,
    ) -> str:
        """Change `files` (None deletes one) on a branch, and return the commit's id.

        A new branch starts at the head. Giving `parents` acts like a force push.
        """
        branch = branch or self.branch
        if parents is None:
            tip = self._tip(branch) or self.head
            parents = [tip] if tip else []
        commit = Commit()
        commit.parents = [ObjectID(parent.encode()) for parent in parents]
        commit.tree = self._tree(commit.parents[0] if parents else None, files)
        commit.author = commit.committer = author.encode()
        commit.author_time = commit.commit_time = _seconds(date)
        commit.author_timezone = commit.commit_timezone = 0
        commit.message = f"{message}\n".encode()
        sha = self.add(commit)
        self.set_ref(f"refs/heads/{branch}", sha)
        return sha

    def tag(
        self, name: str, target: str | None = None, *, annotated: bool = False, date: datetime | None = None
    ) -> str:
        """Make or move a tag, by default at the head, and return the id in its ref."""
        sha = target or self.head
        assert sha, "commit before tagging"
        if annotated:
            tagged, tag = self._objects[ObjectID(sha.encode())], Tag()
            tag.object = (type(tagged), tagged.id)
            tag.name, tag.message = name.encode(), f"Release {name}\n".encode()
            tag.tagger, tag.tag_time, tag.tag_timezone = MAINTAINER.encode(), _seconds(date), 0
            sha = self.add(tag)
        self.set_ref(f"refs/tags/{name}", sha)
        return sha

    def add(self, item: ShaFile) -> str:
        self._objects.add_object(item)
        return item.id.decode()

    def set_ref(self, name: str, value: str) -> None:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        draft = self.path / "ref.new"  # A server may be reading the ref.
        draft.write_bytes(f"{value}\n".encode())
        draft.replace(self.path / name)

    def set_default_branch(self, branch: str) -> None:
        self.set_ref("HEAD", f"ref: refs/heads/{branch}")

    def _tip(self, branch: str) -> str | None:
        ref = self.path / "refs/heads" / branch
        return ref.read_text().strip() if ref.exists() else None

    def _tree(self, parent: ObjectID | None, files: FileChanges) -> ObjectID:
        entries = {}
        if parent and isinstance(base := self._objects[parent], Commit):
            entries = {path: (sha, mode) for path, mode, sha in iter_tree_contents(self._objects, base.tree)}
        for name, content in files.items():
            if content is None:
                del entries[name.encode()]
                continue
            mode = stat.S_IFLNK if isinstance(content, Symlink) else stat.S_IFREG | 0o644
            data = content.target if isinstance(content, Symlink) else content
            blob = Blob.from_string(data.encode() if isinstance(data, str) else data)
            self.add(blob)
            entries[name.encode()] = (blob.id, mode)
        return commit_tree(self._objects, [(path, sha, mode) for path, (sha, mode) in entries.items()])


def _seconds(date: datetime | None) -> int:
    return int((date or datetime.now(UTC)).timestamp())
