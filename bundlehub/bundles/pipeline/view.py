"""The bundle as a user's stage sees it."""

from typing import Any

from ...models.bundles.bundle import Bundle
from ...models.bundles.catalogue import commits_of, readme_of, tags_of
from ...models.rows import defaults
from .job import Job

_ATTRIBUTES = {*defaults(Bundle), "topics", "keywords"}


class BundleView:
    """Has the stored fields as attributes (`name`, `url`, `stars`, `extras` and so on), and reads files."""

    def __init__(self, job: Job) -> None:
        self._job = job

    def __getattr__(self, name: str) -> Any:
        if name not in _ATTRIBUTES:
            raise AttributeError(f"a bundle has no attribute {name!r}")
        return getattr(self._job.bundle, name)

    def __repr__(self) -> str:
        return f"<bundle {self.name}>"

    @property
    def work_id(self) -> str:
        """The same for every try of this stage in this update, and for nothing else."""
        return f"{self._job.bundle.id}:{self._job.run.number}:{self._job.stage}"

    @property
    def package(self) -> str | None:
        bundle = self._job.bundle
        name: str | None = bundle.composer_name if bundle.score is None else bundle.package
        return name

    @property
    def head(self) -> str | None:
        return self._job.checkout.head if self._job.checkout else None

    @property
    def readme(self) -> str | None:
        return readme_of(self._job.bundle)

    @property
    def commits(self) -> list[dict[str, Any]]:
        return commits_of(self._job.bundle)

    @property
    def tags(self) -> list[dict[str, Any]]:
        return tags_of(self._job.bundle)

    def read_bytes(self, path: str) -> bytes | None:
        """A file of the default branch, or None if there is none."""
        return self._job.repository.read_file(self.head, path) if self.head else None

    def read_file(self, path: str) -> str | None:
        """The same as text."""
        data = self.read_bytes(path)
        return None if data is None else data.decode(errors="replace")

    def list_files(self, folder: str = "") -> list[str]:
        return self._job.repository.list_files(self.head, folder) if self.head else []
