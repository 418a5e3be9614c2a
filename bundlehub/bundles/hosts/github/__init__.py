"""GitHub, at github.com or on GitHub Enterprise Server.

`GitHub` is what it has in common with other hosts. Its ids, batches, search and quota are in `client`.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import msgspec

from ....models.bundles.fetched import HostedRepository
from ....models.bundles.references import Reference, github_reference
from ..host import Host
from ..web_pages import PagePaths, WebPages
from ..webhook import IGNORED, Push, WebhookRequest

if TYPE_CHECKING:
    from .client import GitHubClient


class GitHub(Host):
    """An index has exactly one, set by github_url, so this is not a `kind` for git_hosts."""

    names = ("GitHub",)
    has_api = True
    page_paths = PagePaths(file="blob", raw_file="raw", commit="commit")
    webhook_header = "X-Hub-Signature-256"
    throttles_with_401 = True
    api_name = "GitHub's API"
    token_setting = "GITHUB_TOKEN"

    def repository(self, path: str) -> HostedRepository | None:
        return self._client().repository(path)

    def organisation(self, name: str) -> Iterator[str]:
        return self._client().organisation(name.partition("/")[0])

    def check_api(self) -> str:
        quota = self._client().allowance()
        left = "{:,} of {:,} requests are left this hour".format(*quota) if quota else "it sets no limit"
        return left if self.has_token else f"{left}; set GITHUB_TOKEN for more, and for private bundles"

    @classmethod
    def read_webhook(cls, request: WebhookRequest) -> Push | str:
        request.authenticate(f"sha256={request.signature()}")
        event = request.header("X-GitHub-Event")
        if event not in ("push", "create", "delete", "release", "repository"):
            return "pong" if event == "ping" else IGNORED
        repository = request.json(_Event).repository
        return Push((repository.full_name,), github_id=repository.id)

    def web_pages(self, name: str, git_url: str) -> WebPages:
        return WebPages(f"{self.url}/{name}", self.page_paths)

    def reference(self, path: str) -> Reference:
        return github_reference(path, self.settings)

    def _client(self) -> "GitHubClient":
        # Imported late, because PyGithub is slow to load, and links and webhooks do not need it.
        from .client import shared_client, unrecorded_client

        if self.uses_database:
            return shared_client(self.settings, urgent=False)
        return unrecorded_client(self.settings)


class _EventRepository(msgspec.Struct):
    id: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] | None = None
    full_name: str = ""


class _Event(msgspec.Struct):
    repository: _EventRepository
