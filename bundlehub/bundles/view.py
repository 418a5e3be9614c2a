"""The bundle as a user's code sees it: its stored facts, and the files of its repository."""

import os
import posixpath
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import msgspec

from ..errors import BadInput
from ..models.bundles import lookups
from ..models.bundles.bundle import Bundle
from ..models.bundles.git_data import KnownRefs, tag_commits
from ..models.bundles.service_health import calling
from ..models.rows import defaults
from ..settings import Settings, get_settings
from .git import Repository
from .git.readers import inside
from .records import Commit, Tag

_STORED = {*defaults(Bundle), "topics", "keywords"}


class BundleView:
    """What a stage is given, and what `open_bundle` returns. A fact that is not known yet is None."""

    name: str
    url: str
    folder: str
    """Its place in a monorepo, where every path starts. It is empty for an ordinary bundle."""
    status: str
    public: bool
    description: str | None
    homepage: str | None
    license: str | None
    stars: int | None
    forks: int | None
    watchers: int | None
    open_issues: int | None
    archived: bool
    fork: bool
    topics: list[str]
    keywords: list[str]
    latest: str | None
    last_commit_at: datetime | None
    score: int | None
    extras: Mapping[str, Any]
    """What each stage has returned, under the stage's name."""
    work_id: str
    """The same for every try of this stage in this update, and for nothing else."""

    def __init__(
        self,
        row: Bundle,
        settings: Settings,
        work_id: str,
        new_tag_names: Collection[str] | None = None,
        knows_tags: bool = True,
    ) -> None:
        self._row, self._settings, self._new_tag_names = row, settings, new_tag_names
        self.work_id, self._knows_tags = work_id, knows_tags

    if not TYPE_CHECKING:  # Or a type checker would accept any misspelt name.

        def __getattr__(self, name: str) -> Any:
            if name not in _STORED:
                raise AttributeError(f"a bundle has no attribute {name!r}")
            return getattr(self._row, name)

    def __repr__(self) -> str:
        return f"<bundle {self.name}>"

    @cached_property
    def package(self) -> str | None:
        """Its name for Composer."""
        name: str | None = self._row.composer_name if self._row.score is None else self._row.package
        return name

    @cached_property
    def head(self) -> str | None:
        """The commit at the tip of the default branch."""
        return self._refs.head if self._refs else None

    @cached_property
    def readme(self) -> str | None:
        return lookups.readme_of(self._row)

    @cached_property
    def commits(self) -> list[Commit]:
        """The latest 30, newest first."""
        return msgspec.convert(lookups.commits_of(self._row), list[Commit])

    @cached_property
    def tags(self) -> list[Tag]:
        """Every tag that the `history` stage has recorded, highest version first."""
        return msgspec.convert(lookups.tags_of(self._row), list[Tag])

    @cached_property
    def new_tags(self) -> list[Tag]:
        """The tags that this version of this stage has not yet succeeded with. Outside a stage, all."""
        if not self._knows_tags:
            raise BadInput('new_tags needs the stage history to come first; use after="history"')
        return [tag for tag in self.tags if self._new_tag_names is None or tag.name in self._new_tag_names]

    def read_bytes(self, path: str, ref: str | None = None) -> bytes | None:
        """A file at the tag `ref` or on the default branch, or None if there is no such file."""
        commit = self._commit(ref)
        return self._repository.read_file(commit, inside(self.folder, path)) if commit else None

    def read_file(self, path: str, ref: str | None = None) -> str | None:
        """The same as text."""
        data = self.read_bytes(path, ref)
        return None if data is None else data.decode(errors="replace")

    def list_files(self, folder: str = "", ref: str | None = None) -> list[str]:
        """The sorted paths of all files under a folder, at the tag `ref` or on the default branch."""
        commit = self._commit(ref)
        paths = self._repository.list_files(commit, inside(self.folder, folder)) if commit else []
        return [posixpath.relpath(f"/{path}", f"/{self.folder}") for path in paths] if self.folder else paths

    def checkout(self, ref: str | None = None) -> AbstractContextManager[Path]:
        """A folder with the files of the tag `ref` or of the default branch. The block's end deletes it."""
        if (commit := self._commit(ref)) is None:
            raise BadInput(f"{self.name} has not been fetched; the stage clone must come first")
        return self._repository.checkout(commit, self.folder)

    @cached_property
    def _repository(self) -> Repository:
        return repository_of(self._row, self._settings)

    @cached_property
    def _refs(self) -> KnownRefs | None:
        return KnownRefs.of([self._row.id]).get(self._row.id)

    @cached_property
    def _tag_commits(self) -> dict[str, str]:
        return tag_commits(self._row)

    def _commit(self, ref: str | None) -> str | None:
        if ref is None:
            return self.head
        if ref in self._tag_commits:
            return self._tag_commits[ref]
        if self._refs and ref == self._refs.branch:
            return self.head
        if self._refs and ref in self._refs.tags:
            raise BadInput(f"the tag {ref} of {self.name} is not read yet; the stage history must come first")
        raise BadInput(f"{self.name} has no tag {ref!r}")


def open_bundle(reference: str | os.PathLike[str]) -> BundleView:
    """The view of an indexed bundle, for code that is no stage. Raises BadInput if it is not indexed."""
    settings = get_settings()
    return BundleView(lookups.must_find(os.fspath(reference), settings), settings, uuid4().hex)


def repository_of(bundle: Bundle, settings: Settings) -> Repository:
    """Its git repository. Requests to it obey the pauses that its host has asked of any worker."""
    return Repository(bundle.url, bundle.trusted, settings, partial(calling, bundle.host_name))
