"""Gitea and its fork Forgejo, which have the same API."""

from collections.abc import Iterator
from urllib.parse import quote

import msgspec

from ...models.bundles.fetched import HostedRepository
from .rest_api import RestHost
from .web_pages import PagePaths
from .webhook import IGNORED, Push, WebhookRequest


class Gitea(RestHost):
    names = ("Gitea", "Forgejo")
    public_servers = ("codeberg.org",)
    page_paths = PagePaths(file="src/branch", raw_file="raw/branch", commit="commit")
    webhook_header = "X-Hub-Signature-256"
    api_path = "api/v1"
    check_address = "repos/search?limit=1"
    token_scopes = "read:organization and read:repository"

    def repository(self, path: str) -> HostedRepository | None:
        if (found := self.get_one(f"repos/{quote(path)}", _Repository)) is None:
            return None
        return HostedRepository(
            name=found.full_name,
            description=found.description or None,
            homepage=found.website or None,
            stars=found.stars_count,
            forks=found.forks_count,
            watchers=found.watchers_count,
            open_issues=found.open_issues_count,
            topics=tuple(sorted(found.topics or ())),
            archived=found.archived,
            fork=found.fork,
            # The repositories of a hidden organisation are hidden too, although they do not say `private`.
            private=found.private or found.internal or found.owner.visibility != "public",
        )

    def organisation(self, name: str) -> Iterator[str]:
        address = f"orgs/{quote(name, safe='')}/repos?limit=50"
        for found in self.get_pages(name, lambda page: f"{address}&page={page}", _Repository):
            yield found.full_name

    @classmethod
    def read_webhook(cls, request: WebhookRequest) -> Push | str:
        """Gitea and Forgejo name their own headers differently, but both also send GitHub's."""
        request.authenticate(f"sha256={request.signature()}")
        if request.header("X-GitHub-Event") not in ("push", "create", "delete", "release", "repository"):
            return IGNORED
        repository = request.json(_Event).repository
        return Push((repository.html_url, repository.ssh_url))


class _Owner(msgspec.Struct):
    visibility: str = "public"


class _Repository(msgspec.Struct):
    full_name: str
    owner: _Owner
    private: bool
    stars_count: int
    forks_count: int
    watchers_count: int
    open_issues_count: int
    description: str = ""
    website: str = ""
    topics: list[str] | None = None
    archived: bool = False
    fork: bool = False
    internal: bool = False


class _EventRepository(msgspec.Struct):
    html_url: str = ""
    ssh_url: str = ""


class _Event(msgspec.Struct):
    repository: _EventRepository
