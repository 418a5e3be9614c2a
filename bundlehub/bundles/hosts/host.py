"""`Host`, the interface that every kind of git host implements."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar
from urllib.parse import urlsplit

from ...errors import AccessDenied
from ...models.bundles.fetched import HostedRepository
from ...models.bundles.references import Reference, host_of, parse_remote_reference
from ...settings import GitHost, Settings
from .web_pages import PagePaths, WebPages
from .webhook import Push, WebhookRequest


@dataclass(frozen=True)
class Host:
    """One server that hosts git repositories. A subclass fills in the parts that its kind of host has."""

    #: The product's names. In lower case, each is a `kind` in git_hosts and ends a webhook's address.
    names: ClassVar[tuple[str, ...]]
    #: Public servers of this kind, which need no entry in git_hosts.
    public_servers: ClassVar[tuple[str, ...]] = ()
    #: Whether `repository`, `organisation` and `check_api` are implemented.
    has_api: ClassVar[bool] = False
    #: Where the host shows files and commits, if that is known.
    page_paths: ClassVar[PagePaths | None] = None
    #: The header that authenticates a webhook. Set it when you implement `read_webhook`.
    webhook_header: ClassVar[str | None] = None
    #: Whether git throttles anonymous clients by listing the refs and then answering the fetch with a 401.
    throttles_with_401: ClassVar[bool] = False

    url: str  # The address of its home page, with no slash at the end.
    entry: GitHost
    settings: Settings = field(compare=False, repr=False)
    # Workers share rate limits and outages through the database. `doctor` must also work when that is down.
    uses_database: bool = field(default=True, compare=False)

    def repository(self, path: str) -> HostedRepository | None:
        """Describe the repository that the path leads to today, or return None if the API shows none."""
        raise NotImplementedError

    def organisation(self, name: str) -> Iterator[str]:
        """Yield the path of each repository of the organisation that our token may read."""
        raise NotImplementedError

    def check_api(self) -> str:
        """Make one request for `bundlehub doctor`. Return a short report, or raise what is wrong."""
        raise NotImplementedError

    @classmethod
    def read_webhook(cls, request: WebhookRequest) -> Push | str:
        """Authenticate the request, and return what it says has changed, or else a status to reply with."""
        raise NotImplementedError

    # Most kinds of host inherit the rest unchanged.

    def web_pages(self, name: str, git_url: str) -> WebPages:
        """The links to a repository's pages, given its name in the index and its git URL."""
        if not git_url.startswith(("https://", "http://")):
            return WebPages()
        return WebPages(git_url.removesuffix(".git"), self.page_paths)

    def reference(self, path: str) -> Reference:
        """The reference to the repository at a path that the API gave."""
        return parse_remote_reference(f"{self.url}/{path}.git", self.settings)

    @property
    def name(self) -> str:
        return host_of(self.url)

    @property
    def api_name(self) -> str:
        return f"the API of {self.name}"

    @property
    def has_token(self) -> bool:
        return bool(self.entry.token or self.entry.token_env)

    @property
    def token_setting(self) -> str:
        """Where the user sets the token, for error messages."""
        return self.entry.token_env or f"the token of {self.name} in git_hosts"

    def token(self) -> str | None:
        """Raise if the token's variable is unset, since without it private repositories look deleted."""
        if self.entry.token_env and not self.entry.token:
            raise AccessDenied(
                f"{self.entry.token_env}, the token for {self.name}, is not set in this process"
            )
        return self.entry.token

    def holds(self, url: str) -> bool:
        """Whether an http(s) URL lies under this host's URL, and so may be sent its token."""
        ours, theirs = urlsplit(self.url), urlsplit(url)
        same = (ours.scheme, self.name) == (theirs.scheme, host_of(url))
        return same and self.has_path(theirs.path)

    def has_path(self, path: str) -> bool:
        return f"{path}/".startswith(f"{urlsplit(self.url).path}/")

    def path_of(self, name: str) -> str:
        """The host's own path for the repository or organisation that the index calls HOST/PATH."""
        return f"/{name.partition('/')[2]}".removeprefix(f"{urlsplit(self.url).path}/").strip("/")
