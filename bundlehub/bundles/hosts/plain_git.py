"""A server that we reach only through git, with no API and no webhook."""

from dataclasses import replace

from .github import GitHub
from .host import Host
from .web_pages import PagePaths, WebPages

_KNOWN_PAGE_PATHS = {
    "bitbucket.org": PagePaths(file="src", raw_file="raw", commit="commits"),
    "github.com": GitHub.page_paths,  # It is plain git to an index whose github_url is another server.
}


class PlainGit(Host):
    names = ("git",)

    def web_pages(self, name: str, git_url: str) -> WebPages:
        pages = super().web_pages(name, git_url)
        return replace(pages, paths=_KNOWN_PAGE_PATHS.get(self.name)) if pages.url else pages
