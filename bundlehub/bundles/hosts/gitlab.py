"""GitLab, at gitlab.com or self-managed."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import msgspec

from ...models.bundles.fetched import HostedRepository
from .rest_api import RestHost
from .web_pages import PagePaths
from .webhook import IGNORED, Push, WebhookRequest


class GitLab(RestHost):
    names = ("GitLab",)
    public_servers = ("gitlab.com",)
    page_paths = PagePaths(file="-/blob", raw_file="-/raw", commit="-/commit")
    webhook_header = "X-Gitlab-Token"
    api_path = "api/v4"
    check_address = "projects?simple=true&per_page=1"
    token_scopes = "read_api and read_repository"

    def repository(self, path: str) -> HostedRepository | None:
        project = self.get_one(f"projects/{quote(path, safe='')}", _Project)
        if project is None or project.awaits_deletion:
            return None
        return HostedRepository(
            name=project.path_with_namespace,
            description=project.description or None,
            stars=project.star_count,
            forks=project.forks_count,
            open_issues=project.open_issues_count,
            topics=tuple(sorted(project.topics)),
            archived=project.archived,
            fork=project.forked_from_project is not None,
            private=project.visibility != "public",
        )

    def organisation(self, name: str) -> Iterator[str]:
        """A group's projects include those of its subgroups, but not those that others share with it."""
        options = "include_subgroups=true&with_shared=false&order_by=id&sort=asc&per_page=100"
        address = f"groups/{quote(name, safe='')}/projects?{options}"
        for project in self.get_pages(name, lambda page: f"{address}&page={page}", _Project):
            if not project.awaits_deletion:
                yield project.path_with_namespace

    @classmethod
    def read_webhook(cls, request: WebhookRequest) -> Push | str:
        request.authenticate(request.secret)
        if request.header("X-Gitlab-Event") not in ("Push Hook", "Tag Push Hook", "Release Hook"):
            return IGNORED
        project = request.json(_Event).project
        return Push((project.web_url, project.git_ssh_url))


class _Project(msgspec.Struct):
    """GitLab leaves out the fields that the caller may not see, and most fields if there is no token."""

    path_with_namespace: str
    star_count: int
    description: str | None = None
    forks_count: int | None = None
    open_issues_count: int | None = None
    topics: list[str] = []
    archived: bool = False
    visibility: str = "public"
    forked_from_project: Any = None
    marked_for_deletion_on: str | None = None

    @property
    def awaits_deletion(self) -> bool:
        """GitLab keeps a deleted project or group for some days, renamed to NAME-deletion_scheduled-ID.

        The path is checked too, for a reply that lacks the date and for a project in a deleted group.
        """
        renamed = re.search(r"-deletion_scheduled-\d+(/|$)", self.path_with_namespace)
        return bool(self.marked_for_deletion_on or renamed)


class _EventProject(msgspec.Struct):
    web_url: str
    git_ssh_url: str = ""


class _Event(msgspec.Struct):
    project: _EventProject
