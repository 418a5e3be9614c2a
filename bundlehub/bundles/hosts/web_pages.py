"""Links to a repository's pages on its host."""

from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote


class PagePaths(NamedTuple):
    """What comes between a repository's web address and the branch or commit in a link."""

    file: str
    raw_file: str
    commit: str


@dataclass(frozen=True)
class WebPages:
    """Each link is None if the repository has no web pages, or if their paths are unknown."""

    url: str | None = None
    paths: PagePaths | None = None

    def files(self, branch: str) -> str | None:
        return f"{self.url}/{self.paths.file}/{quote(branch)}/" if self.paths else None

    def raw_files(self, branch: str) -> str | None:
        return f"{self.url}/{self.paths.raw_file}/{quote(branch)}/" if self.paths else None

    def commit(self, sha: str) -> str | None:
        return f"{self.url}/{self.paths.commit}/{quote(sha)}" if self.paths else None
